#include "common/base/npy.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace discern {

std::string FormatNpyHeader(std::string_view dtype, std::span<const uint64_t> shape) {
  std::string dictionary = absl::StrCat("{'descr': '", dtype, "', 'fortran_order': False, 'shape': (",
                                        absl::StrJoin(shape, ", "), ",)}");
  // The magic string, two version bytes, and the dictionary's length as a little-endian uint16.
  constexpr size_t kPreambleBytes = 10;
  // Spaces and a final newline pad the header, so that the array starts at a multiple of this offset.
  constexpr size_t kAlignment = 64;
  dictionary.append(kAlignment - 1 - (kPreambleBytes + dictionary.size()) % kAlignment, ' ').append("\n");
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(dictionary.size() % 256) +
         static_cast<char>(dictionary.size() / 256) + dictionary;
}

}  // namespace discern
