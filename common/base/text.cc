#include "common/base/text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/unicode.h"
#include "utf8_validity.h"

namespace discern {
namespace {

constexpr size_t kMaxQuotedBytes = 80;

bool IsContinuationByte(char byte) { return (byte & 0xc0) == 0x80; }

// `text` must start at the beginning or in the middle of a valid UTF-8 sequence.
bool StartsWithControl(std::string_view text) {
  return !IsContinuationByte(text[0]) && IsControlCodePoint(ConsumeCodePoint(text));
}

}  // namespace

std::string EscapeControlCharacters(std::string_view text, size_t max_bytes) {
  std::string escaped;
  // The number of bytes at the start of `text` that are known to be valid UTF-8.
  size_t valid_bytes = 0;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (valid_bytes == 0) valid_bytes = utf8_range::SpanStructurallyValid(text);
    if (escaped.size() >= max_bytes && (valid_bytes == 0 || !IsContinuationByte(text[0])))
      return escaped + "...";
    if (valid_bytes == 0 || StartsWithControl(text)) {
      absl::StrAppend(&escaped, "\\x", absl::Hex(static_cast<uint8_t>(text[0]), absl::kZeroPad2));
      // Without their lead byte, the continuation bytes of a control character are invalid, so rescan them.
      valid_bytes = valid_bytes > 0 && absl::ascii_isascii(text[0]) ? valid_bytes - 1 : 0;
    } else {
      escaped += text[0];
      --valid_bytes;
    }
  }
  return escaped;
}

std::string QuoteForMessage(std::string_view text) {
  return absl::StrCat("\"", EscapeControlCharacters(text, kMaxQuotedBytes), "\"");
}

std::string FormatWithSeparators(uint64_t number) {
  if (number < 1000) return absl::StrCat(number);
  return absl::StrCat(FormatWithSeparators(number / 1000), ",", absl::Dec(number % 1000, absl::kZeroPad3));
}

std::string FormatGib(double bytes) { return absl::StrFormat("%.1f GiB", bytes / (1 << 30)); }

std::string FormatCount(uint64_t count, std::string_view noun) {
  return absl::StrCat(FormatWithSeparators(count), " ", noun, count == 1 ? "" : "s");
}

}  // namespace discern
