// At most 2/3 of a range of 3 or more values are congruent modulo any factor. A union bound over all factors
// then gives the probability that independent words all are.

#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/kinds/prediction/summary.h"
#include "worker/kinds/prediction/stream_tests/stream_test.h"
#include "worker/kinds/prediction/stream_tests/word_reader.h"

namespace discern {

std::optional<StreamTestOutcome> TestCommonFactor(const StreamTestInput& input) {
  for (const WordView& view : input.views) {
    WordReader reader(input.stream, view, input.segments);
    const uint64_t word_count = std::min(reader.word_count(), WordReader::kChunkWords);
    std::optional<uint64_t> first;
    uint64_t factor = 0;
    reader.ReadWords(word_count, [&](std::span<const uint64_t> words) {
      if (!first) first = words[0];
      for (size_t i = 0; i < words.size() && factor != 1; ++i)
        factor = std::gcd(factor, std::max(words[i], *first) - std::min(words[i], *first));
    });
    // A factor that is a power of two means a constant bit, which TestBitBias reports.
    if (std::popcount(factor) <= 1) continue;
    return StreamTestOutcome{
        static_cast<double>(input.views.size()) * view.value_count() * std::pow(2.0 / 3, word_count - 1),
        absl::StrCat("the first ", FormatWordCount(word_count, view.bits()), " all differ by multiples of ",
                     factor)};
  }
  return StreamTestOutcome{1, "the words' differences have no common odd factor"};
}

}  // namespace discern
