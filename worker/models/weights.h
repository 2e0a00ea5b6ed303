#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/models/network_descriptor.h"

namespace discern {

// The named float32 tensors of a network. All are views of one flat tensor, so that an optimizer can update
// them in one pass.
class Weights {
 public:
  // The initial values depend only on `seed` and `parameters`, including their order, and not on `device`.
  Weights(std::span<const ParameterSpec> parameters, uint64_t seed, at::Device device);

  // Returns an undefined tensor if none is called `name`.
  at::Tensor operator[](const std::string& name) const;
  const std::map<std::string, at::Tensor>& by_name() const { return by_name_; }

  // The flat tensor, ordered by ParameterSpec::Role: kernels, then vectors, then statistics.
  const at::Tensor& values() const { return values_; }
  // The number of elements at the start of values() that belong to kernels.
  int64_t kernel_value_count() const { return kernel_value_count_; }
  // The kernels and vectors, in the order in which values() stores them.
  const std::vector<at::Tensor>& trainable_tensors() const { return trainable_tensors_; }

 private:
  at::Tensor values_;
  int64_t kernel_value_count_ = 0;
  std::map<std::string, at::Tensor> by_name_;
  std::vector<at::Tensor> trainable_tensors_;
};

}  // namespace discern
