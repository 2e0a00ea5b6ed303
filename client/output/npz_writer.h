#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace discern {

// An array whose rows are generated on demand.
struct LazyArray {
  std::string name;
  // The element type is float64 if this is set, and otherwise uint8.
  bool is_float64;
  // The first dimension is the row count.
  std::vector<uint64_t> shape;
  // Writes the rows in [begin, end) to `out`.
  std::function<void(uint64_t begin, uint64_t end, uint8_t* out)> fill_rows;
};

// Writes `arrays` in the format of numpy.savez, with memory use independent of their row counts. The file is
// replaced atomically.
absl::Status WriteNpz(const std::filesystem::path& path, const std::vector<LazyArray>& arrays);

}  // namespace discern
