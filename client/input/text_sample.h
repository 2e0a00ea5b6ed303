// The first lines of delimited text, as rows and as columns.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace discern {

inline constexpr size_t kMaxTitleLines = 20;

struct TextSample {
  struct Line {
    uint64_t number;
    // Without the empty cells at its end. There is at least one.
    std::vector<std::string_view> cells;
  };

  struct Column {
    size_t CountDistinctCells() const { return std::set(cells.begin(), cells.end()).size(); }

    // Empty if there is no header.
    std::string name;
    std::vector<std::string_view> cells;
    bool is_numeric = false;
  };

  // Splits the start of `text` with a CellScanner. The cells point into `text`.
  TextSample(std::string_view text, char separator);

  // The lines that are past any title.
  std::span<const Line> GetBody() const {
    return std::span(lines).subspan(std::min(lines.size() / 2, kMaxTitleLines + 1));
  }

  // The index of the column that has this name, or this number from 1.
  absl::StatusOr<size_t> FindColumn(const std::string& name_or_number) const;
  // The column's quoted name, or else its number.
  std::string FormatColumn(size_t index) const;

  std::vector<Line> lines;
  // Made from the lines of GetBody() that have the most common number of cells.
  std::vector<Column> columns;
  bool has_header = false;
};

}  // namespace discern
