#include "client/input/notation.h"

#include <algorithm>
#include <bitset>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/input/cell_scanner.h"
#include "common/base/text.h"
#include "common/ciphers/word.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

constexpr uint8_t kIgnoredCharacter = 254;
constexpr uint8_t kInvalidCharacter = 255;
constexpr int kUuidValueBits = 61;

template <class T, class... Base>
std::optional<T> ParseEntireText(std::string_view text, Base... base) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool ConsumeGroupMark(std::string_view& text) {
  // With the no-break space, the narrow no-break space and the typographic apostrophe.
  return std::ranges::any_of(std::array{",", ".", " ", "'", "_", "\u00a0", "\u202f", "\u2019"},
                             [&](std::string_view mark) { return absl::ConsumePrefix(&text, mark); });
}

// Parses a decimal number in any of the spellings of a spreadsheet.
template <class T>
std::optional<T> ParseDecimal(std::string_view cell, char decimal_mark) {
  if (const std::optional<T> value = decimal_mark == '.' ? ParseEntireText<T>(cell) : std::nullopt)
    return value;
  std::array<char, 128> plain;
  if (cell.size() > plain.size()) return std::nullopt;
  char* end = plain.data();
  if (absl::ConsumePrefix(&cell, "-") || absl::ConsumePrefix(&cell, "\u2212")) {
    *end++ = '-';
  } else {
    absl::ConsumePrefix(&cell, "+");
  }
  const auto copy_digits = [&] {
    const size_t count = std::ranges::find_if_not(cell, absl::ascii_isdigit) - cell.begin();
    end += cell.copy(end, count);
    cell.remove_prefix(count);
    return count;
  };
  const bool starts_with_zero = cell.starts_with('0');
  const size_t first_group_size = copy_digits();
  while (!cell.empty() && cell[0] != decimal_mark && ConsumeGroupMark(cell)) {
    if (first_group_size == 0 || first_group_size > 3 || starts_with_zero || copy_digits() != 3)
      return std::nullopt;
  }
  cell.copy(end, cell.size());
  if (cell.starts_with(decimal_mark)) *end = '.';
  return ParseEntireText<T>({plain.data(), end + cell.size()});
}

template <class T>
std::optional<uint64_t> ParseInteger(std::string_view cell, const Notation& notation) {
  if (notation.base == 10) return ParseDecimal<T>(cell, notation.decimal_mark);
  const bool is_negative = std::is_signed_v<T> && absl::ConsumePrefix(&cell, "-");
  const std::optional<T> value = ParseEntireText<T>(RemoveBasePrefix(cell, notation.base), notation.base);
  return value && is_negative ? std::optional(-static_cast<uint64_t>(*value))
                              : std::optional<uint64_t>(value);
}

bool ParseCharacters(std::string_view cell, const Notation& notation, std::vector<uint64_t>& values) {
  if (!absl::ConsumePrefix(&cell, notation.prefix)) return false;
  cell = RemoveBasePrefix(cell, notation.base);
  const size_t first = values.size();
  values.resize(first + cell.size());
  uint64_t* end = values.data() + first;
  const int character_bits = std::bit_width(notation.alphabet_size - 1);
  uint64_t pending = 0;
  int pending_bits = 0;
  for (const uint8_t character : cell) {
    const uint8_t value = notation.character_values[character];
    if (value == kInvalidCharacter) return false;
    if (value == kIgnoredCharacter) continue;
    if (!notation.encodes_bytes) {
      *end++ = value;
      continue;
    }
    pending = pending << character_bits | value;
    pending_bits += character_bits;
    if (pending_bits >= 8) *end++ = pending >> (pending_bits -= 8) & 0xff;
  }
  values.resize(end - values.data());
  return !cell.empty();
}

// RFC 9562 puts 4 version bits after the first 48, and 2 variant bits after the first 64.
bool ParseUuid(std::string_view cell, std::vector<uint64_t>& values) {
  if (cell.starts_with('{') && cell.ends_with('}')) cell = cell.substr(1, cell.size() - 2);
  std::array<char, 36> digits;
  if (cell.size() > digits.size() ||
      std::ranges::remove_copy(cell, digits.begin(), '-').out != digits.begin() + 32)
    return false;
  const std::optional<uint64_t> high = ParseEntireText<uint64_t>({digits.data(), 16}, 16);
  const std::optional<uint64_t> low = ParseEntireText<uint64_t>({digits.data() + 16, 16}, 16);
  if (!high || !low || *low >> 62 != 2) return false;
  values.push_back((*high >> 16 << 12 | (*high & 0xfff)) << 1 | (*low >> kUuidValueBits & 1));
  values.push_back(*low & MakeLowBitMask(kUuidValueBits));
  return true;
}

}  // namespace

void Notation::SetAlphabet(std::string_view characters, std::string_view ignored) {
  kind = Kind::kCharacters;
  alphabet_size = characters.size();
  character_values.fill(kInvalidCharacter);
  for (const uint8_t character : ignored) character_values[character] = kIgnoredCharacter;
  for (size_t i = 0; i < characters.size(); ++i) {
    character_values[static_cast<uint8_t>(characters[i])] = i;
    if (base == 16) character_values[absl::ascii_toupper(characters[i])] = i;
  }
}

// Flattened, since returning the optionals through memory costs as much as the parsing does.
[[gnu::flatten]] bool Notation::Parse(std::string_view cell, std::vector<uint64_t>& values) const {
  if (has_key) cell = RemoveKey(cell);
  const auto append = [&]<class T>(const std::optional<T>& value) {
    if (value) values.push_back(std::bit_cast<uint64_t>(*value));
    return value.has_value();
  };
  switch (kind) {
    case Kind::kInteger:
      return append(is_signed ? ParseInteger<int64_t>(cell, *this) : ParseInteger<uint64_t>(cell, *this));
    case Kind::kReal:
      return append(ParseNumber(cell, decimal_mark));
    case Kind::kWord: {
      auto word = words.find(cell);
      if (word == words.end()) word = words.find(NormalizeWord(cell));
      return word != words.end() && append(std::optional(word->second));
    }
    case Kind::kCharacters:
      return (length == 0 || cell.size() == length) && ParseCharacters(cell, *this, values);
    case Kind::kUuid:
      return ParseUuid(cell, values);
  }
  std::unreachable();
}

std::string Notation::DescribeError(std::string_view cell) const {
  if (cell.empty()) return "an empty cell";
  std::string expected = kind == Kind::kReal   ? "a number"
                         : kind == Kind::kUuid ? "a UUID"
                         : kind == Kind::kWord ? "one of the frequent words"
                         : base == 10          ? "a whole number of up to 64 bits"
                                               : absl::StrCat("a number of up to 64 bits in base ", base);
  if (kind == Kind::kCharacters) {
    const std::string_view text =
        RemoveBasePrefix(absl::StripPrefix(has_key ? RemoveKey(cell) : cell, prefix), base);
    const auto invalid =
        std::ranges::find_if(text, [&](uint8_t c) { return character_values[c] == kInvalidCharacter; });
    if (invalid != text.end())
      return absl::StrCat(QuoteForMessage({invalid, invalid + 1}), " among ",
                          base != 0 ? "digits of base " : "characters of an alphabet of ", alphabet_size);
    expected = "a token like the others";
  }
  return absl::StrCat(QuoteForMessage(cell), ", which is not ", expected);
}

Values Notation::MakeValues() const {
  Values values;
  values.format = format;
  if (kind == Kind::kReal) values.type = ValueType::kReal;
  if (kind == Kind::kInteger && is_signed) values.type = ValueType::kSigned;
  if (kind == Kind::kInteger && base == 16) values.storage_bits = static_cast<int>(4 * length);
  if (kind == Kind::kWord) values.alphabet_size = alphabet_size;
  if (kind == Kind::kUuid) {
    values.alphabet_size = uint64_t{1} << kUuidValueBits;
    values.note = " The 6 bits of each UUID's version and variant were left out.";
  }
  // Decimal digits may be dice, so they do not fix the range.
  if (kind == Kind::kCharacters && base != 10) values.alphabet_size = encodes_bytes ? 256 : alphabet_size;
  if (kind == Kind::kCharacters && (encodes_bytes || base == 2 || base == 16))
    values.piece_bits = std::countr_zero(values.alphabet_size);
  if (!prefix.empty()) values.note = absl::StrCat(" The prefix ", QuoteForMessage(prefix), " was left out.");
  return values;
}

std::string_view RemoveKey(std::string_view cell) {
  // The padding of base64 is no key, and neither is the hour of a time.
  size_t end = cell.substr(0, cell.find_last_not_of('=')).rfind('=');
  if (end == std::string_view::npos && std::ranges::count(cell, ':') == 1 && absl::ascii_isalpha(cell[0]))
    end = cell.find(':');
  return absl::StripLeadingAsciiWhitespace(cell.substr(end + 1));
}

std::string_view RemoveBasePrefix(std::string_view cell, int base) {
  const char letter = base == 2 ? 'b' : base == 8 ? 'o' : base == 16 ? 'x' : '\0';
  return cell.substr(cell.size() > 2 && cell[0] == '0' && (cell[1] | 0x20) == letter ? 2 : 0);
}

std::optional<double> ParseNumber(std::string_view cell, char decimal_mark) {
  const std::optional<double> value = ParseDecimal<double>(cell, decimal_mark);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<double> ParseNumber(std::string_view cell) {
  return ParseNumber(cell, '.').or_else([&] { return ParseNumber(cell, ','); });
}

bool IsMissingValue(std::string_view cell) {
  return IsSpreadsheetError(cell) ||
         std::ranges::any_of(std::array{"nan", "inf", "-inf", "infinity", "na", "n/a", "null"},
                             [&](std::string_view marker) { return absl::EqualsIgnoreCase(cell, marker); });
}

std::string NormalizeWord(std::string_view word) {
  return word.size() > 1 ? absl::AsciiStrToLower(word) : std::string(word);
}

absl::StatusOr<std::string> ExpandAlphabet(std::string_view ranges) {
  std::string characters;
  std::bitset<128> is_listed;
  for (size_t i = 0; i < ranges.size(); ++i) {
    const uint8_t first = ranges[i];
    if (i + 2 < ranges.size() && ranges[i + 1] == '-') i += 2;
    const uint8_t last = ranges[i];
    if (!absl::ascii_isgraph(first) || !absl::ascii_isgraph(last) || first > last)
      return FieldError("alphabet", "must be visible ASCII characters, with ascending ranges as in a-z0-9");
    for (uint8_t character = first; character <= last; ++character) {
      if (!is_listed[character]) characters.push_back(static_cast<char>(character));
      is_listed[character] = true;
    }
  }
  if (characters.size() < 2) return FieldError("alphabet", "must have two or more characters");
  return characters;
}

}  // namespace discern
