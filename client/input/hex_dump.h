// The output of xxd, hexdump and od -x, in which each line starts with an offset.
#pragma once

#include <optional>

#include "client/input/archive.h"

namespace discern {

// Returns the bytes that were dumped, or nullopt if `content` does not start as a hex dump does.
absl::StatusOr<std::optional<Content>> ParseHexDump(const Content& content, ExpansionLimit limit);

}  // namespace discern
