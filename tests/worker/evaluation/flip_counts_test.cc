#include <rapidcheck.h>

#include "common/data/sample_source.h"
#include "tests/support.h"
#include "worker/evaluation/flips.h"

namespace discern {
namespace {

TEST(Flips, AreCountedBitByBitOnEveryTarget) {
  ForEachVectorTarget([] {
    EXPECT_TRUE(rc::check([](uint64_t seed) {
      const int word_bits = *rc::gen::element(8, 16, 24, 32, 48, 64);
      const size_t words = *rc::gen::inRange(1, 11);
      std::vector<WordBatch> random_words(2 * words + 1);
      WordBatch indices;
      FillLanes(0, kLanes, indices);
      GenerateRandomWords(seed, RngStream::kTest, indices, word_bits, random_words);
      for (uint64_t& is_counted : random_words.back()) is_counted = (is_counted | seed) & 1;
      std::vector<uint32_t> expected(words * word_bits);
      for (size_t bit = 0; bit < expected.size(); ++bit) {
        for (int lane = 0; lane < kLanes; ++lane) {
          const uint64_t difference =
              random_words[bit / word_bits][lane] ^ random_words[words + bit / word_bits][lane];
          expected[bit] += (difference >> (word_bits - 1 - bit % word_bits)) & random_words.back()[lane];
        }
      }
      std::vector<uint32_t> flip_counts(expected.size());
      CountFlips(WordBatchSpan(random_words).first(words), WordBatchSpan(random_words).subspan(words, words),
                 random_words.back(), word_bits, flip_counts);
      RC_ASSERT(flip_counts == expected);
    }));
  });
}

}  // namespace
}  // namespace discern
