#include "common/ciphers/random.h"

#include <algorithm>
#include <cstring>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/ciphers/random.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::HWY_NAMESPACE {
namespace {

using Vector = uint32_t __attribute__((vector_size(HWY_MAX_BYTES)));
constexpr int kVectorLanes = sizeof(Vector) / sizeof(uint32_t);

// One keystream block for each lane, indexed [word][lane].
using KeystreamBlocks = std::array<std::array<uint32_t, kLanes>, kChaChaWords>;

void ComputeKeystreamBlocks(uint64_t seed, RngStream stream, const WordBatch& indices, uint32_t counter,
                            KeystreamBlocks& blocks) {
  std::array<uint32_t, kLanes> low;
  std::array<uint32_t, kLanes> high;
  for (int lane = 0; lane < kLanes; ++lane) {
    low[lane] = static_cast<uint32_t>(indices[lane]);
    high[lane] = static_cast<uint32_t>(indices[lane] >> 32);
  }
  for (int lane = 0; lane < kLanes; lane += kVectorLanes) {
    std::array<Vector, 2> index;
    std::memcpy(&index[0], &low[lane], sizeof(Vector));
    std::memcpy(&index[1], &high[lane], sizeof(Vector));
    const std::array<Vector, kChaChaWords> block =
        ComputeKeystreamBlock(seed, stream, index[0], index[1], counter);
    for (int i = 0; i < kChaChaWords; ++i) std::memcpy(&blocks[i][lane], &block[i], sizeof(Vector));
  }
}

void GenerateWordBatches(uint64_t seed, RngStream stream, const WordBatch& indices, int word_bits,
                         WordBatchSpan words) {
  const size_t keystream_words_per_word = CountKeystreamWords(word_bits);
  const uint64_t mask = MakeLowBitMask(word_bits);
  alignas(64) KeystreamBlocks blocks;
  for (size_t word = 0; word < words.size(); ++word) {
    const size_t offset = word * keystream_words_per_word;
    if (offset % kChaChaWords == 0)
      ComputeKeystreamBlocks(seed, stream, indices, offset / kChaChaWords, blocks);
    const auto& low = blocks[offset % kChaChaWords];
    // For a word of up to 32 bits, `high` is the same as `low`, and `mask` discards it.
    const auto& high = blocks[offset % kChaChaWords + keystream_words_per_word - 1];
    for (int lane = 0; lane < kLanes; ++lane) {
      words[word][lane] = (low[lane] | uint64_t{high[lane]} << 32) & mask;
    }
  }
}

}  // namespace
}  // namespace discern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern {

HWY_EXPORT(GenerateWordBatches);

void GenerateRandomWords(uint64_t seed, RngStream stream, const WordBatch& indices, int word_bits,
                         WordBatchSpan words) {
  HWY_DYNAMIC_DISPATCH(GenerateWordBatches)(seed, stream, indices, word_bits, words);
}

Words GenerateRandomWords(uint64_t seed, RngStream stream, uint64_t index, int word_bits, int word_count) {
  std::vector<WordBatch> batches(word_count);
  GenerateRandomWords(seed, stream, Broadcast({index})[0], word_bits, batches);
  Words words(word_count);
  std::ranges::transform(batches, words.begin(), [](const WordBatch& batch) { return batch[0]; });
  return words;
}

}  // namespace discern
#endif
