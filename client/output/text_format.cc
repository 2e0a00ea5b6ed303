#include "client/output/text_format.h"

#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "common/base/text.h"

namespace discern {

void PrintParagraph(std::string_view text, std::ostream& out) {
  constexpr size_t kParagraphWidth = 79;
  size_t column = 0;
  for (const std::string_view word : absl::StrSplit(EscapeControlCharacters(text), ' ')) {
    const bool starts_new_line = column > 0 && column + 1 + word.size() > kParagraphWidth;
    if (column > 0) out << (starts_new_line ? "\n" : " ");
    out << word;
    column = word.size() + (starts_new_line || column == 0 ? 0 : column + 1);
  }
  out << "\n";
}

std::string FormatLocalTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixSeconds(time.seconds()), absl::LocalTimeZone());
}

}  // namespace discern
