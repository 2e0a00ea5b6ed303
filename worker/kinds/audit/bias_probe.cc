#include "worker/kinds/audit/bias_probe.h"

#include <numeric>

#include "worker/evaluation/flips.h"
#include "worker/runtime/watchdog.h"

namespace discern {

BiasProbe::BiasProbe(const Cipher& cipher, uint64_t seed, uint32_t probe_index, int sample_count)
    : cipher_(cipher), sample_count_(sample_count) {
  const size_t word_count = cipher.key_words + cipher.block_words;
  inputs_.resize(sample_count / kLanes * word_count);
  for (size_t batch = 0; batch < inputs_.size() / word_count; ++batch) {
    WordBatch indices;
    std::iota(indices.begin(), indices.end(), (uint64_t{probe_index} << 32) + batch * kLanes);
    GenerateRandomWords(seed, RngStream::kBiasProbes, indices, cipher.word_bits,
                        WordBatchSpan(inputs_).subspan(batch * word_count, word_count));
  }
}

std::vector<uint32_t> BiasProbe::CountFlips(const Differences& differences, int rounds) const {
  const size_t key_words = differences.key.size();
  Words difference = differences.key;
  difference.insert(difference.end(), differences.block.begin(), differences.block.end());
  WordBatch all_lanes;
  all_lanes.fill(1);
  std::vector<uint32_t> flip_counts(cipher_.block_bits());
  // The keys and blocks of the two encryptions. Reusing them avoids an allocation in each call.
  thread_local std::array<std::vector<WordBatch>, 2> pair_members;
  for (auto input = inputs_.begin(); input != inputs_.end(); input += std::ssize(difference)) {
    for (std::vector<WordBatch>& member : pair_members) member.assign(input, input + std::ssize(difference));
    for (size_t i = 0; i < difference.size(); ++i) {
      if (const uint64_t bits = difference[i]) {
        for (uint64_t& word : pair_members[1][i]) word ^= bits;
      }
    }
    for (std::vector<WordBatch>& member : pair_members)
      cipher_.Encrypt(rounds, member, WordBatchSpan(member).subspan(key_words));
    discern::CountFlips(WordBatchSpan(pair_members[0]).subspan(key_words),
                        WordBatchSpan(pair_members[1]).subspan(key_words), all_lanes, cipher_.word_bits,
                        flip_counts);
  }
  ReportProgress();
  return flip_counts;
}

void FlipBit(const Cipher& cipher, int bit, Differences& differences) {
  const int word = bit / cipher.word_bits;
  const uint64_t mask = uint64_t{1} << (cipher.word_bits - 1 - bit % cipher.word_bits);
  if (word < cipher.block_words) {
    differences.block[word] ^= mask;
  } else {
    differences.key[word - cipher.block_words] ^= mask;
  }
}

Differences MakeSingleBitDifference(const Cipher& cipher, int bit) {
  Differences differences = {Words(cipher.block_words), Words(cipher.key_words)};
  FlipBit(cipher, bit, differences);
  return differences;
}

}  // namespace discern
