// Reads a user's file into the content of an upload, in three steps: the container (container.h), the values
// that it spells (notation.h, typed_array.h), and their expected distribution (infer_distribution.h). Only
// the files named infer_* choose a reading from the data. Memory use does not grow with the file.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "common/base/large_file.h"
#include "discern/v1/data.pb.h"

namespace discern {

struct PreparedUpload {
  v1::Upload description;
  std::shared_ptr<const MappedFile> content;
};

// `path` is `options.path()` resolved against the spec's directory. An error names the file. It is
// FAILED_PRECONDITION if the file has several plausible readings, and otherwise INVALID_ARGUMENT.
absl::StatusOr<PreparedUpload> ReadDataFile(const std::filesystem::path& path, const v1::DataFile& options,
                                            v1::Upload::Use use);

// Prefixes a reader's error with `path`, and makes it INVALID_ARGUMENT unless it is an AmbiguityError.
absl::Status AddFileName(const absl::Status& status, const std::filesystem::path& path);

}  // namespace discern
