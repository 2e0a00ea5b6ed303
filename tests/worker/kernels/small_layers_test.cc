// Tests the input encodings, the output layer and dropout.

#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <torch/csrc/autograd/autograd.h>

#include "tests/support.h"
#include "tests/worker/kernels/layer_test_support.h"
#include "worker/kernels/cpu/layers.h"
#include "worker/kernels/gpu/launch.h"
#include "worker/kernels/gpu/layers.h"
#include "worker/kernels/reference/layers.h"

namespace discern {
namespace {

TEST(Encodings, MatchReference) {
  const at::Tensor x = at::rand({1001, 1}, at::kDouble);
  x[0] = 0;
  x[1] = 1;
  ForEachVectorTarget([&] {
    for (const ExpansionConfig config : {ExpansionConfig{512, true}, ExpansionConfig{37, false}}) {
      const at::Tensor expected = reference::ApplyExpansion(x, config, at::kFloat);
      EXPECT_LT(ComputeRelativeError(cpu::ApplyExpansion(x, config, at::kFloat), expected), 1e-6);
      EXPECT_LT(ComputeRelativeError(cpu::ApplyExpansion(x, config, at::kBFloat16), expected), 3e-3);
      EXPECT_TRUE(
          gpu::ApplyExpansion(CopyToTestDevice(x), config, at::kFloat).cpu().allclose(expected, 1e-6, 1e-9));
    }
  });

  const GridsConfig config = {{1, 7, 4096}};
  const at::Tensor table = at::randn({2 + 8 + 4097, GridsConfig::kFeatureCount}).requires_grad_();
  const at::Tensor actual = cpu::InterpolateGrids(x, config, table);
  const at::Tensor expected = reference::InterpolateGrids(x, config, table);
  EXPECT_LT(ComputeRelativeError(actual, expected), 1e-6);
  const at::Tensor dy = at::randn(actual.sizes());
  EXPECT_LT(ComputeRelativeError(torch::autograd::grad({actual}, {table}, {dy})[0],
                                 torch::autograd::grad({expected}, {table}, {dy})[0]),
            1e-5);
}

TEST(OutputLayer, MatchesReference) {
  ForEachVectorTarget([] {
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
      for (const auto& [row_count, columns] : {std::pair(1, 1), std::pair(333, 64), std::pair(70, 37)}) {
        const std::vector<at::Tensor> inputs = {at::randn({row_count, columns}).to(type).requires_grad_(),
                                                at::randn({columns, 1}).requires_grad_(),
                                                at::randn({1}).requires_grad_()};
        const at::Tensor actual = cpu::ApplyOutputLayer(inputs[0], inputs[1], inputs[2]);
        const at::Tensor expected = reference::ApplyOutputLayer(inputs[0], inputs[1], inputs[2]);
        EXPECT_LT(ComputeRelativeError(actual, expected), 1e-5);
        const at::Tensor dout = at::randn({row_count});
        const auto actual_gradients = torch::autograd::grad({actual}, inputs, {dout});
        const auto expected_gradients = torch::autograd::grad({expected}, inputs, {dout});
        for (size_t i = 0; i < inputs.size(); ++i) {
          EXPECT_LT(ComputeRelativeError(actual_gradients[i], expected_gradients[i].to(at::kFloat)),
                    inputs[i].scalar_type() == at::kFloat ? 1e-5 : 1e-2);
        }
      }
    }
  });
}

TEST(Dropout, DropsFractionOfRateAndPreservesMean) {
  const at::Tensor ones = at::rand({1000, 200}).fill_(1);
  const auto apply_dropout = [&](uint64_t dropout_seed) {
    return reference::ApplyDropout(ones, {.training = true, .dropout_seed = &dropout_seed}, 0, 0.3);
  };
  EXPECT_NEAR(apply_dropout(1).eq(0).sum().item<double>() / 2e5, 0.3, 0.005);
  EXPECT_NEAR(apply_dropout(1).mean().item<double>(), 1, 0.01);
  EXPECT_NEAR(apply_dropout(1).add(apply_dropout(2)).eq(0).sum().item<double>() / 2e5, 0.09, 0.005);
  EXPECT_TRUE(reference::ApplyDropout(ones, ForwardOptions(), 0, 0.3).equal(ones));
}

TEST(Dropout, GpuMatchesReference) {
  const at::Tensor x = at::randn({70, 37});
  const uint64_t seed = 9;
  DeviceValue<uint64_t> device_seed(GetTestBackend().device);
  device_seed.Set(seed);
  const at::Tensor expected = reference::ApplyDropout(x, {.training = true, .dropout_seed = &seed}, -1, 0.3);
  const at::Tensor actual = gpu::ApplyDropout(
      CopyToTestDevice(x), {.training = true, .dropout_seed = device_seed.address()}, -1, 0.3);
  EXPECT_TRUE(actual.cpu().allclose(expected));
}

}  // namespace
}  // namespace discern
