#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/base/attributes.h"
#include "absl/strings/ascii.h"

namespace discern {

// A longer string of digits is split into several cells, which bounds the memory for a cell's values.
inline constexpr ptrdiff_t kMaxCellSize = 1 << 20;

// The value of a digit of a base up to 16, or 16 for any other character.
inline int GetDigitValue(char character) {
  static constexpr std::array<uint8_t, 256> kValues = [] {
    std::array<uint8_t, 256> values = {};
    values.fill(16);
    for (uint8_t i = 0; i < 16; ++i) values["0123456789abcdef"[i]] = values["0123456789ABCDEF"[i]] = i;
    return values;
  }();
  return kValues[static_cast<uint8_t>(character)];
}

// Whether text starts as #DIV/0!, #NAME? and their like do in any language, or with a form of #N/A.
inline bool IsSpreadsheetError(std::string_view text) {
  if (!text.starts_with('#')) return false;
  std::string_view word = text.substr(0, 16);
  word = word.substr(0, word.find_first_of(" \t\r\n,;"));
  if (std::ranges::any_of(word, absl::ascii_islower)) return false;
  return word.starts_with("#N/") || word == "#NV" ||
         (word.size() > 3 && (word.ends_with('!') || word.ends_with('?')));
}

// Splits delimited text into lines and cells. Skips comments after #, quotes, blanks around a cell and empty
// lines. A quoted cell may contain separators, line breaks and doubled quotes, as in RFC 4180.
class CellScanner {
 public:
  // With ' ', any run of blanks separates. With '\n', each line is one cell, and # and " are ordinary
  // characters.
  CellScanner(std::string_view text, char separator)
      : position_(text.data()), end_(position_ + text.size()), separator_(separator) {}

  // Moves to the next line that has more than separators. NextCell must have consumed all cells of the
  // current line.
  bool NextLine();
  // Returns false at the line's end.
  bool NextCell(std::string_view& cell);

  // The current line number, from 1.
  uint64_t line() const { return line_; }
  const char* position() const { return position_; }

  // A fast path for lists. Consumes cells that are an unsigned integer of up to `max_digits` digits and are
  // followed by another, on the same line or the next. Returns their count. Call it where NextCell could be
  // called.
  template <int kBase>
  size_t ReadIntegerCells(int max_digits, std::span<uint64_t> values);

 private:
  // Consumes a quoted cell. Returns false, and consumes nothing, unless the quotes enclose the entire cell.
  bool ConsumeQuotedCell(std::string_view& cell);
  bool AtLineEnd() const {
    return position_ == end_ || *position_ == '\n' || *position_ == '\r' ||
           (*position_ == '#' && separator_ != '\n' && !IsSpreadsheetError({position_, end_}));
  }
  bool AtSeparator() const { return position_ != end_ && *position_ == separator_ && separator_ != '\n'; }
  bool AtBlank() const {
    return position_ != end_ &&
           (*position_ == ' ' || (*position_ == '\t' && separator_ != '\t') || *position_ == '\f');
  }

  const char* position_;
  const char* end_;
  char separator_;
  uint64_t line_ = 1;
};

// These are inline since a call costs more than a short cell does.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool CellScanner::NextLine() {
  for (const char* start = position_; position_ != end_; start = position_) {
    while (AtBlank() || AtSeparator()) ++position_;
    if (!AtLineEnd()) {
      position_ = start;
      return true;
    }
    while (position_ != end_ && *position_ != '\n' && *position_ != '\r') ++position_;
    if (position_ != end_) position_ += std::string_view(position_, end_).starts_with("\r\n") ? 2 : 1;
    ++line_;
  }
  return false;
}

inline bool CellScanner::ConsumeQuotedCell(std::string_view& cell) {
  const char* opening = position_;
  const std::string_view rest(opening + 1, std::min(end_ - opening - 1, kMaxCellSize));
  size_t size = rest.find('"');
  while (size != std::string_view::npos && rest.substr(size).starts_with("\"\""))
    size = rest.find('"', size + 2);
  if (size == std::string_view::npos) return false;
  position_ += size + 2;
  while (separator_ != ' ' && AtBlank()) ++position_;
  if (!AtLineEnd() && !AtBlank() && !AtSeparator()) {
    position_ = opening;
    return false;
  }
  line_ += std::ranges::count(rest.substr(0, size), '\n');
  cell = absl::StripAsciiWhitespace(rest.substr(0, size));
  return true;
}

template <int kBase>
size_t CellScanner::ReadIntegerCells(int max_digits, std::span<uint64_t> values) {
  // Locals, since a store to `values` could alias the members.
  const char* cell = position_;
  const char* const end = end_;
  const char separator = separator_;
  uint64_t line = line_;
  size_t count = 0;
  // The margin covers a prefix, the digits, a delimiter of two characters and the next cell's first digit.
  for (; count < values.size() && end - cell > max_digits + 5; ++count) {
    const char* first = cell + (kBase == 16 && cell[0] == '0' && cell[1] == 'x' ? 2 : 0);
    const char* next = first;
    uint64_t value = 0;
    for (; next - first < max_digits && GetDigitValue(*next) < kBase; ++next)
      value = kBase * value + GetDigitValue(*next);
    const bool is_line_end = *next == '\n' || *next == '\r';
    if (next == first || (!is_line_end && *next != separator)) break;
    next += next[1] == (*next == '\r' ? '\n' : ' ') ? 2 : 1;
    if (GetDigitValue(*next) >= kBase) break;
    values[count] = value;
    line += is_line_end ? 1 : 0;
    cell = next;
  }
  position_ = cell;
  line_ = line;
  return count;
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool CellScanner::NextCell(std::string_view& cell) {
  while (AtBlank()) ++position_;
  if (AtLineEnd()) return false;
  const char* first = position_;
  if (*position_ != '"' || separator_ == '\n' || !ConsumeQuotedCell(cell)) {
    // A quick test first: every character that can end a cell is below '0', except the semicolon.
    while (position_ != end_ && position_ - first < kMaxCellSize &&
           ((*position_ >= '0' && *position_ != ';') ||
            (!AtLineEnd() && *position_ != separator_ && (separator_ != ' ' || !AtBlank()))))
      ++position_;
    cell = {first, position_};
    if (!cell.empty() && cell.back() <= ' ') cell = absl::StripTrailingAsciiWhitespace(cell);
    // A list with one value on each line may still end each in a separator.
    while (separator_ == ' ' && cell.size() > 1 && (cell.back() == ',' || cell.back() == ';'))
      cell.remove_suffix(1);
  }
  if (AtSeparator()) ++position_;
  return true;
}

}  // namespace discern
