// Unpacks words into arrays with one element (0 or 1) per bit, most significant bit first.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "common/ciphers/word_batch.h"

namespace discern {

// Returns a table that maps each byte to its 8 bits, as values of type `T`.
template <class T>
const std::array<std::array<T, 8>, 256>& GetUnpackedByteTable() {
  static const auto kTable = [] {
    std::array<std::array<T, 8>, 256> table;
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0; bit < 8; ++bit)
        table[byte][bit] = static_cast<T>(static_cast<float>((byte >> (7 - bit)) & 1));
    }
    return table;
  }();
  return kTable;
}

// Writes out[sample][word][bit] for the first `sample_count` lanes of `words`. `word_bits` must be a multiple
// of 8.
template <class T>
void UnpackBitsWordMajor(ConstWordBatchSpan words, int word_bits, int sample_count, T* out) {
  const auto& table = GetUnpackedByteTable<T>();
  const size_t bits_per_sample = words.size() * word_bits;
  for (const WordBatch& word : words) {
    for (int shift = word_bits - 8; shift >= 0; shift -= 8, out += 8) {
      for (int lane = 0; lane < sample_count; ++lane) {
        std::memcpy(out + lane * bits_per_sample, &table[(word[lane] >> shift) & 0xff], sizeof(table[0]));
      }
    }
  }
}

// Like UnpackBitsWordMajor, but writes out[sample][bit][word], so that each word is a channel.
template <class T>
void UnpackBitsChannelsLast(ConstWordBatchSpan words, int word_bits, int sample_count, T* out) {
  const auto& table = GetUnpackedByteTable<T>();
  const size_t channel_count = words.size();
  for (size_t first_channel = 0; first_channel < channel_count; first_channel += 8) {
    const size_t group_size = std::min<size_t>(8, channel_count - first_channel);
    for (int byte = 0; byte < word_bits / 8; ++byte) {
      // One byte from each of 8 words forms an 8 x 8 bit matrix, which is transposed as in Hacker's Delight,
      // section 7-3.
      WordBatch matrix = {};
      for (size_t i = 0; i < group_size; ++i) {
        for (int lane = 0; lane < kLanes; ++lane) {
          matrix[lane] |= ((words[first_channel + i][lane] >> (word_bits - 8 - 8 * byte)) & 0xff)
                          << (56 - 8 * i);
        }
      }
      for (uint64_t& x : matrix) {
        const auto swap = [&x](int distance, uint64_t mask) {
          const uint64_t swapped_bits = (x ^ (x >> distance)) & mask;
          x ^= swapped_bits ^ (swapped_bits << distance);
        };
        swap(7, 0x00aa00aa00aa00aa);
        swap(14, 0x0000cccc0000cccc);
        swap(28, 0x00000000f0f0f0f0);
      }
      // memcpy is much faster with a compile-time size, so the common values of `group_size` are specialized.
      const auto copy = [&](auto element_count) {
        for (int lane = 0; lane < sample_count; ++lane) {
          T* destination = out + (static_cast<size_t>(lane) * word_bits + size_t{8} * byte) * channel_count +
                           first_channel;
          for (int bit = 0; bit < 8; ++bit) {
            std::memcpy(destination + bit * channel_count, &table[(matrix[lane] >> (56 - 8 * bit)) & 0xff],
                        element_count * sizeof(T));
          }
        }
      };
      const auto copy_fixed = [&]<size_t... kSizes>(std::index_sequence<kSizes...>) {
        return ((group_size == kSizes && (copy(std::integral_constant<size_t, kSizes>()), true)) || ...);
      };
      if (!copy_fixed(std::index_sequence<2, 4, 6, 8>())) copy(group_size);
    }
  }
}

}  // namespace discern
