#include "worker/kernels/cpu/convolution_shape.h"

#include <ranges>

namespace discern::cpu {

namespace {

// The increments from one term of a run to the next.
struct TermStride {
  int64_t output;
  int64_t input;
  int64_t kernel_index;
};

// Extends the last of `runs` if `term` continues it, and otherwise appends a new run. Skips a term that reads
// padding.
void AddTerm(const ConvolutionShape::Run& term, TermStride term_stride,
             std::vector<ConvolutionShape::Run>& runs) {
  if (term.input < 0) return;
  if (ConvolutionShape::Run* last = runs.empty() ? nullptr : &runs.back();
      last != nullptr && term.output == last->output + last->count * term_stride.output &&
      term.input == last->input + last->count * term_stride.input &&
      term.kernel_index == last->kernel_index + last->count * term_stride.kernel_index) {
    ++last->count;
  } else {
    runs.push_back(term);
  }
}

}  // namespace

ConvolutionShape::ConvolutionShape(const ConvBlockConfig& config)
    : input_positions(config.positions),
      output_positions(config.convolved_positions()),
      input_channels(config.input_channels),
      output_channels(config.output_channels),
      kernel_size(config.kernel_size),
      stride(config.stride) {
  const int64_t left_padding = config.left_padding();
  // Returns a negative position for padding.
  const auto get_input_position = [&](int64_t output, int64_t kernel_index) -> int64_t {
    const int64_t input = output * stride + kernel_index * config.dilation - left_padding;
    if (config.padding == Padding::kCircular) return (input + input_positions) % input_positions;
    return input < input_positions ? input : -1;
  };
  runs_by_output.reserve(output_positions);
  for (int64_t output = 0; output < output_positions; ++output) {
    for (int64_t kernel_index = 0; kernel_index < kernel_size; ++kernel_index)
      AddTerm({output, get_input_position(output, kernel_index), kernel_index, 1}, {0, 1, 1}, runs_by_output);
  }
  for (const Run& run : runs_by_output) term_count += run.count;
  runs_by_kernel_index.reserve(kernel_size);
  for (int64_t kernel_index = 0; kernel_index < kernel_size; ++kernel_index) {
    for (int64_t output = 0; output < output_positions; ++output)
      AddTerm({output, get_input_position(output, kernel_index), kernel_index, 1}, {1, stride, 0},
              runs_by_kernel_index);
  }
}

ConvolutionShape ConvolutionShape::MakeReversed() const {
  ConvolutionShape reversed;
  reversed.input_positions = output_positions;
  reversed.output_positions = input_positions;
  reversed.input_channels = output_channels;
  reversed.output_channels = input_channels;
  reversed.kernel_size = kernel_size;
  reversed.stride = stride;
  reversed.term_count = term_count;
  reversed.runs_by_output.reserve(input_positions);
  for (int64_t input = 0; input < input_positions; ++input) {
    for (const Run& run : std::views::reverse(runs_by_kernel_index)) {
      const int64_t distance = input - run.input;
      if (distance < 0 || distance >= run.count * stride || (stride > 1 && distance % stride != 0)) continue;
      AddTerm({input, run.output + (stride > 1 ? distance / stride : distance),
               kernel_size - 1 - run.kernel_index, 1},
              {0, 1, 1}, reversed.runs_by_output);
    }
  }
  return reversed;
}

}  // namespace discern::cpu
