#pragma once

#include <cstdint>
#include <vector>

#include "common/models/layer_configs.h"

namespace discern::cpu {

// The terms of a convolution: which input position each output position reads at each kernel index. Terms
// that read padding are omitted, so the matrix products multiply no zeros and need not handle padding.
struct ConvolutionShape {
  // `count` consecutive terms. In the first, position `output` reads position `input` at `kernel_index`.
  struct Run {
    int64_t output;
    int64_t input;
    int64_t kernel_index;
    int64_t count;
  };

  explicit ConvolutionShape(const ConvBlockConfig& config);
  // Returns the convolution that computes the input's gradient from the output's. Its kernel indices are
  // reversed, and its `runs_by_kernel_index` is empty.
  ConvolutionShape MakeReversed() const;

  int64_t input_columns() const { return input_positions * input_channels; }
  int64_t output_columns() const { return output_positions * output_channels; }
  int64_t weight_count() const { return kernel_size * input_channels * output_channels; }

  // Whether the kernel's gradient is too large to stay in a core's cache.
  bool is_large() const { return weight_count() >= 1 << 16; }

  int64_t input_positions;
  int64_t output_positions;
  int64_t input_channels;
  int64_t output_channels;
  int64_t kernel_size;
  int64_t stride;
  // The total `count` of either list of runs.
  int64_t term_count = 0;
  // Sorted by output position. Within a run, `input` and `kernel_index` increase by 1 per term.
  std::vector<Run> runs_by_output;
  // Sorted by kernel index. Within a run, `output` increases by 1 per term, and `input` by `stride`.
  std::vector<Run> runs_by_kernel_index;

 private:
  ConvolutionShape() = default;
};

}  // namespace discern::cpu
