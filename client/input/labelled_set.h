#pragma once

#include "client/input/upload_writer.h"
#include "client/input/values.h"

namespace discern {

// Writes each row as the bits of its sample and a byte with its class. Sets the sizes and the note of
// `upload`.
absl::Status WriteLabelledSet(Values values, const v1::DataFile& options, UploadWriter& writer,
                              v1::Upload& upload);

}  // namespace discern
