// Formats paragraphs and times for the terminal.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "google/protobuf/timestamp.pb.h"

namespace discern {

// Prints `text` wrapped at 79 columns, with control characters escaped.
void PrintParagraph(std::string_view text, std::ostream& out);

// Returns `time` in the local time zone, as in "2025-01-31 14:05:09".
std::string FormatLocalTime(const google::protobuf::Timestamp& time);

inline double ToUnixSeconds(const google::protobuf::Timestamp& time) {
  return static_cast<double>(time.seconds()) + time.nanos() * 1e-9;
}

}  // namespace discern
