#pragma once

#include <span>

#include "client/input/notation.h"

namespace discern {

using CellSpan = std::span<const std::string_view>;

// Whether the cell is a number or a string of digits, in any base up to 16.
bool IsNumericCell(std::string_view cell);
// Whether more than half of `cells` are decimal numbers, or nine tenths satisfy IsNumericCell.
bool IsNumericColumn(CellSpan cells);

// Infers the notation from a sample of the data's cells, which is not empty.
absl::StatusOr<Notation> InferNotation(CellSpan sample, const v1::DataFile& options);

}  // namespace discern
