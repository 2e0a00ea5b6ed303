#include "client/input/infer_notation.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace discern {
namespace {

using CharacterSet = std::set<char>;

constexpr size_t kMaxWordCount = 256;
// Two forms of base64 and base32, which encode bytes. Then base58, Crockford's base32, and the usual
// alphabets of passwords.
constexpr std::array kKnownAlphabets = {"A-Za-z0-9+/",      "A-Za-z0-9-_", "A-Z2-7", "1-9A-HJ-NP-Za-km-z",
                                        "0-9A-HJKMNP-TV-Z", "0-9A-Za-z",   "A-Za-z", "0-9a-z",
                                        "0-9A-Z",           "a-z",         "A-Z",    "!-~"};

constexpr size_t kBase64AlphabetCount = 2;
constexpr size_t kByteAlphabetCount = 3;

bool HasOnly(std::string_view cell, std::string_view characters) {
  return !cell.empty() && cell.find_first_not_of(characters) == std::string_view::npos;
}
bool IsHexCell(std::string_view cell) {
  return HasOnly(RemoveBasePrefix(absl::StripPrefix(cell, "-"), 16), "0123456789abcdefABCDEF");
}
bool IsDecimalCell(std::string_view cell) {
  return HasOnly(RemoveBasePrefix(cell, 8), "0123456789") || ParseNumber(cell);
}

double GetFraction(CellSpan cells, absl::FunctionRef<bool(std::string_view)> predicate) {
  return static_cast<double>(std::ranges::count_if(cells, predicate)) / static_cast<double>(cells.size());
}

// The characters at up to `count` positions from `first` on.
CharacterSet CollectCharacters(CellSpan cells, size_t first = 0, size_t count = SIZE_MAX) {
  CharacterSet characters;
  for (const std::string_view cell : cells)
    std::ranges::copy(cell.substr(std::min(first, cell.size()), std::min<size_t>(count, 1 << 14)),
                      std::inserter(characters, characters.end()));
  return characters;
}

// The length of nearly all cells, or 0.
size_t FindCommonLength(CellSpan cells) {
  const size_t length = cells[(cells.size() - 1) / 2].size();
  return cells.size() >= 20 && GetFraction(cells, [&](auto cell) { return cell.size() == length; }) > 0.9
             ? length
             : 0;
}

size_t CountDistinctCells(CellSpan cells) {
  return absl::flat_hash_set<std::string_view>(cells.begin(), cells.end()).size();
}

// Whether the first position of the cells has every character that any position has. Numbers with no leading
// zeros do not.
bool HasUniformPositions(CellSpan cells) {
  return CollectCharacters(cells, 0, 1) == CollectCharacters(cells);
}

// Whether each digit of a cell is a value of its own, such as 41352 for five dice or for a permutation.
bool AreDigitStrings(CellSpan cells) {
  const size_t length = FindCommonLength(cells);
  if (length <= 1 || !HasUniformPositions(cells)) return false;
  const size_t digit_count = CollectCharacters(cells).size();
  const bool is_permutation =
      length > 3 && cells.size() >= 100 &&
      GetFraction(cells, [](auto cell) { return CollectCharacters({&cell, 1}).size() == cell.size(); }) == 1;
  return (digit_count < 10 || is_permutation) && CountDistinctCells(cells) > digit_count;
}

// Returns 2, 8, 10 or 16: the base that `format` states, or else the one that the digits of `cells` show.
int InferBase(CellSpan cells, v1::DataFile::Format format, bool are_digit_strings) {
  const auto is_binary = [](auto cell) {
    return cell.size() > 1 && HasOnly(RemoveBasePrefix(cell, 2), "01");
  };
  if (format == v1::DataFile::FORMAT_BITS || GetFraction(cells, is_binary) > 0.5) return 2;
  // One bad cell, such as "12e", must not change the base.
  const auto needs_hex = [](auto cell) { return IsHexCell(cell) && !IsDecimalCell(cell); };
  if (format == v1::DataFile::FORMAT_HEX || GetFraction(cells, needs_hex) > 0.05) return 16;
  if (format == v1::DataFile::FORMAT_OCTAL) return 8;
  // A range of more than 32 decimal numbers would have the digits 8 and 9.
  const auto is_octal = [](auto cell) { return HasOnly(RemoveBasePrefix(cell, 8), "01234567"); };
  return format == v1::DataFile::FORMAT_UNSPECIFIED && !are_digit_strings &&
                 GetFraction(cells, is_octal) == 1 && CountDistinctCells(cells) > 32
             ? 8
             : 10;
}

// Whether numbers in `base` are written with leading zeros, so that all of their digits are uniform.
bool AreZeroPadded(CellSpan cells, int base) {
  if (base == 10) return HasUniformPositions(cells);
  const size_t length = FindCommonLength(cells);
  return GetFraction(cells, [&](auto cell) { return cell.size() == length; }) > 0.99 ||
         GetFraction(cells, [&](auto cell) { return RemoveBasePrefix(cell, base).starts_with('0'); }) > 0.01;
}

// Chooses between integers, reals and strings of digits, by the fraction of `cells` that each reading parses.
absl::StatusOr<Notation> InferNumberNotation(CellSpan cells, v1::DataFile::Format format, Notation notation) {
  const size_t length = FindCommonLength(cells);
  const bool is_digit_string = AreDigitStrings(cells);
  const int base = InferBase(cells, format, is_digit_string);
  notation.base = base;
  notation.format = base == 2    ? v1::DataFile::FORMAT_BITS
                    : base == 8  ? v1::DataFile::FORMAT_OCTAL
                    : base == 16 ? v1::DataFile::FORMAT_HEX
                                 : v1::DataFile::FORMAT_NUMBERS;
  const auto get_valid_fraction = [&](Notation::Kind kind, char decimal_mark) {
    notation.kind = kind;
    notation.decimal_mark = decimal_mark;
    std::vector<uint64_t> unused;
    return GetFraction(cells, [&](auto cell) { return notation.Parse(cell, unused); });
  };
  const char mark =
      get_valid_fraction(Notation::Kind::kReal, ',') > get_valid_fraction(Notation::Kind::kReal, '.') ? ','
                                                                                                      : '.';
  const double real_fraction = get_valid_fraction(Notation::Kind::kReal, mark);
  const double signed_fraction = get_valid_fraction(Notation::Kind::kInteger, mark);
  notation.is_signed = false;
  const double unsigned_fraction = get_valid_fraction(Notation::Kind::kInteger, mark);
  notation.is_signed = signed_fraction >= unsigned_fraction;

  const bool is_too_wide =
      unsigned_fraction < 0.9 &&
      GetFraction(
          cells, [&](auto cell) { return cell.size() > 16 && (base == 16 || HasOnly(cell, "0123456789")); }) >
          0.4;
  if (base == 2 || (is_too_wide && signed_fraction < 0.9) || (base == 10 && is_digit_string)) {
    const bool is_padded = AreZeroPadded(cells, base);
    if (cells.size() >= 100 && !is_padded && base == 2 && unsigned_fraction > 0.9) return notation;
    if (cells.size() >= 100 && !is_padded)
      return absl::InvalidArgumentError(
          "has numbers that are too wide to read as 64-bit values; write them in hex with leading zeros");
    notation.SetAlphabet(std::string_view("0123456789abcdef").substr(0, base), " ");
    if (base == 10 && is_digit_string) notation.length = length;
  } else if (base == 10 && real_fraction > std::max(signed_fraction, unsigned_fraction) + 0.005) {
    notation.kind = Notation::Kind::kReal;
  } else if (length > 0) {
    notation.length = RemoveBasePrefix(cells[(cells.size() - 1) / 2], base).size();
  }
  return notation;
}

// Sets `notation` to read each cell as one of a few words, such as "heads", and returns whether `cells` suit
// that. A rare word is left out, so that the reader reports its line. Of two words, both are kept however
// rare one is.
bool InferWords(CellSpan cells, Notation& notation) {
  std::map<std::string, size_t> counts;
  for (const std::string_view cell : cells) {
    if (!cell.empty() && !IsMissingValue(cell)) ++counts[NormalizeWord(cell)];
  }
  if (counts.contains("true") || counts.contains("false"))
    counts.insert({{"true", cells.size()}, {"false", cells.size()}});
  const size_t word_count = counts.size();
  if (word_count > kMaxWordCount || cells.size() < 10 * word_count) return false;
  for (const auto& [word, count] : counts) {
    if (word_count == 2 || 50 * word_count * count > cells.size() || word == "true" || word == "false")
      notation.words.emplace(word, notation.alphabet_size++);
  }
  notation.kind = Notation::Kind::kWord;
  notation.format = v1::DataFile::FORMAT_WORDS;
  for (const std::string_view cell : cells) {
    if (const auto word = notation.words.find(NormalizeWord(cell)); word != notation.words.end())
      notation.words.emplace(cell, uint64_t{word->second});
  }
  return notation.alphabet_size > 1;
}

// The positions at which all tokens have the same character.
struct ConstantCharacters {
  // Constant text up to a punctuation character, such as "sk_".
  std::string prefix;
  // Other constant punctuation, which separates groups, and the padding character of base64.
  std::string ignored = "=";
  // The indexes of the remaining constant characters.
  std::vector<size_t> unexplained_indexes;
};

// `cells` all have `length` characters, and `example` is one of them.
ConstantCharacters FindConstantCharacters(CellSpan cells, std::string_view example, size_t length) {
  ConstantCharacters constant;
  for (size_t i = 0; i < std::min<size_t>(length, 256); ++i) {
    if (CollectCharacters(cells, i, 1).size() > 1) continue;
    if (!absl::ascii_ispunct(example[i])) {
      constant.unexplained_indexes.push_back(i);
    } else if (constant.prefix.size() + constant.unexplained_indexes.size() == i) {
      constant.prefix = example.substr(0, i + 1);
      constant.unexplained_indexes.clear();
    } else {
      constant.ignored += example[i];
    }
  }
  return constant;
}

// Whether at least half of `cell` is a number, with other characters around it, as in "[42]" or "17ms".
bool IsDecoratedNumber(std::string_view cell) {
  const size_t end = cell.find_last_of("0123456789abcdef") + 1;
  const std::string_view number = cell.substr(0, end).substr(std::min(cell.find_first_of("0123456789"), end));
  return 2 * number.size() >= cell.size() &&
         (ParseNumber(number) || (number.starts_with("0x") && IsHexCell(number)));
}

// Reads each character as a value: of the alphabet in `options`, of hex, or of the known alphabet that has
// exactly the characters that occur.
absl::StatusOr<Notation> InferTokenNotation(std::vector<std::string_view> cells, const v1::DataFile& options,
                                            Notation notation) {
  const std::string_view example = cells[(cells.size() - 1) / 2];
  const size_t length = FindCommonLength(cells);
  if (length > 0) std::erase_if(cells, [&](auto cell) { return cell.size() != length; });
  const ConstantCharacters constant = FindConstantCharacters(cells, example, length);
  const std::string& ignored = constant.ignored;
  const std::vector<size_t>& constant_indexes = constant.unexplained_indexes;
  notation.prefix = constant.prefix;
  notation.format = v1::DataFile::FORMAT_TOKENS;
  notation.length = length;
  notation.base = 0;
  if (!options.alphabet().empty()) {
    ASSIGN_OR_RETURN(const std::string alphabet, ExpandAlphabet(options.alphabet()));
    notation.SetAlphabet(alphabet, ignored);
    return notation;
  }
  if (cells.size() < 20 && example.size() < 100 && options.format() == v1::DataFile::FORMAT_UNSPECIFIED)
    return absl::InvalidArgumentError("has no values, only text such as " + QuoteForMessage(example));
  if (GetFraction(cells, IsDecoratedNumber) > 0.9)
    return absl::InvalidArgumentError("has numbers with other characters around them, as in " +
                                      QuoteForMessage(example) + "; remove those");
  if (!constant_indexes.empty())
    return AmbiguityError(absl::StrCat("has tokens whose character ", constant_indexes[0] + 1, " is always ",
                                       QuoteForMessage(example.substr(constant_indexes[0], 1)),
                                       "; keep only their random part, with no prefix, version or time, or "
                                       "if that character should vary, give --alphabet"));
  const CharacterSet characters = CollectCharacters(cells, notation.prefix.size());
  std::string observed;
  std::ranges::copy_if(characters, std::back_inserter(observed),
                       [&](char c) { return !ignored.contains(c); });
  const auto is_subset = [&](std::string_view alphabet) { return HasOnly(observed, alphabet); };
  if (length > 0 && ignored.size() + notation.prefix.size() > 1 && observed.size() >= 16 &&
      is_subset("0123456789abcdefABCDEF")) {
    notation.base = 16;
    notation.SetAlphabet("0123456789abcdef", ignored);
    return notation;
  }
  const bool is_base64 = options.format() == v1::DataFile::FORMAT_BASE64;
  for (size_t i = 0; i < (is_base64 ? kBase64AlphabetCount : kKnownAlphabets.size()); ++i) {
    const std::string alphabet = ExpandAlphabet(kKnownAlphabets[i]).value();
    if (!is_subset(alphabet) ||
        (!is_base64 && observed.size() + (alphabet.contains('=') ? 1 : 0) != alphabet.size()))
      continue;
    // Words of a language use all letters, but differ in length.
    if (i >= kByteAlphabetCount && length == 0 && cells.size() >= 20) break;
    notation.SetAlphabet(alphabet, ignored);
    // An encoding of bytes leaves bits of the last character unused, so at most half of the alphabet occurs
    // there.
    notation.encodes_bytes =
        i < kByteAlphabetCount &&
        (length == 0 || cells.size() < 1000 || length * std::bit_width(alphabet.size() - 1) % 8 == 0 ||
         CollectCharacters(cells, length - 1).size() <= alphabet.size() / 2);
    if (notation.encodes_bytes) notation.length = 0;
    if (notation.encodes_bytes && i < kBase64AlphabetCount) notation.format = v1::DataFile::FORMAT_BASE64;
    return notation;
  }
  if ((length == 0 && cells.size() >= 20) || observed.size() < 2 ||
      !std::ranges::all_of(observed, absl::ascii_isgraph))
    return absl::InvalidArgumentError(absl::StrCat("is text with cells such as ", QuoteForMessage(example),
                                                   ", which are neither numbers nor tokens of one length; "
                                                   "for tokens with punctuation, give --alphabet"));
  if (std::erase(observed, '-') > 0) observed += '-';
  return AmbiguityError(absl::StrCat(
      "has tokens of ", observed.size(),
      " different characters, which are no common alphabet; if none is missing, give --alphabet '",
      absl::StrReplaceAll(observed, {{"'", "'\\''"}}), "'"));
}

// Whether `cell` is a UUID of version 3, 4 or 5 (RFC 9562), whose other bits should be uniform.
bool IsHashedOrRandomUuid(std::string_view cell) {
  const std::string digits = absl::StrReplaceAll(cell.substr(0, 40), {{"-", ""}, {"{", ""}, {"}", ""}});
  return digits.size() == 32 && IsHexCell(digits) && HasOnly({&digits[12], 1}, "345") &&
         HasOnly({&digits[16], 1}, "89abAB");
}

}  // namespace

bool IsNumericCell(std::string_view cell) {
  return IsHexCell(RemoveKey(cell)) || IsDecimalCell(RemoveKey(cell));
}

bool IsNumericColumn(CellSpan cells) {
  return GetFraction(cells, [](auto cell) { return IsDecimalCell(RemoveKey(cell)); }) > 0.5 ||
         GetFraction(cells, IsNumericCell) > 0.9;
}

absl::StatusOr<Notation> InferNotation(CellSpan sample, const v1::DataFile& options) {
  std::vector<std::string_view> cells(sample.begin(), sample.end());
  if (GetFraction(sample, [](auto cell) { return RemoveKey(cell) != cell; }) > 0.9)
    std::ranges::transform(sample, cells.begin(), RemoveKey);
  const v1::DataFile::Format format = options.format();
  const bool is_token = !options.alphabet().empty() || format == v1::DataFile::FORMAT_BASE64 ||
                        format == v1::DataFile::FORMAT_TOKENS;
  Notation notation;
  absl::StatusOr<Notation> result;
  if (format == v1::DataFile::FORMAT_UUID ||
      (format != v1::DataFile::FORMAT_HEX && !is_token && cells.size() >= 20 &&
       GetFraction(cells, IsHashedOrRandomUuid) > 0.9)) {
    notation.kind = Notation::Kind::kUuid;
    notation.format = v1::DataFile::FORMAT_UUID;
    result = notation;
  } else if (!is_token && format != v1::DataFile::FORMAT_WORDS && IsNumericColumn(cells)) {
    result = InferNumberNotation(cells, format, notation);
  } else if (!is_token && InferWords(cells, notation)) {
    result = notation;
  } else {
    result = InferTokenNotation(cells, options, Notation());
  }
  if (result.ok()) result->has_key = !std::ranges::equal(cells, sample);
  return result;
}

}  // namespace discern
