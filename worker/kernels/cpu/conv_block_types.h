// The forward and backward functions of each ConvBlockType.
#pragma once

#include <memory>
#include <vector>

#include "worker/kernels/cpu/conv_block_batch.h"

namespace discern::cpu {

// ConvBlockType::kNormThenActivation: z = convolution(x), and the output is activation(norm(z)), pooled.
template <class T>
class NormThenActivationBatch final : public ConvBlockBatch<T> {
 public:
  NormThenActivationBatch(const ConvBlock& block, Dropout block_dropout)
      : ConvBlockBatch<T>(block, block_dropout, block.config.activation) {
    TORCH_CHECK(!block.config.adds_input, "adds_input requires ConvBlockType::kReluThenNorm");
  }

  void ComputeZ(const Convolution<T>& convolution, T* out, Prefetcher& prefetcher) const override {
    this->convolutions.convolve(convolution, nullptr, out, prefetcher);
  }

  void ComputeZWithMoments(const Convolution<T>& convolution, T* out, const float* pivot, MomentSums sums,
                           Prefetcher& prefetcher) const override {
    this->convolutions.convolve_with_moments(convolution, out, pivot, sums, prefetcher);
  }

  void Infer(const Convolution<T>& convolution, const T* skip, T* out, int64_t buffer_size) const override {
    if (is_relu_without_dropout() && !this->config.has_pooling())
      return this->convolutions.convolve_relu(convolution, this->norm.affine(), skip, out);
    ConvBlockBatch<T>::Infer(convolution, skip, out, buffer_size);
  }

  std::optional<Affine> GetReluGate() const override {
    if (!is_relu_without_dropout()) return std::nullopt;
    return this->norm.affine();
  }

  void ComputeConvolutionGradient(RowRange rows, const T* /*x*/, Affine correction, T* /*dx*/, T* dconvolved,
                                  ChannelSums& /*dbias*/) const override {
    const TileSize size = this->GetTileSize(rows);
    const T* dy = this->GetUndroppedGradient(rows);
    if (!this->config.has_pooling()) {
      return this->passes.backpropagate_norm_activation(size, dy, this->z[rows], this->norm_activation(),
                                                        &correction, dconvolved);
    }
    // The correction applies to every z, not only to the selected ones, so `unpool` adds it.
    T* dpooled = GetThreadBuffer<T>(BufferId::kPooled, rows.count * this->output_columns());
    this->passes.backpropagate_norm_activation(size, dy, this->pooled[rows], this->norm_activation(), nullptr,
                                               dpooled);
    this->passes.unpool(this->config, rows.count, this->z[rows], this->pooled[rows], dpooled, correction,
                        dconvolved);
  }

 private:
  bool is_relu_without_dropout() const {
    return this->config.activation == Activation::kRelu && this->dropout.rate == 0;
  }
};

// ConvBlockType::kReluThenNorm: z = relu(convolution(x) + bias), plus x if `adds_input`, and the output is
// norm(z).
template <class T>
class ReluThenNormBatch final : public ConvBlockBatch<T> {
 public:
  ReluThenNormBatch(const ConvBlock& block, Dropout block_dropout)
      : ConvBlockBatch<T>(block, block_dropout, Activation::kLinear),
        bias_(block.bias.const_data_ptr<float>()),
        zeros_(block.config.output_channels, 0),
        ones_(block.config.output_channels, 1) {
    TORCH_CHECK(
        block.config.has_batch_norm && !block.config.has_pooling() && !block.config.ends_residual_block,
        "ConvBlockType::kReluThenNorm requires has_batch_norm, no pooling and no ends_residual_block");
    TORCH_CHECK(!block.config.adds_input || this->output_columns() == this->shape.input_columns(),
                "adds_input requires an output of the input's size");
  }

  void ComputeZ(const Convolution<T>& convolution, T* out, Prefetcher& /*prefetcher*/) const override {
    this->convolutions.convolve_relu(convolution, {ones_.data(), bias_}, GetSkip(convolution.x), out);
  }

  void ComputeZWithMoments(const Convolution<T>& convolution, T* out, const float* pivot, MomentSums sums,
                           Prefetcher& prefetcher) const override {
    this->convolutions.convolve_relu_with_moments(convolution, bias_, GetSkip(convolution.x), out, pivot,
                                                  sums, prefetcher);
  }

  // No activation follows the norm, so the gate is the constant 0 * z + 1.
  std::optional<Affine> GetReluGate() const override {
    if (this->dropout.rate != 0) return std::nullopt;
    return Affine{zeros_.data(), ones_.data()};
  }

  void ComputeConvolutionGradient(RowRange rows, const T* x, Affine correction, T* dx, T* dconvolved,
                                  ChannelSums& dbias) const override {
    dbias.AddTile([&](MomentSums sums) {
      this->passes.backpropagate_relu_norm(this->GetTileSize(rows), this->GetUndroppedGradient(rows),
                                           this->z[rows], GetSkip(x), this->norm.affine(), correction,
                                           this->config.adds_input ? dx : nullptr, dconvolved, sums.first);
    });
  }

 private:
  const T* GetSkip(const T* x) const { return this->config.adds_input ? x : nullptr; }

  const float* const bias_;
  // One for each output channel.
  const std::vector<float> zeros_;
  const std::vector<float> ones_;
};

// Returns the implementation of `block`'s type. Throws if its config has a setting that the type does not
// support.
template <class T>
std::unique_ptr<ConvBlockBatch<T>> MakeConvBlockBatch(const ConvBlock& block, Dropout dropout) {
  if (block.config.type == ConvBlockType::kReluThenNorm)
    return std::make_unique<ReluThenNormBatch<T>>(block, dropout);
  return std::make_unique<NormThenActivationBatch<T>>(block, dropout);
}

}  // namespace discern::cpu
