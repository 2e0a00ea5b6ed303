#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace discern {

// Returns `text` as valid UTF-8 on one line that is safe to print to a terminal: control characters and
// invalid bytes become \xNN. The result is truncated at the first character boundary from `max_bytes` on, and
// then ends in "...".
std::string EscapeControlCharacters(std::string_view text, size_t max_bytes = std::string::npos);

// Returns user input escaped, truncated and in double quotes, for use in an error message.
std::string QuoteForMessage(std::string_view text);

// Formats 1234567 as "1,234,567".
std::string FormatWithSeparators(uint64_t number);

// Formats a size such as "1.5 GiB".
std::string FormatGib(double bytes);

// Formats `count` with a singular or plural `noun`: "1 round", "5,000 rounds".
std::string FormatCount(uint64_t count, std::string_view noun);

}  // namespace discern
