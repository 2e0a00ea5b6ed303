// Each step is one matrix product and one element-wise kernel, both forward and backward. The weights'
// gradient is one matrix product over all steps.

#include <ATen/core/grad_mode.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/mm.h>

#include "worker/kernels/differentiable_layer.h"
#include "worker/kernels/gpu/gemm_convolution.h"
#include "worker/kernels/gpu/layers.h"
#include "worker/kernels/gpu/lstm_kernels.h"

namespace discern::gpu {
namespace {

// ApplyLstm for one batch. Its inputs are x, the kernel and the bias.
class GpuLstm : public DifferentiableLayer {
 public:
  GpuLstm(const at::Tensor& x, const Lstm& lstm, bool training)
      : x_(x),
        lstm_(lstm),
        config_(lstm.config),
        sample_count_(x.size(0)),
        stored_step_count_(training ? config_.steps : 1) {}

  at::Tensor Forward() override {
    const int64_t gate_input_size = config_.input_channels + config_.cells;
    kernel_ = at::constant_pad_nd(lstm_.kernel.to(x_.scalar_type()),
                                  {0, 0, 0, RoundUpToVectorWidth(gate_input_size) - gate_input_size});
    gate_inputs_ = x_.new_zeros({config_.steps + 1, sample_count_, RoundUpToVectorWidth(gate_input_size)});
    SliceInputs(gate_inputs_.slice(0, 0, -1)).copy_(ToStepMajor(x_, config_.input_channels));
    gates_ = x_.new_empty({stored_step_count_, sample_count_, 4 * config_.cells});
    states_ = x_.new_empty({stored_step_count_ + 1, sample_count_, config_.cells}, at::kFloat);
    states_[0].zero_();
    for (int64_t i = 0; i < config_.steps; ++i) {
      at::Tensor gates = gates_[i % stored_step_count_];
      at::mm_out(gates, gate_inputs_[i], kernel_);
      Launch(x_.device(), NarrowCount(sample_count_ * config_.cells),
             LstmCellForward{GetStep(i), states_[(i + 1) % (stored_step_count_ + 1)].data_ptr<float>(),
                             MakeRowView(SliceOutputs(gate_inputs_[i + 1]))});
    }
    return ToSampleMajor(SliceOutputs(gate_inputs_.slice(0, config_.returns_sequence ? 1 : -1)));
  }

  std::vector<at::Tensor> Backward(const at::Tensor& dy, bool needs_input_gradient) override {
    const at::Tensor next_layer_gradient = ToStepMajor(dy, config_.cells);
    const at::Tensor dgate_inputs =
        gate_inputs_.new_empty({config_.steps, sample_count_, gate_inputs_.size(2)});
    const at::Tensor dstates = states_.new_zeros({sample_count_, config_.cells});
    for (int64_t i = config_.steps; i-- > 0;) {
      const bool is_last = i + 1 == config_.steps;
      Launch(x_.device(), NarrowCount(sample_count_ * config_.cells),
             LstmCellBackward{GetStep(i),
                              config_.returns_sequence || is_last
                                  ? MakeRowView(next_layer_gradient[i - config_.steps])
                                  : TensorView(),
                              is_last ? TensorView() : MakeRowView(SliceOutputs(dgate_inputs[i + 1])),
                              dstates.data_ptr<float>()});
      at::Tensor out = dgate_inputs[i];
      at::mm_out(out, gates_[i], kernel_.t());
    }
    const at::Tensor dgates = gates_.view({1, -1, gates_.size(2)});
    const at::Tensor dkernel =
        MultiplyToFloat(gate_inputs_.slice(0, 0, -1).view({1, -1, gate_inputs_.size(2)}).mT(), dgates);
    return {needs_input_gradient ? ToSampleMajor(SliceInputs(dgate_inputs)) : at::Tensor(),
            dkernel[0].slice(0, 0, lstm_.kernel.size(0)), dgates[0].sum(0, /*keepdim=*/false, at::kFloat)};
  }

 private:
  // Views `rows`, which is [samples, values] with any stride between samples.
  static TensorView MakeRowView(const at::Tensor& rows) {
    return {rows.data_ptr(), rows.scalar_type() == at::kBFloat16, NarrowCount(rows.stride(0)),
            static_cast<int>(rows.size(1))};
  }

  // SliceInputs and SliceOutputs return the two parts of a tensor that has the layout of `gate_inputs_`.
  at::Tensor SliceInputs(const at::Tensor& gate_inputs) const {
    return gate_inputs.narrow(-1, 0, config_.input_channels);
  }
  at::Tensor SliceOutputs(const at::Tensor& gate_inputs) const {
    return gate_inputs.narrow(-1, config_.input_channels, config_.cells);
  }

  // Converts [samples, steps * width] to [steps in processing order, samples, width].
  at::Tensor ToStepMajor(const at::Tensor& values, int64_t width) const {
    const at::Tensor steps = values.view({sample_count_, -1, width});
    return (config_.is_reversed ? steps.flip(1) : steps).transpose(0, 1);
  }
  // The inverse of ToStepMajor. Returns a contiguous copy.
  at::Tensor ToSampleMajor(const at::Tensor& steps) const {
    return (config_.is_reversed ? steps.flip(0) : steps)
        .transpose(0, 1)
        .clone(at::MemoryFormat::Contiguous)
        .flatten(1);
  }

  LstmStep GetStep(int64_t i) const {
    return {Divisor(config_.cells), config_.activation, lstm_.bias.const_data_ptr<float>(),
            MakeTensorView(gates_[i % stored_step_count_], 4 * config_.cells, config_.cells).view,
            states_[i % (stored_step_count_ + 1)].const_data_ptr<float>()};
  }

  const at::Tensor x_;
  const Lstm lstm_;
  const LstmConfig config_;
  const int64_t sample_count_;
  // The number of steps whose gates and states are stored: all for training, and one for inference.
  const int64_t stored_step_count_;
  at::Tensor kernel_;
  // [steps + 1, samples, width]. A row has the step's input, the previous step's output, and zeros up to a
  // multiple of the vector width.
  at::Tensor gate_inputs_;
  at::Tensor gates_;
  at::Tensor states_;
};

}  // namespace

at::Tensor ApplyLstm(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& options) {
  const at::Tensor input = x.contiguous();
  auto layer = std::make_unique<GpuLstm>(input, lstm, options.training);
  if (options.training) return ApplyWithAutograd(std::move(layer), {input, lstm.kernel, lstm.bias});
  const at::NoGradGuard no_grad;
  return layer->Forward();
}

}  // namespace discern::gpu
