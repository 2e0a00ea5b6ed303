// The per-channel arithmetic of batch norm, which runs between passes over a batch on any device. Throughout
// the kernels, z is the norm's input and g is the gradient of its output.
#pragma once

#include <cmath>

#include "common/ciphers/word.h"

namespace discern {

inline constexpr double kNormEpsilon = 1e-5;

// Two sums over one channel's values in a batch.
struct Moments {
  double first;
  double second;

  // Given that these are the sums of (v - pivot) and (v - pivot)^2 over `count` values v, returns the sums of
  // v and v^2.
  DISCERN_INLINE Moments AddPivot(double pivot, double count) const {
    const double added = count * pivot;
    return {first + added, second + pivot * (2 * first + added)};
  }
};

// Pointers to one block's batch norm arrays, each with one value per channel. The methods process channel i.
struct NormChannels {
  // A block without batch norm has its bias as `shift`, and null for the other three weights.
  const float* scale = nullptr;
  const float* shift = nullptr;
  float* running_mean = nullptr;
  float* running_variance = nullptr;
  double* mean;
  double* inverse_stddev;
  // The norm's output is z * folded_scale + folded_shift.
  float* folded_scale;
  float* folded_shift;
  // The part of z's gradient that flows through the batch's mean and variance is z * slope + offset.
  float* slope;
  float* offset;
  // The number of values per channel in the batch.
  double count;

  // Each method loads all its inputs before its first store. The arrays might alias, so a GPU would otherwise
  // wait for memory once per load.

  // For inference: folds the running statistics into `folded_scale` and `folded_shift`.
  DISCERN_INLINE void FoldRunningStatistics(int64_t i) const {
    FoldStatistics(i, running_mean[i], running_variance[i]);
  }

  // For training: folds the batch's statistics, given the `sums` of z and z^2, and updates the running
  // statistics.
  DISCERN_INLINE void FoldBatchStatistics(int64_t i, Moments sums, double momentum) const {
    const float old_mean = running_mean[i];
    const float old_variance = running_variance[i];
    const double average = sums.first / count;
    const double raw_variance = sums.second / count - average * average;
    const double variance = raw_variance < 0 ? 0 : raw_variance;
    const double unbiased_variance = variance * count / (count > 1 ? count - 1 : 1);
    FoldStatistics(i, average, variance);
    running_mean[i] = old_mean + static_cast<float>(momentum * (average - old_mean));
    running_variance[i] = old_variance + static_cast<float>(momentum * (unbiased_variance - old_variance));
  }

  // Given the `sums` of g and g z, sets `slope` and `offset`, and returns the gradient of `scale`.
  DISCERN_INLINE float Backward(int64_t i, Moments sums) const {
    const double average = mean[i];
    const double inverse = inverse_stddev[i];
    const float factor = folded_scale[i];
    const double scale_gradient = (sums.second - average * sums.first) * inverse;
    const auto new_slope = static_cast<float>(-factor * scale_gradient * inverse / count);
    slope[i] = new_slope;
    offset[i] = static_cast<float>(-factor * sums.first / count - new_slope * average);
    return static_cast<float>(scale_gradient);
  }

  // Sets `mean`, `inverse_stddev`, `folded_scale` and `folded_shift`.
  DISCERN_INLINE void FoldStatistics(int64_t i, double average, double variance) const {
    const float channel_scale = scale[i];
    const float channel_shift = shift[i];
    // An infinite variance gives NaN, since a factor of 0 would hide that training has diverged.
    const double inverse = variance == HUGE_VAL ? NAN : 1 / sqrt(variance + kNormEpsilon);
    const auto factor = static_cast<float>(channel_scale * inverse);
    mean[i] = average;
    inverse_stddev[i] = inverse;
    folded_scale[i] = factor;
    folded_shift[i] = static_cast<float>(channel_shift - average * factor);
  }
};

}  // namespace discern
