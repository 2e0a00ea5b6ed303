#include "common/base/unicode.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace discern {

char32_t ConsumeCodePoint(std::string_view& text) {
  const auto lead_byte = static_cast<uint8_t>(text[0]);
  const int prefix_bits = std::countl_one(lead_byte);
  const std::string_view sequence = text.substr(0, std::max(prefix_bits, 1));
  text.remove_prefix(sequence.size());
  char32_t code_point = lead_byte & (0x7f >> prefix_bits);
  for (const char byte : sequence.substr(1)) code_point = code_point << 6 | (byte & 0x3f);
  return code_point;
}

bool IsControlCodePoint(char32_t code_point) {
  constexpr auto kRanges = std::to_array<std::pair<char32_t, char32_t>>({
      {0x0000, 0x001f},  // C0 controls.
      {0x007f, 0x009f},  // DEL and C1 controls.
      {0x061c, 0x061c},  // Arabic letter mark.
      {0x200e, 0x200f},  // Left-to-right and right-to-left marks.
      {0x2028, 0x202e},  // Line and paragraph separators; bidirectional embeddings and overrides.
      {0x2066, 0x206f},  // Bidirectional isolates; deprecated mirroring and shaping controls.
  });
  return std::ranges::any_of(
      kRanges, [&](const auto& range) { return range.first <= code_point && code_point <= range.second; });
}

std::string EscapeJsonControls(std::string_view json) {
  std::string escaped;
  escaped.reserve(json.size());
  while (true) {
    const std::string_view ascii(json.begin(), std::ranges::find_if_not(json, absl::ascii_isascii));
    escaped += ascii;
    json.remove_prefix(ascii.size());
    if (json.empty()) return escaped;
    const std::string_view rest = json;
    if (const char32_t code_point = ConsumeCodePoint(json); IsControlCodePoint(code_point)) {
      absl::StrAppendFormat(&escaped, "\\u%04x", static_cast<uint32_t>(code_point));
    } else {
      escaped += rest.substr(0, rest.size() - json.size());
    }
  }
}

}  // namespace discern
