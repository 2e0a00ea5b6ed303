#include "client/output/table.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "client/output/latex.h"
#include "client/output/text_format.h"
#include "tests/support.h"

namespace discern {
namespace {

std::string PrintRowsToString(const std::vector<Row>& rows, TableFormat format) {
  std::ostringstream out;
  PrintRows(rows, format, out);
  return out.str();
}

// Returns the output line of a one-column table whose only data cell is `cell`.
std::string FormatCsvLine(const std::string& cell) {
  return PrintRowsToString({Row{"x"}, Row{cell}}, TableFormat::kCsv).substr(2);
}

std::vector<Row> MakeCipherRows() { return {Row{"name", "rounds"}, Row{"speck", "5"}, Row{"present", "12"}}; }

TEST(Table, TextHasAlignedColumnsAndUpperCaseHeader) {
  EXPECT_EQ(PrintRowsToString(MakeCipherRows(), TableFormat::kText),
            "NAME     ROUNDS\n"
            "speck    5\n"
            "present  12\n");
}

TEST(Table, MarkdownRightAlignsNumericColumns) {
  EXPECT_EQ(PrintRowsToString(MakeCipherRows(), TableFormat::kMarkdown),
            "| name | rounds |\n"
            "| --- | ---: |\n"
            "| speck | 5 |\n"
            "| present | 12 |\n");
}

TEST(Table, MarkdownEscapesMarkupButNotUnderscoreInsideWord) {
  EXPECT_THAT(PrintRowsToString({Row{"x"}, Row{"a|b *c* _d max_steps"}}, TableFormat::kMarkdown),
              testing::EndsWith("| a\\|b \\*c\\* \\_d max_steps |\n"));
}

TEST(Table, LatexIsBooktabsTabular) {
  EXPECT_EQ(PrintRowsToString(MakeCipherRows(), TableFormat::kLatex), R"(% Needs \usepackage{booktabs}
\begin{tabular}{lr}
\toprule
name & rounds \\
\midrule
speck & 5 \\
present & 12 \\
\bottomrule
\end{tabular}
)");
}

TEST(Table, CsvQuotesSeparatorsAndDoublesQuotes) {
  EXPECT_EQ(FormatCsvLine("plain"), "plain\n");
  EXPECT_EQ(FormatCsvLine("a,b"), "\"a,b\"\n");
  EXPECT_EQ(FormatCsvLine("a;b"), "\"a;b\"\n");
  EXPECT_EQ(FormatCsvLine("a \"b\""), "\"a \"\"b\"\"\"\n");
}

TEST(Table, CsvEscapesFormulasButNotNegativeNumbers) {
  EXPECT_EQ(FormatCsvLine("=1+2"), "'=1+2\n");
  EXPECT_EQ(FormatCsvLine(" @name"), "' @name\n");
  EXPECT_EQ(FormatCsvLine("-x"), "'-x\n");
  EXPECT_EQ(FormatCsvLine("-1.5"), "-1.5\n");
}

TEST(Table, MergedColumnsKeepTheOrderOfEachRecord) {
  const Records records = Records::parse(R"([{"a": 1, "c": "x"}, {"a": 2, "b": true, "c": "y"}])");
  EXPECT_EQ(ConvertToRows(records),
            (std::vector<Row>{Row{"a", "b", "c"}, Row{"1", "", "x"}, Row{"2", "true", "y"}}));
}

TEST(Table, FloatsAreRoundedUnlessFullPrecisionIsRequested) {
  const Records records = Records::parse(R"([{"accuracy": 0.123456, "mse": 0.00123456, "p": 0.0123456}])");
  EXPECT_EQ(ConvertToRows(records)[1], (Row{"0.1235", "0.00123", "0.012"}));
  EXPECT_EQ(ConvertToRows(records, /*full_precision=*/true)[1], (Row{"0.123456", "0.00123456", "0.0123456"}));
}

TEST(Table, UnderflowedPValueIsShownAsUpperBound) {
  EXPECT_EQ(ConvertToRows(Records::parse(R"([{"p": 0.0}])"))[1], Row{"<1e-300"});
}

TEST(Latex, EscapesSpecialCharacters) {
  EXPECT_EQ(EscapeLatex("50% of a_b & #1 {$}"), R"(50\% of a\_b \& \#1 \{\$\})");
  EXPECT_EQ(EscapeLatex(R"(\x^2)"), R"(\textbackslash{}x\textasciicircum{}2)");
  EXPECT_EQ(EscapeLatex("[*] --set"), "{[}{*}] -{}-{}set");
}

TEST(Latex, ConvertsUnicodeToAsciiCommands) {
  EXPECT_EQ(EscapeLatex("Δ≤2⁵"), R"($\Delta$$\leq$2$^5$)");
  EXPECT_EQ(EscapeLatex("Größe"), R"(Gr\"{o}\ss{}e)");
  EXPECT_EQ(EscapeLatex("暗"), R"({\ifdefined\Umathchar\symbol{26263}\else[U+6697]\fi})");
}

TEST(Paragraph, WrapsAfter79Columns) {
  const std::string long_word(77, 'a');
  std::ostringstream out;
  PrintParagraph(long_word + " b c", out);
  EXPECT_EQ(out.str(), long_word + " b\nc\n");
}

}  // namespace
}  // namespace discern
