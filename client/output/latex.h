#pragma once

#include <string>
#include <string_view>

namespace discern {

// Returns ASCII LaTeX that typesets `text` literally with any engine, font encoding and document class, and
// no package. pdfLaTeX prints a character that its standard fonts lack as its code point, such as [U+6697].
std::string EscapeLatex(std::string_view text);

}  // namespace discern
