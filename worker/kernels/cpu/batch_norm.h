// The per-channel state of batch norm between a CPU's passes over a batch.
#pragma once

#include <vector>

#include "worker/kernels/cpu/tile_passes.h"
#include "worker/kernels/layers.h"

namespace discern::cpu {

// Two sums per channel. Each tile is summed in float, and the tiles' sums are accumulated in double.
class ChannelSums {
 public:
  explicit ChannelSums(int64_t channel_count = 0)
      : channel_count_(channel_count), tile_(2 * channel_count), total_(2 * channel_count) {}

  // Calls add_tile(MomentSums), which adds one tile's terms to zeroed floats, and then accumulates those.
  template <class Function>
  void AddTile(const Function& add_tile) {
    add_tile(MomentSums{tile_.data(), tile_.data() + channel_count_});
    for (size_t i = 0; i < tile_.size(); ++i) total_[i] += std::exchange(tile_[i], 0);
  }

  // Applies Moments::AddPivot to each channel. `pivot` has one value per channel.
  void AddPivot(const float* pivot, int64_t count);

  // Adds the threads' sums in a fixed order. `partial_sums` must not be empty.
  static ChannelSums Sum(const std::vector<ChannelSums>& partial_sums);

  Moments operator[](int64_t channel) const { return {total_[channel], total_[channel_count_ + channel]}; }

 private:
  int64_t channel_count_;
  std::vector<float> tile_;
  std::vector<double> total_;
};

// One block's batch norm or bias, folded into one multiply-add per value. The block's tensors must outlive
// it.
class BatchNorm {
 public:
  BatchNorm() = default;
  BatchNorm(BatchNorm&&) = default;
  BatchNorm& operator=(BatchNorm&&) = default;

  static BatchNorm FromRunningStatistics(const ConvBlock& block);
  // `moments` has the sums of z and z^2 over `count` values per channel. Updates the block's running
  // statistics.
  static BatchNorm FromBatch(const ConvBlock& block, const ChannelSums& moments, int64_t count,
                             double momentum);

  Affine affine() const { return {channels_.folded_scale, channels_.folded_shift}; }

  // `moments` has the sums of g and g z, where g is the gradient of the norm's output. Writes
  // `shift_gradient` and, if the block has batch norm, `scale_gradient`. Returns the correction: the part of
  // z's gradient that flows through the batch's mean and variance. It is affine in z, and points into this
  // object.
  Affine Backward(const ChannelSums& moments, float* scale_gradient, float* shift_gradient);

 private:
  BatchNorm(const ConvBlock& block, int64_t count);

  int64_t channel_count_ = 0;
  std::vector<double> workspace_;
  NormChannels channels_ = {};
};

}  // namespace discern::cpu
