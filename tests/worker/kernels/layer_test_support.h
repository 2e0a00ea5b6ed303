// Helpers for the tests that compare implementations of a layer.
#pragma once

#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

#include <array>

#include "common/models/layer_configs.h"
#include "tests/worker/test_backend.h"

namespace discern {

// Calls GetTestBackend before the first test. Its first call sets the allocator and the thread count, which
// must not happen in the middle of a test.
class BackendEnvironment : public testing::Environment {
 public:
  void SetUp() override { GetTestBackend(); }
};

inline const testing::Environment* const kBackendEnvironment =
    testing::AddGlobalTestEnvironment(new BackendEnvironment);

inline constexpr std::array kActivations = {Activation::kRelu,     Activation::kElu,  Activation::kSelu,
                                            Activation::kSoftsign, Activation::kTanh, Activation::kSigmoid,
                                            Activation::kLinear};

// Returns `tensor` itself if it is undefined, or already on the device of GetTestBackend.
inline at::Tensor CopyToTestDevice(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.to(GetTestBackend().device) : tensor;
}

// Returns float32 values that bf16 represents exactly.
inline at::Tensor RoundToBf16(const at::Tensor& values) { return values.to(at::kBFloat16).to(at::kFloat); }

// Returns |actual - expected| / |expected|, in the Euclidean norm.
inline double ComputeRelativeError(const at::Tensor& actual, const at::Tensor& expected) {
  EXPECT_EQ(actual.sizes(), expected.sizes());
  return actual.to(at::kFloat).sub(expected).norm().item<double>() / expected.norm().item<double>();
}

}  // namespace discern
