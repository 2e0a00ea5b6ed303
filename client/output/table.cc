#include "client/output/table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/output/latex.h"
#include "common/base/text.h"
#include "common/base/unicode.h"

namespace discern {
namespace {

bool IsNumber(const std::string& cell) {
  double number = 0;
  return absl::SimpleAtod(cell, &number) && std::isfinite(number);
}

// Quotes as RFC 4180 does. A cell that a spreadsheet would evaluate as a formula gets a leading apostrophe.
void AppendCsvCell(std::string* line, const std::string& raw_cell) {
  std::string cell = EscapeControlCharacters(raw_cell);
  if (absl::StripLeadingAsciiWhitespace(cell).find_first_of("=+-@") == 0 && !IsNumber(cell))
    cell.insert(0, "'");
  // Some locales' spreadsheets split at semicolons.
  if (cell.find_first_of(",;\"") != std::string::npos)
    cell = absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
  *line += cell;
}

void AppendMarkdownCell(std::string* line, const std::string& raw_cell) {
  const std::string cell = EscapeControlCharacters(raw_cell);
  for (size_t i = 0; i < cell.size(); ++i) {
    const bool is_inside_word = i > 0 && absl::ascii_isalnum(cell[i - 1]) && absl::ascii_isalnum(cell[i + 1]);
    if (std::string_view("\\`*[]<>|&~$").contains(cell[i]) || (cell[i] == '_' && !is_inside_word))
      *line += '\\';
    *line += cell[i];
  }
}

void AppendLatexCell(std::string* line, const std::string& raw_cell) { *line += EscapeLatex(raw_cell); }

// Returns one letter for each column: "r" if all its cells below the header are numbers or empty, else "l".
std::string GetColumnAlignments(const std::vector<Row>& rows) {
  std::string alignments;
  for (size_t column = 0; column < rows[0].size(); ++column) {
    alignments += std::all_of(rows.begin() + 1, rows.end(),
                              [&](const Row& row) { return row[column].empty() || IsNumber(row[column]); })
                      ? 'r'
                      : 'l';
  }
  return alignments;
}

void PrintMarkdown(const std::vector<Row>& rows, std::ostream& out) {
  for (const Row& row : rows) {
    out << "| " << absl::StrJoin(row, " | ", AppendMarkdownCell) << " |\n";
    if (&row == rows.data())
      out << "|" << absl::StrReplaceAll(GetColumnAlignments(rows), {{"l", " --- |"}, {"r", " ---: |"}})
          << "\n";
  }
}

void PrintLatex(const std::vector<Row>& rows, std::ostream& out) {
  out << "% Needs \\usepackage{booktabs}\n\\begin{tabular}{" << GetColumnAlignments(rows) << "}\n\\toprule\n";
  for (const Row& row : rows)
    out << absl::StrJoin(row, " & ", AppendLatexCell) << " \\\\\n"
        << (&row == rows.data() ? "\\midrule\n" : "");
  out << "\\bottomrule\n\\end{tabular}\n";
}

std::string FormatCell(const std::string& column, const Record& value, bool full_precision) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number_float()) return value.dump();
  const auto number = value.get<double>();
  if (full_precision) return FormatFullPrecision(number);
  // A p-value needs few digits, and may have underflowed to 0.
  if (column == "p") return number < 1e-300 ? "<1e-300" : absl::StrFormat("%.2g", number);
  return std::abs(number) >= 0.01 ? absl::StrFormat("%.4f", number) : absl::StrFormat("%.3g", number);
}

}  // namespace

void PrintAlignedRows(std::vector<Row> rows, std::ostream& out) {
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = EscapeControlCharacters(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line.append(row[i]).append(widths[i] - row[i].size() + 2, ' ');
    out << absl::StripTrailingAsciiWhitespace(line) << "\n";
  }
}

void PrintRows(std::vector<Row> rows, TableFormat format, std::ostream& out) {
  if (format == TableFormat::kMarkdown) return PrintMarkdown(rows, out);
  if (format == TableFormat::kLatex) return PrintLatex(rows, out);
  if (format == TableFormat::kCsv) {
    for (const Row& row : rows) out << absl::StrJoin(row, ",", AppendCsvCell) << "\n";
    return;
  }
  for (std::string& title : rows[0]) absl::AsciiStrToUpper(&title);
  PrintAlignedRows(std::move(rows), out);
}

std::vector<Row> ConvertToRows(const Records& records, bool full_precision) {
  Row header;
  for (const Record& record : records) {
    // To keep the column order of `record`, insert each new column before the one that follows it there.
    auto insert_position = header.end();
    for (auto entry = record.rbegin(); entry != record.rend(); ++entry) {
      const auto existing = std::ranges::find(header, entry.key());
      insert_position = existing != header.end() ? existing : header.insert(insert_position, entry.key());
    }
  }
  std::vector<Row> rows = {header};
  for (const Record& record : records) {
    Row& row = rows.emplace_back();
    for (const std::string& column : header)
      row.push_back(record.contains(column) ? FormatCell(column, record[column], full_precision) : "");
  }
  return rows;
}

void PrintRecords(const Records& records, TableFormat format, std::ostream& out) {
  if (format != TableFormat::kJson)
    return PrintRows(ConvertToRows(records, format == TableFormat::kCsv), format, out);
  out << EscapeJsonControls(records.dump()) << "\n";
}

std::string FormatFullPrecision(double value) {
  std::array<char, 32> digits = {};
  return {digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

}  // namespace discern
