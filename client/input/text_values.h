// Reads the values of delimited text whose layout is known.
#pragma once

#include <optional>
#include <vector>

#include "client/input/content.h"
#include "client/input/notation.h"

namespace discern {

struct TextLayout {
  // CellScanner's parameter of this name.
  char separator = ' ';
  // The line number, from 1, at which the data starts.
  uint64_t first_line = 1;
  Notation notation;
  // For each column, whether it is read. If empty, lines have any number of cells, and all are read.
  std::vector<bool> is_selected;
  // The number of cells that are read in each line, or 0 if that varies.
  size_t cells_per_row = 0;
  bool has_column_names = false;
  // Whether the first column is not read, and holds a count or a time.
  bool has_index = false;
  // Set for a labelled set.
  std::optional<size_t> class_column;
  // The number of values that dieharder's header declares, or 0.
  uint64_t declared_count = 0;
  // Whether errors call the lines records, and count from `first_line`.
  bool has_records = false;
  // Becomes the start of Values::note.
  std::string note;
};

// Each pass over the returned values parses `content` again, and reports a bad cell with its line.
Values MakeTextValues(const Content& content, TextLayout layout);

}  // namespace discern
