// Prints tables as aligned text, CSV, Markdown, LaTeX or JSON.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/schema/writer.h"

namespace discern {

using Row = std::vector<std::string>;

// One row, as a flat JSON object from column title to value.
using Record = nlohmann::ordered_json;

// A JSON array of Record. A record may lack any column.
using Records = nlohmann::ordered_json;

enum class TableFormat : uint8_t { kText, kCsv, kMarkdown, kLatex, kJson };

// The values of --format, in the order of TableFormat.
inline const std::vector<std::string> kTableFormatNames = {"table", "csv", "markdown", "latex", "json"};

// Prints `rows` in aligned columns, with control characters escaped. Rows may differ in length.
void PrintAlignedRows(std::vector<Row> rows, std::ostream& out);

// `rows` are a header and then rows of the same length, and `format` must not be kJson. Cells are escaped, so
// that none is interpreted as a spreadsheet formula or as markup.
void PrintRows(std::vector<Row> rows, TableFormat format, std::ostream& out);

// Returns a header with every column of `records`, and a row for each record. Without `full_precision`, a
// floating-point value has four decimals, or three significant digits if it is below 0.01.
std::vector<Row> ConvertToRows(const Records& records, bool full_precision = false);

// CSV and JSON have full precision, and the other formats round as ConvertToRows does.
void PrintRecords(const Records& records, TableFormat format, std::ostream& out);

// Returns the shortest text that parses back to `value`.
std::string FormatFullPrecision(double value);

// Prints a range of Protobuf messages as one JSON array.
template <class Messages>
void PrintJsonArray(const Messages& messages, std::ostream& out) {
  out << "[";
  for (const char* separator = ""; const auto& message : messages)
    out << std::exchange(separator, ",\n") << ToJson(message);
  out << "]\n";
}

}  // namespace discern
