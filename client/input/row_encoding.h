#pragma once

#include "client/input/symbol_encoding.h"

namespace discern {

struct RowStructure {
  bool has_replacement;
  bool is_sorted;
};

// Maps rows of `items` with this structure to independent uniform symbols. A row that has fewer than 2^64
// possible outcomes becomes one symbol, its rank. Any other becomes a symbol for each item that was drawn.
absl::StatusOr<Symbols> EncodeRows(Symbols items, RowStructure structure);

}  // namespace discern
