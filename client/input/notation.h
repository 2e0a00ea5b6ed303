// How the cells of a text file spell their values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "client/input/values.h"

namespace discern {

struct Notation {
  enum class Kind : uint8_t {
    kInteger,
    kReal,
    // Each character is a value: its index in an alphabet.
    kCharacters,
    // Each cell is two values of 61 bits.
    kUuid,
    // Each cell is a value: its index in `words`.
    kWord,
  };

  // Makes this kCharacters. The characters of `ignored` are skipped.
  void SetAlphabet(std::string_view characters, std::string_view ignored);

  // Appends the cell's values. Returns false if the cell is not valid, and may then have appended some.
  bool Parse(std::string_view cell, std::vector<uint64_t>& values) const;
  // Why Parse failed. Completes "line 5 has ...".
  std::string DescribeError(std::string_view cell) const;
  // Returns Values with the format, type and range that this notation implies.
  Values MakeValues() const;

  Kind kind = Kind::kInteger;
  v1::DataFile::Format format = v1::DataFile::FORMAT_NUMBERS;
  // Whether cells have the form key=value.
  bool has_key = false;
  // The number of characters in every cell, or 0 if that varies or does not matter.
  size_t length = 0;

  // For numbers and strings of digits. It is 0 for other alphabets.
  int base = 10;
  bool is_signed = true;
  // Either '.' or ','. The other one may group thousands.
  char decimal_mark = '.';

  size_t alphabet_size = 0;
  std::array<uint8_t, 256> character_values = {};
  // The text before the characters of each cell.
  std::string prefix;
  // Whether each cell encodes whole bytes, so that its last character may have unused bits, as in base64.
  bool encodes_bytes = false;

  // Keyed by NormalizeWord, and for speed by other spellings too. Has `alphabet_size` different values.
  absl::flat_hash_map<std::string, uint64_t> words;
};

// The "5" of "rng=5" or "rng:5". Returns any other cell whole.
std::string_view RemoveKey(std::string_view cell);

// Removes the 0b, 0o or 0x that belongs to `base`.
std::string_view RemoveBasePrefix(std::string_view cell, int base);

// Parses a finite decimal number, which may have its thousands grouped.
std::optional<double> ParseNumber(std::string_view cell, char decimal_mark);
// The same with either decimal mark.
std::optional<double> ParseNumber(std::string_view cell);

// Whether the cell is a spreadsheet's error, NaN, or another marker of a missing value.
bool IsMissingValue(std::string_view cell);

// Words are the same in any letter case, but single letters are not.
std::string NormalizeWord(std::string_view word);

// Expands the ranges in an alphabet such as "a-z0-9". A hyphen at either end stands for itself.
absl::StatusOr<std::string> ExpandAlphabet(std::string_view ranges);

}  // namespace discern
