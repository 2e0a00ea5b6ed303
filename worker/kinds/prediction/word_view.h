#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "common/data/symbol_stream.h"

namespace discern {

// The half-open range [begin, end).
struct IndexRange {
  uint64_t begin;
  uint64_t end;

  uint64_t size() const { return end - begin; }
  // Returns the last `count` indices, or all if there are fewer.
  IndexRange GetSuffix(uint64_t count) const { return {end - std::min(count, size()), end}; }
};

// Reads a stream as words of one or more symbols. A stream of bits or bytes does not record its generator's
// word size or byte order, so predictors and tests try several views. Thread-safe.
class WordView {
 public:
  // `stream` must outlive the view. `bits` is the word size, a multiple of the symbol size.
  WordView(const SymbolStream& stream, int bits, bool big_endian)
      : words_(stream.words(stream.count()).data()),
        bits_(bits),
        symbols_per_word_(bits / stream.size().bits),
        range_(stream.size().range),
        big_endian_(big_endian || symbols_per_word_ == 1 || bits == 8) {}

  // Returns the views to try, in order of word size. The first has one symbol in each word.
  static std::vector<WordView> ListViews(const SymbolStream& stream);

  int bits() const { return bits_; }
  uint64_t symbols_per_word() const { return symbols_per_word_; }
  bool big_endian() const { return big_endian_; }
  // Whether a word joins several bytes of the stream, with the first as the most significant.
  bool is_multibyte_big_endian() const { return big_endian_ && symbols_per_word_ > 1 && bits_ > 8; }
  // Whether all 2^bits() values can occur.
  bool has_full_range() const { return range_ == 0; }
  uint64_t max_value() const { return range_ == 0 ? MakeLowBitMask(bits_) : range_ - 1; }
  double value_count() const { return static_cast<double>(max_value()) + 1; }
  // Returns the positions of the words that lie entirely within the symbols [begin, end).
  IndexRange GetWordRange(uint64_t begin, uint64_t end) const {
    const uint64_t first = (begin + symbols_per_word_ - 1) / symbols_per_word_;
    return {first, std::max(first, end / symbols_per_word_)};
  }
  // Returns the probability that a uniform word has `value` in the `field_bits` bits from bit `shift` up.
  double GetFieldProbability(int shift, int field_bits, uint64_t value) const;
  // Returns the probability that a uniform word has a 1 at `bit`, counted from the most significant.
  double GetOneProbability(int bit) const { return GetFieldProbability(bits_ - 1 - bit, 1, 1); }

  uint64_t operator[](uint64_t position) const {
    const uint64_t word = ReadBits(words_, position * bits_, bits_);
    return big_endian_ ? word : std::byteswap(word) >> (64 - bits_);
  }

  // Sets `out` to the consecutive words from position `first` on.
  void Read(uint64_t first, std::span<uint64_t> out) const;

 private:
  // A faster Read for words that never straddle two packed words. The whole-stream tests spend much of their
  // time here.
  template <int kBits>
  void ReadAligned(uint64_t first, std::span<uint64_t> out) const;

  const uint64_t* words_;
  int bits_;
  uint64_t symbols_per_word_;
  // The number of values of a symbol, or 0 if all can occur.
  uint64_t range_;
  bool big_endian_;
};

}  // namespace discern
