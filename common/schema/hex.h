// Blocks, keys, differences and messages in hex, left word first.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace discern {

// Parses `word_count` words, as one number ("0x00400000", "0x0040_0000", "00400000") or word by word as
// papers print them ("0x0040/0000", "0040 0000", "(0x40, 0x0)"). Errors name the field `path`.
absl::StatusOr<std::vector<uint64_t>> ParseHex(std::string_view text, int word_bits, int word_count,
                                               std::string_view path);

// Counts the hex digits of `text` in a format of ParseHex, including leading zeros.
size_t CountHexDigits(std::string_view text);

// Returns "0x" followed by each word, zero-padded to `word_bits` bits.
std::string FormatHex(std::span<const uint64_t> words, int word_bits);

}  // namespace discern
