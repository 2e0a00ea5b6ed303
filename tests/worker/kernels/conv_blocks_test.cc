// Compares the CPU's and the GPU's convolution blocks with the reference implementation.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>
#include <rapidcheck.h>
#include <torch/csrc/autograd/autograd.h>

#include <map>
#include <ranges>

#include "tests/support.h"
#include "tests/worker/kernels/layer_test_support.h"
#include "worker/kernels/cpu/layers.h"
#include "worker/kernels/gpu/launch.h"
#include "worker/kernels/gpu/layers.h"
#include "worker/kernels/reference/layers.h"

namespace discern {
namespace {

// Runs gpu::ApplyConvBlocks on the test device. The arguments and the result are on the CPU.
at::Tensor ApplyGpuConvBlocks(const at::Tensor& x, std::span<const ConvBlock> blocks,
                              const ForwardOptions& options) {
  std::vector<ConvBlock> device_blocks;
  for (const ConvBlock& block : blocks) {
    device_blocks.push_back({block.config, CopyToTestDevice(block.kernel), CopyToTestDevice(block.shift),
                             CopyToTestDevice(block.scale), CopyToTestDevice(block.running_mean),
                             CopyToTestDevice(block.running_variance), CopyToTestDevice(block.bias)});
  }
  // Static, because the backward pass also reads it.
  static auto& dropout_seed = *new DeviceValue<uint64_t>(GetTestBackend().device);
  if (options.dropout_seed != nullptr) dropout_seed.Set(*options.dropout_seed);
  const at::Tensor y =
      gpu::ApplyConvBlocks(CopyToTestDevice(x), device_blocks,
                           {options.training, options.momentum,
                            options.dropout_seed != nullptr ? dropout_seed.address() : nullptr});
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (!blocks[i].config.has_batch_norm) continue;
    blocks[i].running_mean.copy_(device_blocks[i].running_mean);
    blocks[i].running_variance.copy_(device_blocks[i].running_variance);
  }
  return y.cpu();
}

// Calls `visit` with the CPU's implementation for each instruction set, and then with the GPU's.
void ForEachConvImplementation(const std::function<void(ConvStackFunction*)>& visit) {
  ForEachVectorTarget([&] { visit(cpu::ApplyConvBlocks); });
  SCOPED_TRACE("GPU kernels");
  visit(ApplyGpuConvBlocks);
}

// A batch size and a sequence of blocks to test.
struct StackCase {
  int64_t row_count;
  std::vector<ConvBlockConfig> configs;

  // Appends a block that reads the last block's output, as one position if `is_dense`.
  StackCase& Append(ConvBlockConfig next, bool is_dense = false) {
    const int64_t positions = configs.back().output_positions();
    next.positions = is_dense ? 1 : positions;
    next.input_channels = configs.back().output_channels * (is_dense ? positions : 1);
    configs.push_back(next);
    return *this;
  }
};

StackCase MakeResNetCase(int64_t row_count, int64_t positions, int64_t words, int64_t filters,
                         int64_t kernel_size, int depth, int64_t dense_width,
                         Activation activation = Activation::kRelu, double dropout = 0) {
  StackCase stack = {row_count, {{positions, words, filters}}};
  for (int i = 0; i < depth; ++i) {
    stack.Append({.output_channels = filters, .kernel_size = kernel_size, .activation = activation})
        .Append({.output_channels = filters,
                 .kernel_size = kernel_size,
                 .activation = activation,
                 .dropout = dropout,
                 .ends_residual_block = true});
  }
  return stack.Append({.output_channels = dense_width}, /*is_dense=*/true);
}

// Returns a DBitNet with a dilated and a causal block for each of `filters`.
StackCase MakeDBitNetCase(int64_t row_count, int64_t bits, const std::vector<int64_t>& filters) {
  StackCase stack = {row_count, {}};
  for (const int64_t outputs : filters) {
    const ConvBlockConfig dilated = {.positions = bits,
                                     .input_channels = 1,
                                     .output_channels = outputs,
                                     .kernel_size = 2,
                                     .dilation = bits / 2 - 1,
                                     .padding = Padding::kNone,
                                     .type = ConvBlockType::kReluThenNorm};
    if (stack.configs.empty()) {
      stack.configs.push_back(dilated);
    } else {
      stack.Append(dilated);
    }
    stack.Append({.output_channels = outputs,
                  .kernel_size = 2,
                  .padding = Padding::kCausal,
                  .type = ConvBlockType::kReluThenNorm,
                  .adds_input = true});
    bits /= 2;
  }
  return stack.Append({.output_channels = 12}, /*is_dense=*/true);
}

int GenerateIntInRange(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

// Everything that a stack computes, by name: outputs, gradients and running statistics.
using StackResults = std::map<std::string, at::Tensor>;

// Runs training and inference with fixed random weights. Inputs and kernels are rounded to bf16 first, so
// that every `type` starts from the same numbers. A large `shift` keeps the ReLUs' inputs positive.
StackResults RunStack(const StackCase& stack, ConvStackFunction* apply, at::ScalarType type,
                      double shift = 0) {
  at::manual_seed(7);
  const at::Tensor x =
      RoundToBf16(at::randn({stack.row_count, stack.configs[0].positions * stack.configs[0].input_channels}))
          .requires_grad_();
  std::vector<ConvBlock> blocks;
  std::vector<at::Tensor> differentiable = {x};
  for (const ConvBlockConfig& config : stack.configs) {
    const ConvBlock& block = blocks.emplace_back(
        config,
        RoundToBf16(at::randn({config.kernel_size, config.input_channels, config.output_channels})
                        .div(std::sqrt(config.kernel_size * config.input_channels)))
            .requires_grad_(),
        at::randn({config.output_channels}).mul(0.3).add(shift).requires_grad_(),
        at::rand({config.output_channels})
            .add(0.5)
            .mul(at::randn({config.output_channels}).sign())
            .requires_grad_(),
        at::randn({config.output_channels}), at::rand({config.output_channels}).add(0.5),
        config.has_bias_before_norm()
            ? RoundToBf16(at::randn({config.output_channels}).mul(0.3).add(shift / 6)).requires_grad_()
            : at::Tensor());
    differentiable.insert(differentiable.end(),
                          {block.kernel, block.shift, config.has_batch_norm ? block.scale : block.shift,
                           config.has_bias_before_norm() ? block.bias : block.shift});
  }

  StackResults results;
  const uint64_t dropout_seed = 9;
  const at::Tensor y = results["training"] =
      apply(x.to(type), blocks, {.training = true, .momentum = 0.7, .dropout_seed = &dropout_seed});
  const auto gradients =
      torch::autograd::grad({y}, differentiable, {RoundToBf16(at::randn(y.sizes())).to(type)});
  results["gradient of x"] = gradients[0];
  for (size_t i = 0; i < blocks.size(); ++i) {
    results[absl::StrCat("gradient of kernel ", i)] = gradients[4 * i + 1];
    // Compared together, since the next norm can cancel a shift's whole effect and leave only rounding error.
    results[absl::StrCat("gradient of norm ", i)] =
        at::stack({gradients[4 * i + 2], gradients[4 * i + 3], gradients[4 * i + 4]});
    results[absl::StrCat("mean ", i)] = blocks[i].running_mean;
    results[absl::StrCat("variance ", i)] = blocks[i].running_variance;
  }
  results["inference"] = apply(x.to(type), blocks, ForwardOptions());
  return results;
}

std::vector<StackCase> ListStackCases() {
  return {
      MakeResNetCase(200, 16, 4, 32, 3, 1, 64),
      MakeResNetCase(67, 24, 6, 18, 4, 3, 10),
      MakeResNetCase(33, 5, 3, 7, 3, 2, 5),
      // The kernel is longer than the input.
      MakeResNetCase(131, 3, 2, 48, 7, 1, 2),
      StackCase{301, {{1, 96, 130}}}.Append({.output_channels = 34}),
      // A kernel whose gradient does not stay in cache.
      StackCase{600, {{1, 272, 256}}},
      // A residual block that spans the whole stack.
      StackCase{45, {{4, 6, 10, 3}}}.Append(
          {.output_channels = 6, .kernel_size = 2, .ends_residual_block = true}),
      StackCase{9, {{2, 2, 2, 2}}},
      // A sigmoid and a ReLU on full GPU vectors, each with a skip connection.
      StackCase{150, {{4, 8, 40}}}
          .Append({.output_channels = 40, .kernel_size = 3})
          .Append({.output_channels = 40, .kernel_size = 2, .ends_residual_block = true})
          .Append({.output_channels = 40, .kernel_size = 2})
          .Append({.output_channels = 40,
                   .kernel_size = 3,
                   .activation = Activation::kSigmoid,
                   .ends_residual_block = true})
          .Append({.output_channels = 24, .activation = Activation::kSigmoid}, /*is_dense=*/true),
      MakeDBitNetCase(75, 32, {32, 48, 18}),
      StackCase{50, {{8, 4, 16}}}
          .Append({.output_channels = 16, .kernel_size = 3, .padding = Padding::kCircular})
          .Append({.output_channels = 16,
                   .kernel_size = 8,
                   .ends_residual_block = true,
                   .padding = Padding::kCircular}),
      MakeResNetCase(70, 8, 2, 16, 3, 2, 8, Activation::kSelu, 0.3),
      // The Siamese paper's network, with its one input channel.
      StackCase{48,
                {{.positions = 32,
                  .input_channels = 1,
                  .output_channels = 16,
                  .kernel_size = 5,
                  .has_batch_norm = false,
                  .pool_size = 2,
                  .pool_stride = 2}}}
          .Append({.output_channels = 32,
                   .kernel_size = 3,
                   .has_batch_norm = false,
                   .pool_size = 2,
                   .pool_stride = 2})
          .Append({.output_channels = 20, .has_batch_norm = false, .activation = Activation::kSigmoid},
                  /*is_dense=*/true),
      // Pools that overlap, and a stride that skips positions.
      StackCase{100,
                {{.positions = 24,
                  .input_channels = 2,
                  .output_channels = 40,
                  .kernel_size = 4,
                  .stride = 2,
                  .activation = Activation::kElu,
                  .pool_size = 3,
                  .pool_stride = 2,
                  .dropout = 0.2}}}
          .Append({.output_channels = 8,
                   .kernel_size = 2,
                   .stride = 3,
                   .activation = Activation::kTanh,
                   .pool_stride = 2})
          .Append({.output_channels = 12,
                   .has_batch_norm = false,
                   .activation = Activation::kSoftsign,
                   .dropout = 0.4},
                  /*is_dense=*/true),
  };
}

TEST(ConvBlocks, MatchReferenceInFloat32) {
  std::vector<StackCase> cases = ListStackCases();
  // More blocks than one PackWeightsKernel holds. In bf16, its gradients would be only rounding error.
  cases.push_back(MakeResNetCase(20, 4, 2, 4, 3, 16, 4, Activation::kTanh));
  for (const int threads : {1, 3}) {
    at::set_num_threads(threads);
    for (const StackCase& stack : cases) {
      const StackResults expected = RunStack(stack, reference::ApplyConvBlocks, at::kFloat);
      ForEachConvImplementation([&](ConvStackFunction* apply) {
        for (const auto& [name, actual] : RunStack(stack, apply, at::kFloat)) {
          EXPECT_LT(ComputeRelativeError(actual, expected.at(name)), 1e-4)
              << name << ", " << stack.row_count << " rows";
        }
      });
    }
  }
  at::set_num_threads(2);
}

TEST(ConvBlocks, MatchReferenceOnRandomShapes) {
  EXPECT_TRUE(rc::check([] {
    const StackCase stack =
        MakeResNetCase(GenerateIntInRange(8, 140), GenerateIntInRange(1, 9), GenerateIntInRange(2, 6),
                       GenerateIntInRange(2, 40), GenerateIntInRange(1, 5), GenerateIntInRange(0, 2),
                       GenerateIntInRange(2, 40));
    // With positive inputs to the ReLUs, rounding cannot switch one off and change a gradient.
    const StackResults expected = RunStack(stack, reference::ApplyConvBlocks, at::kFloat, 6);
    for (const auto apply : {cpu::ApplyConvBlocks, ApplyGpuConvBlocks}) {
      for (const auto& [name, actual] : RunStack(stack, apply, at::kFloat, 6))
        RC_ASSERT(ComputeRelativeError(actual, expected.at(name)) < 2e-3);
    }
  }));
}

TEST(ConvBlocks, MatchReferenceOnRandomPoolsStridesAndActivations) {
  EXPECT_TRUE(rc::check([] {
    StackCase stack = {GenerateIntInRange(30, 140),
                       {{GenerateIntInRange(1, 24), GenerateIntInRange(2, 6), GenerateIntInRange(2, 6)}}};
    stack.configs[0].activation = Activation::kTanh;
    for (int i = GenerateIntInRange(1, 2); i > 0; --i) {
      // ReLU and SELU are excluded, since rounding could cross the discontinuity of their derivatives.
      ConvBlockConfig& block =
          stack
              .Append({.output_channels = GenerateIntInRange(2, 40),
                       .kernel_size = GenerateIntInRange(1, 7),
                       .stride = GenerateIntInRange(1, 4),
                       .has_batch_norm = GenerateIntInRange(0, 1) == 1,
                       .activation = *rc::gen::element(Activation::kElu, Activation::kSoftsign,
                                                       Activation::kTanh, Activation::kSigmoid),
                       .pool_stride = GenerateIntInRange(1, 3),
                       .dropout = GenerateIntInRange(0, 2) / 5.0})
              .configs.back();
      block.dilation = GenerateIntInRange(1, 3);
      block.padding = static_cast<Padding>(GenerateIntInRange(0, 3));
      if (block.dilated_kernel_size() > block.positions) block.padding = Padding::kCausal;
      block.pool_size =
          GenerateIntInRange(1, static_cast<int>(std::min<int64_t>(4, block.convolved_positions())));
    }
    const StackResults expected = RunStack(stack, reference::ApplyConvBlocks, at::kFloat);
    for (const auto apply : {cpu::ApplyConvBlocks, ApplyGpuConvBlocks}) {
      for (const auto& [name, actual] : RunStack(stack, apply, at::kFloat)) {
        RC_LOG() << name << "\n";
        RC_ASSERT(ComputeRelativeError(actual, expected.at(name)) < 2e-3);
      }
    }
  }));
}

TEST(ConvBlocks, PreserveSmallVarianceWithLargeMean) {
  const at::Tensor noise = at::randn({300, 1});
  const at::Tensor one = noise.new_ones({1});
  const std::vector<ConvBlock> blocks = {
      {{.input_channels = 1, .output_channels = 1, .activation = Activation::kLinear},
       one.view({1, 1, 1}),
       one.sub(1),
       one,
       one.clone(),
       one.clone()}};
  for (const auto apply : {cpu::ApplyConvBlocks, ApplyGpuConvBlocks})
    EXPECT_NEAR(apply(noise.add(1e4), blocks, {.training = true}).std().item<double>(), 1, 0.005);
}

TEST(ConvBlocks, CpuRejectsSettingsThatTheBlockTypeDoesNotSupport) {
  const ConvBlockConfig base = {.positions = 4, .input_channels = 2, .output_channels = 2};
  ConvBlockConfig adds_input = base;
  adds_input.adds_input = true;
  ConvBlockConfig pooled = base;
  pooled.type = ConvBlockType::kReluThenNorm;
  pooled.pool_size = 2;
  EXPECT_THAT([&] { RunStack({8, {adds_input}}, cpu::ApplyConvBlocks, at::kFloat); },
              testing::ThrowsMessage<c10::Error>(HasSubstr("adds_input requires")));
  EXPECT_THAT([&] { RunStack({8, {pooled}}, cpu::ApplyConvBlocks, at::kFloat); },
              testing::ThrowsMessage<c10::Error>(HasSubstr("no pooling")));
}

TEST(ConvBlocks, Bf16ErrorIsComparableToReference) {
  for (const StackCase& stack : ListStackCases()) {
    if (std::ranges::any_of(stack.configs,
                            [](const ConvBlockConfig& config) { return config.output_channels % 2 != 0; }))
      continue;
    for (const bool has_open_relus : {true, false}) {
      const double shift = has_open_relus ? 6 : 0;
      const StackResults expected = RunStack(stack, reference::ApplyConvBlocks, at::kFloat, shift);
      std::map<std::string, double> reference_errors;
      for (const auto& [name, reference_result] :
           RunStack(stack, reference::ApplyConvBlocks, at::kBFloat16, shift)) {
        reference_errors[name] = ComputeRelativeError(reference_result, expected.at(name));
      }
      const double max_reference_error = std::ranges::max(std::views::values(reference_errors));
      ForEachConvImplementation([&](ConvStackFunction* apply) {
        for (const auto& [name, actual] : RunStack(stack, apply, at::kBFloat16, shift)) {
          // Rounding switches the ReLUs whose inputs are nearest to zero, and which gradient that affects
          // most is random.
          const double tolerance =
              2 * (has_open_relus ? reference_errors[name] : max_reference_error) + 0.005;
          EXPECT_LT(ComputeRelativeError(actual, expected.at(name)), tolerance)
              << name << ", " << stack.row_count << " rows, shift " << shift;
        }
      });
    }
  }
}

TEST(ConvBlocks, PropagateNan) {
  const auto ones = [] { return at::rand({2}).fill_(1); };
  for (const Activation activation : kActivations) {
    const std::vector<ConvBlock> blocks = {
        {{.input_channels = 2, .output_channels = 2, .activation = activation},
         at::rand({1, 2, 2}).fill_(NAN),
         ones(),
         ones(),
         ones(),
         ones()}};
    ForEachConvImplementation([&](ConvStackFunction* apply) {
      for (const bool training : {false, true}) {
        EXPECT_TRUE(apply(at::rand({4, 2}), blocks, {.training = training}).isnan().all().item<bool>());
      }
    });
  }
}

TEST(ConvBlocks, ActivationsMatchReferenceOnLargeInputs) {
  const at::Tensor x = at::randn({5000, 1}).mul(8).exp().mul(at::randn({5000, 1}).sign());
  for (const Activation activation : kActivations) {
    const std::vector<ConvBlock> blocks = {
        {{.input_channels = 1, .output_channels = 1, .has_batch_norm = false, .activation = activation},
         x.new_ones({1, 1, 1}),
         x.new_zeros({1}),
         {},
         {},
         {}}};
    ForEachConvImplementation([&](ConvStackFunction* apply) {
      EXPECT_TRUE(
          apply(x, blocks, ForwardOptions()).allclose(reference::ApplyActivation(x, activation), 1e-5, 1e-6))
          << static_cast<int>(activation);
    });
  }
}

}  // namespace
}  // namespace discern
