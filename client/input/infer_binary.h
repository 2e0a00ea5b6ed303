#pragma once

#include "client/input/content.h"
#include "client/input/values.h"

namespace discern {

// Whether the start of `bytes` is text, in UTF-8 or an 8-bit encoding.
bool IsText(std::string_view bytes);

// Reads raw bytes as the type that `options` state or that padding shows, or else as packed bits.
absl::StatusOr<Values> ReadBinary(const Content& content, const v1::DataFile& options);

}  // namespace discern
