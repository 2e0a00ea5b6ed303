// The first step of reading a file: from its bytes to its values.
#pragma once

#include <filesystem>

#include "client/input/typed_array.h"

namespace discern {

// Opens a file or pipe in any supported container. `is_labelled` reads rows with classes, and not a stream.
absl::StatusOr<Values> OpenValues(const std::filesystem::path& path, const v1::DataFile& options,
                                  bool is_labelled);

// Opens a .npy file, or the only array or the array "x" of a .npz file.
absl::StatusOr<TypedArray> OpenNumPyArray(const std::filesystem::path& path);

}  // namespace discern
