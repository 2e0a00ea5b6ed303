#include "worker/kinds/prediction/word_view.h"

#include <cmath>

#include "common/kinds/prediction/samples.h"

namespace discern {

std::vector<WordView> WordView::ListViews(const SymbolStream& stream) {
  const int symbol_bits = stream.size().bits;
  std::vector<WordView> views = {{stream, symbol_bits, true}};
  for (int bits = symbol_bits == 1 ? 8 : 16;
       CountSymbolsPerWidestWord(stream.size()) > 1 && bits <= kWidestWordBits; bits *= 2) {
    views.emplace_back(stream, bits, false);
    if (bits >= 32) views.emplace_back(stream, bits, true);
  }
  return views;
}

double WordView::GetFieldProbability(int shift, int field_bits, uint64_t value) const {
  if (range_ == 0) return std::ldexp(1, -field_bits);
  // Counting up from 0, the field cycles through its values and holds each for `run_length` numbers.
  const uint64_t run_length = uint64_t{1} << shift;
  const uint64_t full_cycle_count = range_ >> shift >> field_bits;
  const uint64_t remainder = range_ & MakeLowBitMask(shift + field_bits);
  const uint64_t count = full_cycle_count * run_length +
                         std::min(run_length, remainder - std::min(remainder, value * run_length));
  return static_cast<double>(count) / static_cast<double>(range_);
}

template <int kBits>
void WordView::ReadAligned(uint64_t first, std::span<uint64_t> out) const {
  constexpr size_t kWordsPerPackedWord = 64 / kBits;
  size_t index = 0;
  for (; index < out.size() && (first + index) % kWordsPerPackedWord != 0; ++index)
    out[index] = (*this)[first + index];
  const uint64_t* packed = words_ + (first + index) / kWordsPerPackedWord;
  const bool high_first = big_endian_;
  for (; index + kWordsPerPackedWord <= out.size(); index += kWordsPerPackedWord, ++packed) {
    const uint64_t word = *packed;
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kWordsPerPackedWord; ++lane) {
      out[index + lane] =
          (high_first ? word >> (64 - kBits - lane * kBits) : std::byteswap(word) >> (lane * kBits)) &
          MakeLowBitMask(kBits);
    }
  }
  for (; index < out.size(); ++index) out[index] = (*this)[first + index];
}

void WordView::Read(uint64_t first, std::span<uint64_t> out) const {
  switch (bits_) {
    case 16:
      return ReadAligned<16>(first, out);
    case 32:
      return ReadAligned<32>(first, out);
    case 64:
      return ReadAligned<64>(first, out);
    default:
      for (uint64_t& word : out) word = (*this)[first++];
  }
}

}  // namespace discern
