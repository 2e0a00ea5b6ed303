#pragma once

#include "client/input/text_values.h"

namespace discern {

// Infers the separator, the header and the columns to read from the start of `text`. A `separator` other than
// 0 is used as it is.
absl::StatusOr<TextLayout> InferLayout(std::string_view text, const v1::DataFile& options, bool is_labelled,
                                       char separator = 0);

}  // namespace discern
