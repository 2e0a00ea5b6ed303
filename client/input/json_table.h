// JSON and JSON Lines, as a table for the reader of delimited text.
#pragma once

#include <optional>

#include "client/input/content.h"

namespace discern {

struct JsonTable {
  // Tab-separated, with a line for each record, and a header line if the records are objects.
  Content content;
  bool has_header;
  // Whether the table is the array that `key` named.
  bool is_selected_by_key;
};

// The records are the lines of JSON Lines, or else the elements of one outermost array: the one named `key`,
// or the only long one. Returns nullopt if `content` does not start as JSON does.
absl::StatusOr<std::optional<JsonTable>> ConvertJsonToTable(const Content& content, std::string_view key);

}  // namespace discern
