// NumPy's .npy and .npz files. Nothing is ever unpickled.
#pragma once

#include <string_view>

#include "client/input/archive.h"
#include "client/input/typed_array.h"

namespace discern {

// Parses a .npy file of integers, bools or floats.
absl::StatusOr<TypedArray> ParseNpy(const Content& content);

// Reads the array `name` of a .npz file. With no name, reads its only array, or else "x".
absl::StatusOr<TypedArray> ReadNpzArray(const Content& content, std::string_view name, ExpansionLimit limit);

// Reads the samples "x" and the classes `class_name`, by default "y". Two arrays may have any names, and the
// smaller is then the classes.
absl::StatusOr<Values> ReadLabelledNpz(const Content& content, std::string_view class_name,
                                       ExpansionLimit limit);

}  // namespace discern
