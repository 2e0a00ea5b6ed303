// Compares the CPU's and the GPU's LSTM with LibTorch's own and with the reference implementation.

#include <ATen/Context.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/randn.h>
#include <torch/csrc/autograd/autograd.h>

#include "tests/support.h"
#include "tests/worker/kernels/layer_test_support.h"
#include "worker/kernels/cpu/layers.h"
#include "worker/kernels/gpu/layers.h"
#include "worker/kernels/reference/layers.h"

namespace discern {
namespace {

// Runs gpu::ApplyLstm on the test device. The arguments and the result are on the CPU.
at::Tensor ApplyGpuLstm(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& options) {
  return gpu::ApplyLstm(CopyToTestDevice(x),
                        {lstm.config, CopyToTestDevice(lstm.kernel), CopyToTestDevice(lstm.bias)}, options)
      .cpu();
}

// Calls `visit` with the CPU's implementation for each instruction set, and then with the GPU's.
void ForEachLstmImplementation(const std::function<void(LstmFunction*)>& visit) {
  ForEachVectorTarget([&] { visit(cpu::ApplyLstm); });
  SCOPED_TRACE("GPU kernels");
  visit(ApplyGpuLstm);
}

// Returns the inference output, the training output, and the gradients of x, the kernel and the bias.
std::vector<at::Tensor> RunLstm(const LstmConfig& config, int64_t row_count, LstmFunction* apply,
                                at::ScalarType type) {
  at::manual_seed(7);
  const at::Tensor x =
      RoundToBf16(at::randn({row_count, config.steps * config.input_channels})).requires_grad_();
  const Lstm lstm = {config,
                     RoundToBf16(at::randn({config.input_channels + config.cells, 4 * config.cells})
                                     .div(std::sqrt(config.input_channels + config.cells)))
                         .requires_grad_(),
                     at::randn({4 * config.cells}).requires_grad_()};
  const at::Tensor y = apply(x.to(type), lstm, {.training = true});
  std::vector<at::Tensor> results =
      torch::autograd::grad({y}, {x, lstm.kernel, lstm.bias}, {RoundToBf16(at::randn(y.sizes())).to(type)});
  results.insert(results.begin(), {apply(x.to(type), lstm, ForwardOptions()), y});
  return results;
}

// Applies at::lstm, which supports only tanh.
at::Tensor ApplyLibTorchLstm(const at::Tensor& x, const Lstm& lstm, const ForwardOptions& /*options*/) {
  const LstmConfig& config = lstm.config;
  const auto to_processing_order = [&](const at::Tensor& steps) {
    return config.is_reversed ? steps.flip(1) : steps;
  };
  const at::Tensor zeros = x.new_zeros({1, x.size(0), config.cells});
  const auto kernels = lstm.kernel.t().split_with_sizes({config.input_channels, config.cells}, 1);
  const auto [sequence, last, state] =
      at::lstm(to_processing_order(x.view({-1, config.steps, config.input_channels})), {zeros, zeros},
               {kernels[0].contiguous(), kernels[1].contiguous(), lstm.bias, lstm.bias.mul(0)}, true, 1, 0,
               true, false, true);
  return config.returns_sequence ? to_processing_order(sequence).flatten(1) : last[0];
}

void ExpectLstmMatches(const LstmConfig& config, int64_t row_count, LstmFunction* apply_expected) {
  const std::vector<at::Tensor> expected = RunLstm(config, row_count, apply_expected, at::kFloat);
  ForEachLstmImplementation([&](LstmFunction* apply) {
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
      if (type == at::kBFloat16 && (config.cells % 2 != 0 || config.activation == Activation::kRelu ||
                                    config.activation == Activation::kSelu))
        continue;
      const std::vector<at::Tensor> actual = RunLstm(config, row_count, apply, type);
      for (size_t i = 0; i < actual.size(); ++i)
        EXPECT_LT(ComputeRelativeError(actual[i], expected[i]), type == at::kFloat ? 1e-4 : 0.02)
            << i << ", " << config.cells << " cells";
    }
  });
}

TEST(Lstm, MatchesLibTorchLstm) {
  for (const bool is_reversed : {false, true}) {
    for (const bool sequence : {false, true}) {
      ExpectLstmMatches({16, 2, 50, Activation::kTanh, is_reversed, sequence}, 201, ApplyLibTorchLstm);
      ExpectLstmMatches({5, 3, 7, Activation::kTanh, is_reversed, sequence}, 3, ApplyLibTorchLstm);
      ExpectLstmMatches({1, 4, 16, Activation::kTanh, is_reversed, sequence}, 70, ApplyLibTorchLstm);
    }
  }
}

TEST(Lstm, MatchesReferenceForEveryActivation) {
  for (bool is_reversed = false; const Activation activation : kActivations) {
    is_reversed = !is_reversed;
    ExpectLstmMatches({6, 4, 18, activation, is_reversed, activation < Activation::kSoftsign}, 40,
                      reference::ApplyLstm);
  }
}

}  // namespace
}  // namespace discern
