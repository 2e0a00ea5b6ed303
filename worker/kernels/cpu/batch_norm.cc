#include "worker/kernels/cpu/batch_norm.h"

#include <algorithm>

namespace discern::cpu {

void ChannelSums::AddPivot(const float* pivot, int64_t count) {
  for (int64_t i = 0; i < channel_count_; ++i) {
    const Moments sums = (*this)[i].AddPivot(pivot[i], static_cast<double>(count));
    total_[i] = sums.first;
    total_[channel_count_ + i] = sums.second;
  }
}

ChannelSums ChannelSums::Sum(const std::vector<ChannelSums>& partial_sums) {
  ChannelSums sums(partial_sums[0].channel_count_);
  for (const ChannelSums& partial_sum : partial_sums)
    std::ranges::transform(sums.total_, partial_sum.total_, sums.total_.begin(), std::plus());
  return sums;
}

BatchNorm::BatchNorm(const ConvBlock& block, int64_t count)
    : channel_count_(block.config.output_channels),
      workspace_(kNormWorkspaceSize * channel_count_),
      channels_(MakeNormChannels(block, count, workspace_.data())) {
  if (block.config.has_batch_norm) return;
  std::fill_n(channels_.folded_scale, channel_count_, 1);
  std::copy_n(channels_.shift, channel_count_, channels_.folded_shift);
}

BatchNorm BatchNorm::FromRunningStatistics(const ConvBlock& block) {
  BatchNorm norm(block, 0);
  for (int64_t i = 0; block.config.has_batch_norm && i < norm.channel_count_; ++i)
    norm.channels_.FoldRunningStatistics(i);
  return norm;
}

BatchNorm BatchNorm::FromBatch(const ConvBlock& block, const ChannelSums& moments, int64_t count,
                               double momentum) {
  BatchNorm norm(block, count);
  for (int64_t i = 0; block.config.has_batch_norm && i < norm.channel_count_; ++i)
    norm.channels_.FoldBatchStatistics(i, moments[i], momentum);
  return norm;
}

Affine BatchNorm::Backward(const ChannelSums& moments, float* scale_gradient, float* shift_gradient) {
  for (int64_t i = 0; i < channel_count_; ++i) {
    shift_gradient[i] = static_cast<float>(moments[i].first);
    if (channels_.scale != nullptr) scale_gradient[i] = channels_.Backward(i, moments[i]);
  }
  return {channels_.slope, channels_.offset};
}

}  // namespace discern::cpu
