#include "client/input/hex_dump.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/input/cell_scanner.h"
#include "common/base/status.h"

namespace discern {
namespace {

constexpr size_t kMinOffsetDigits = 6;

struct DumpLine {
  uint64_t offset = 0;
  std::string bytes;
};

// Parses an offset in `base` and up to `max_size` bytes, and ignores the text column after them.
std::optional<DumpLine> ParseDumpLine(std::string_view text, int base, size_t max_size) {
  DumpLine line;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), line.offset, base);
  if (error != std::errc() || end < text.data() + kMinOffsetDigits) return std::nullopt;
  text.remove_prefix(end - text.data());
  // xxd ends its offset with a colon, and puts two spaces before the text. The others print little-endian
  // words.
  const bool is_xxd = absl::ConsumePrefix(&text, ":");
  if (is_xxd) text = text.substr(0, text.find("  "));
  line.bytes.reserve(text.size() / 2);
  for (size_t first = 0; first < text.size() && line.bytes.size() < max_size; ++first) {
    const size_t group_start = line.bytes.size();
    for (; first + 1 < text.size() && (GetDigitValue(text[first]) | GetDigitValue(text[first + 1])) < 16;
         first += 2)
      line.bytes.push_back(
          static_cast<char>(16 * GetDigitValue(text[first]) + GetDigitValue(text[first + 1])));
    // A group that is not whole bytes in hex starts the text column.
    if (first < text.size() && text[first] != ' ') {
      line.bytes.resize(group_start);
      break;
    }
    if (!is_xxd) std::reverse(line.bytes.begin() + static_cast<ptrdiff_t>(group_start), line.bytes.end());
  }
  return line;
}

// Returns the base in which the offsets of the first lines count their bytes, or 0.
int FindOffsetBase(std::string_view text) {
  const std::vector<std::string_view> lines =
      absl::StrSplit(text.substr(0, 1024), absl::ByAnyChar("\n\r"), absl::SkipWhitespace());
  if (lines.size() < 3) return 0;
  for (const int base : {16, 8}) {
    const std::optional<DumpLine> first = ParseDumpLine(lines[0], base, SIZE_MAX);
    const std::optional<DumpLine> second = ParseDumpLine(lines[1], base, SIZE_MAX);
    if (first && first->bytes.size() >= 8 &&
        (lines[1] == "*" || (second && second->offset - first->offset == first->bytes.size())))
      return base;
  }
  return 0;
}

}  // namespace

absl::StatusOr<std::optional<Content>> ParseHexDump(const Content& content, ExpansionLimit limit) {
  const int base = FindOffsetBase(content.bytes);
  if (base == 0) return std::nullopt;
  ASSIGN_OR_RETURN(ContentWriter writer, ContentWriter::Create());
  std::optional<DumpLine> previous;
  size_t line_size = SIZE_MAX;
  bool is_repeating = false;
  uint64_t line_number = 0;
  for (std::string_view text : absl::StrSplit(content.bytes, '\n')) {
    if (++line_number % (1 << 20) == 0) content.file->ReleasePages();
    text = absl::StripAsciiWhitespace(text);
    // An asterisk stands for copies of the line before it.
    is_repeating |= text == "*";
    if (text.empty() || text == "*") continue;
    std::optional<DumpLine> line = ParseDumpLine(text, base, line_size);
    if (line && previous && is_repeating && !previous->bytes.empty()) {
      for (; previous->offset + previous->bytes.size() < line->offset && writer.size() < limit.bytes;
           previous->offset += previous->bytes.size())
        writer.Append(previous->bytes);
    }
    // The last line of hexdump and od is the file's size, which may end within the last word.
    if (!line ||
        (previous && !line->bytes.empty() && line->offset != previous->offset + previous->bytes.size()))
      return absl::InvalidArgumentError(
          absl::StrCat("line ", line_number, " does not continue the hex dump"));
    if (!previous) line_size = line->bytes.size();
    writer.Append(line->bytes);
    previous = std::move(line);
    is_repeating = false;
  }
  ASSIGN_OR_RETURN(Content bytes, writer.Finish());
  bytes.is_partial = content.is_partial;
  return bytes;
}

}  // namespace discern
