#include "worker/models/weights.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_qr.h>

#include <numeric>

#include "common/ciphers/random.h"

namespace discern {
namespace {

// Sets `values` to uniform numbers from -`bound` to `bound`. Element i uses index `first_index` + i of the
// random stream for weights.
void FillUniform(const at::Tensor& values, double bound, uint64_t seed, int64_t first_index) {
  auto* out = values.data_ptr<float>();
  for (int64_t batch_begin = 0; batch_begin < values.numel(); batch_begin += kLanes) {
    WordBatch indices;
    std::iota(indices.begin(), indices.end(), first_index + batch_begin);
    WordBatch random_words;
    GenerateRandomWords(seed, RngStream::kWeights, indices, 32, {&random_words, 1});
    for (int64_t i = batch_begin; i < std::min(batch_begin + kLanes, values.numel()); ++i) {
      out[i] = static_cast<float>((static_cast<double>(random_words[i - batch_begin]) * 0x1p-31 - 1) * bound);
    }
  }
}

// Replaces `matrix`, whose elements are uniform from -1 to 1, with a uniformly random orthogonal matrix: the
// Q factor of a Gaussian matrix, with its signs corrected (Mezzadri, 2007).
void Orthogonalize(const at::Tensor& matrix) {
  const at::Tensor tall = matrix.size(0) >= matrix.size(1) ? matrix : matrix.t();
  const auto [q, r] = at::linalg_qr(tall.clamp(-1 + 1e-7, 1 - 1e-7).erfinv());
  tall.copy_(q.mul(r.diagonal().sign()));
}

void InitializeParameter(const ParameterSpec& parameter, const at::Tensor& values, uint64_t seed,
                         int64_t first_index) {
  switch (parameter.initializer) {
    case ParameterSpec::Initializer::kConstant:
      values.fill_(parameter.value);
      return;
    case ParameterSpec::Initializer::kUniform:
      return FillUniform(values, parameter.value, seed, first_index);
    case ParameterSpec::Initializer::kOrthogonal:
      FillUniform(values, 1, seed, first_index);
      return Orthogonalize(values.view({-1, parameter.sizes.back()}));
    case ParameterSpec::Initializer::kForgetGates:
      // The forget gates are the second of an LSTM's four groups of gates.
      values.zero_().chunk(4)[1].fill_(parameter.value);
  }
}

}  // namespace

Weights::Weights(std::span<const ParameterSpec> parameters, uint64_t seed, at::Device device) {
  // For each role, the offset in `values_` of its next tensor. The last element is the total size.
  std::array<int64_t, 4> next_offsets = {};
  for (const ParameterSpec& parameter : parameters)
    next_offsets[static_cast<int>(parameter.role) + 1] += parameter.element_count();
  std::partial_sum(next_offsets.begin(), next_offsets.end(), next_offsets.begin());
  kernel_value_count_ = next_offsets[1];
  values_ = at::empty({next_offsets[3]}, at::TensorOptions(device).dtype(at::kFloat));

  int64_t next_random_index = 0;
  for (const ParameterSpec& parameter : parameters) {
    const at::Tensor initial_values = at::empty(parameter.sizes, at::kFloat);
    InitializeParameter(parameter, initial_values, seed,
                        std::exchange(next_random_index, next_random_index + parameter.element_count()));
    int64_t& offset = next_offsets[static_cast<int>(parameter.role)];
    // variable_data() gives the view its own version counter, so that autograd does not treat an in-place
    // update of another view as a change to this one.
    const at::Tensor view = values_.narrow(0, offset, parameter.element_count())
                                .view(parameter.sizes)
                                .copy_(initial_values)
                                .variable_data();
    offset += parameter.element_count();
    if (parameter.role != ParameterSpec::Role::kStatistic)
      trainable_tensors_.push_back(view.requires_grad_());
    by_name_[parameter.name] = view;
  }
  std::ranges::sort(trainable_tensors_, {}, &at::Tensor::storage_offset);
}

at::Tensor Weights::operator[](const std::string& name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : at::Tensor();
}

}  // namespace discern
