#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace discern {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Returns the bytes that precede a C-order array in NumPy's .npy format, version 1.0. `dtype` is a type code
// such as "<f4".
std::string FormatNpyHeader(std::string_view dtype, std::span<const uint64_t> shape);

}  // namespace discern
