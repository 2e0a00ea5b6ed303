// Hugging Face's safetensors format, for float32 tensors.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace discern {

// The content of one file. It does not own the tensors' bytes.
struct Safetensors {
  struct Tensor {
    std::vector<int64_t> shape;
    // The elements in row-major order, as little-endian float32.
    std::string_view bytes;
  };

  // The result's tensors point into `content`. Returns DATA_LOSS if `content` is malformed.
  static absl::StatusOr<Safetensors> Parse(std::string_view content);
  std::string Serialize() const;

  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

}  // namespace discern
