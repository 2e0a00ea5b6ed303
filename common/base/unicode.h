// Unicode code points in UTF-8 text.
#pragma once

#include <string>
#include <string_view>

namespace discern {

// Removes the first code point from `text`, which must start with a valid UTF-8 sequence, and returns it.
char32_t ConsumeCodePoint(std::string_view& text);

// Whether `code_point` can control a terminal, break a line or reorder the displayed text.
bool IsControlCodePoint(char32_t code_point);

// Replaces each non-ASCII control in `json`, which must be valid UTF-8, with the equivalent \uXXXX escape.
// JSON requires only the ASCII controls to be escaped.
std::string EscapeJsonControls(std::string_view json);

}  // namespace discern
