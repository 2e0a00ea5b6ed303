#include "worker/models/tensor_file.h"

#include <ATen/ops/empty.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace discern {

std::string WriteTensors(const NamedTensors& tensors, Safetensors file) {
  std::vector<at::Tensor> host_tensors;
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor& values = host_tensors.emplace_back(tensor.detach().cpu());
    file.tensors[name] = {values.sizes().vec(),
                          {static_cast<const char*>(values.const_data_ptr()), values.nbytes()}};
  }
  return file.Serialize();
}

absl::Status ReadTensors(const Safetensors& file, const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    const auto found = file.tensors.find(name);
    if (found == file.tensors.end()) return absl::DataLossError("the saved weights have no tensor " + name);
    if (found->second.shape != tensor.sizes().vec()) {
      return absl::DataLossError(
          absl::StrCat("the saved tensor ", name, " has shape [", absl::StrJoin(found->second.shape, ", "),
                       "], and the network requires [", absl::StrJoin(tensor.sizes(), ", "), "]"));
    }
  }
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor values = at::empty(tensor.sizes(), at::kFloat);
    file.tensors.at(name).bytes.copy(static_cast<char*>(values.data_ptr()), values.nbytes());
    tensor.detach().copy_(values);
  }
  return absl::OkStatus();
}

}  // namespace discern
