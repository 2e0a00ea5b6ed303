#include "common/schema/hex.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

// Splits `text` at its separators, and removes the "0x" prefix and the underscores from each group.
std::vector<std::string> SplitDigitGroups(std::string_view text) {
  std::vector<std::string> groups =
      absl::StrSplit(absl::AsciiStrToLower(text), absl::ByAnyChar(" /,:()"), absl::SkipEmpty());
  for (std::string& group : groups) {
    group = absl::StrReplaceAll(absl::StripPrefix(group, "0x"), {{"_", ""}});
  }
  return groups;
}

// Whether `digits`, which had no "0x" prefix, may be decimal: programs that rewrite YAML convert hex to
// decimal. Papers print hex with all `full_width` digits, so that width is accepted as hex, unless the
// decimal value has as few set bits as a typical difference. For example, 33554432 is 0x02000000.
bool MayBeDecimal(const std::string& digits, size_t full_width) {
  constexpr size_t kMinAmbiguousWidth = 6;
  constexpr int kMaxDifferenceWeight = 3;
  uint64_t decimal = 0;
  if (!absl::SimpleAtoi(digits, &decimal) || decimal < 10) return false;
  return digits.size() < full_width || (full_width >= kMinAmbiguousWidth && digits[0] != '0' &&
                                        std::popcount(decimal) <= kMaxDifferenceWeight);
}

}  // namespace

absl::StatusOr<std::vector<uint64_t>> ParseHex(std::string_view text, int word_bits, int word_count,
                                               std::string_view path) {
  const auto make_error = [&](std::string_view problem) {
    return FieldError(path, absl::StrCat(QuoteForMessage(text), " ", problem));
  };
  std::vector<std::string> groups = SplitDigitGroups(text);
  const auto is_hex = [](const std::string& group) {
    return !group.empty() && std::ranges::all_of(group, absl::ascii_isxdigit);
  };
  if (groups.empty() || !std::ranges::all_of(groups, is_hex)) return make_error("is not hex");

  const size_t word_digits = word_bits / 4;
  const size_t total_digits = word_digits * word_count;
  if (groups.size() > 1 && !std::cmp_equal(groups.size(), word_count)) {
    groups = {absl::StrJoin(groups, "")};
    if (groups[0].size() != total_digits) {
      return make_error(absl::StrCat("is neither ", word_count, " words nor ", total_digits, " digits"));
    }
  }
  const size_t group_digits = total_digits / groups.size();
  const bool has_prefix = absl::StrContainsIgnoreCase(text, "0x");
  std::string padded_digits;
  for (const std::string& group : groups) {
    const std::string significant = group.substr(std::min(group.find_first_not_of('0'), group.size()));
    if (significant.size() > group_digits) {
      return make_error(
          absl::StrCat("is wider than ", groups.size() > 1 ? "words of " : "", 4 * group_digits, " bits"));
    }
    if (!has_prefix && MayBeDecimal(group, group_digits)) {
      return make_error("could be decimal or hex; write it in hex, starting with 0x");
    }
    padded_digits.append(group_digits - significant.size(), '0').append(significant);
  }

  std::vector<uint64_t> words(word_count);
  for (int i = 0; i < word_count; ++i)
    words[i] = std::stoull(padded_digits.substr(i * word_digits, word_digits), nullptr, 16);
  return words;
}

size_t CountHexDigits(std::string_view text) { return absl::StrJoin(SplitDigitGroups(text), "").size(); }

std::string FormatHex(std::span<const uint64_t> words, int word_bits) {
  std::string text = "0x";
  for (const uint64_t word : words) absl::StrAppendFormat(&text, "%0*x", word_bits / 4, word);
  return text;
}

}  // namespace discern
