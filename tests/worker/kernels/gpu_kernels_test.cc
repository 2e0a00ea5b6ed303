// Compares the kernels that only the GPU implementation has with LibTorch.

#include <ATen/Context.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/where.h>
#include <rapidcheck.h>
#include <torch/csrc/autograd/autograd.h>

#include "tests/support.h"
#include "tests/worker/test_backend.h"
#include "worker/kernels/gpu/layers.h"
#include "worker/kernels/gpu/muon.h"
#include "worker/training/muon.h"

namespace discern {
namespace {

using Loss = OutputLossOptions::Loss;

at::Tensor CloneToTestDevice(const at::Tensor& tensor) { return tensor.to(GetTestBackend().device).clone(); }

TEST(Divisor, MatchesIntegerDivision) {
  const auto matches_division = [](int dividend, int divisor) {
    const auto [quotient, remainder] = Divisor(divisor).Divide(dividend);
    return quotient == dividend / divisor && remainder == dividend % divisor;
  };
  for (const int divisor : {1, 2, 3, 7, 641, 1 << 30, (1 << 30) + 1, INT_MAX}) {
    for (const int dividend : {0, 1, divisor - 1, divisor, INT_MAX - 1, INT_MAX})
      EXPECT_TRUE(matches_division(dividend, divisor)) << dividend << " / " << divisor;
  }
  EXPECT_TRUE(rc::check(
      [&] { RC_ASSERT(matches_division(*rc::gen::nonNegative<int>(), *rc::gen::positive<int>())); }));
}

at::Tensor ComputeReferenceLoss(const std::vector<at::Tensor>& inputs, const at::Tensor& labels,
                                OutputLossOptions options) {
  at::Tensor features = inputs[0].to(at::kFloat);
  at::Tensor targets = labels.to(at::kFloat);
  if (options.compares_pairs) {
    const std::vector<at::Tensor> pair = features.unflatten(0, {-1, 2}).unbind(1);
    features = pair[0].sub(pair[1]).abs();
    targets = targets.view({-1, 2}).sum(1).ne(1).to(at::kFloat);
  }
  if (options.loss == Loss::kContrastive) {
    const at::Tensor distances = features.norm(2, 1);
    return at::where(targets.eq(1), distances, distances.neg().add(options.margin).relu())
        .square()
        .mean()
        .div(2);
  }
  const at::Tensor scores = inputs[2].addmv(features, inputs[1].flatten());
  return options.loss == Loss::kSquaredError ? at::mse_loss(scores.sigmoid(), targets)
                                             : at::binary_cross_entropy_with_logits(scores, targets);
}

void ExpectLossMatchesReference(OutputLossOptions options, int64_t row_count, int64_t width,
                                const at::Tensor& labels, at::ScalarType type) {
  const at::Tensor features = at::randn({row_count, width}).div(std::sqrt(width)).to(type);
  // A pair at a distance of 0.
  features[1] = features[0];
  std::vector<at::Tensor> inputs = {features.requires_grad_(), at::randn({width, 1}).mul(5).requires_grad_(),
                                    at::randn({1}).requires_grad_()};
  const at::Tensor expected = ComputeReferenceLoss(inputs, labels, options);
  const at::Tensor actual =
      gpu::ComputeOutputLoss(CloneToTestDevice(inputs[0]), CloneToTestDevice(inputs[1]),
                             CloneToTestDevice(inputs[2]), CloneToTestDevice(labels), options);
  EXPECT_NEAR(actual.item<double>(), expected.item<double>(), 1e-5 * expected.item<double>());
  if (options.loss == Loss::kContrastive) inputs.resize(1);
  const auto expected_gradients = torch::autograd::grad({expected}, inputs);
  const auto actual_gradients = torch::autograd::grad({actual}, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_LE(
        actual_gradients[i].to(at::kFloat).dist(expected_gradients[i].to(at::kFloat)).item<double>(),
        (inputs[i].scalar_type() == at::kFloat ? 1e-4 : 1e-2) * expected_gradients[i].norm().item<double>() +
            1e-7)
        << "gradient " << i;
  }
}

TEST(OutputLoss, MatchesLibTorch) {
  at::manual_seed(3);
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    for (const auto& [row_count, width] :
         {std::pair(6, 1), std::pair(5000, 64), std::pair(70, 37), std::pair(48, 300)}) {
      SCOPED_TRACE(testing::Message() << row_count << " x " << width << " of " << type);
      const at::Tensor classes = at::rand({row_count}).gt(0.5).to(at::kByte);
      classes[1] = classes[0].logical_not();
      for (const Loss loss : {Loss::kCrossEntropy, Loss::kSquaredError}) {
        for (const bool compares_pairs : {false, true})
          ExpectLossMatchesReference({loss, compares_pairs}, row_count, width, classes, type);
      }
      ExpectLossMatchesReference({Loss::kContrastive, true, 1.5}, row_count, width, classes, type);
      ExpectLossMatchesReference({Loss::kSquaredError}, row_count, width, at::rand({row_count}, at::kDouble),
                                 type);
    }
  }
}

TEST(FusedMuon, MatchesLibTorch) {
  at::manual_seed(4);
  std::vector<at::Tensor> gradients;
  std::vector<at::Tensor> averages;
  std::vector<at::Tensor> device_gradients;
  std::vector<at::Tensor> device_averages;
  for (const auto& sizes : {std::array<int64_t, 3>{1, 5, 32}, {3, 96, 32}, {1, 300, 61}, {2, 1, 1}}) {
    device_gradients.push_back(CloneToTestDevice(gradients.emplace_back(at::randn(sizes))));
    device_averages.push_back(CloneToTestDevice(averages.emplace_back(at::randn(sizes).mul(0.1))));
  }
  const std::optional<gpu::Muon> muon = gpu::Muon::Create(device_gradients, device_averages);
  if (!muon) FAIL() << "Muon::Create rejected matrices that are small enough to fuse";
  for (int step = 0; step < 2; ++step) {
    ComputeMuonUpdates(gradients, averages);
    muon->TakeSteps();
    for (size_t i = 0; i < gradients.size(); ++i) {
      EXPECT_TRUE(device_gradients[i].cpu().allclose(gradients[i], 0, 1e-3)) << i;
      EXPECT_TRUE(device_averages[i].cpu().allclose(averages[i], 0, 1e-4)) << i;
    }
  }
}

TEST(FusedMuon, StepsStayBoundedForGradientsOfLowRank) {
  for (const double size : {0.0, 1e-12, 1.0, 1e12}) {
    const at::Tensor gradient = CloneToTestDevice(at::randn({1, 512, 1}).mul(at::randn({64})).mul(size));
    const at::Tensor average = gradient.new_zeros(gradient.sizes());
    const std::optional<gpu::Muon> muon = gpu::Muon::Create(gradient, average);
    if (!muon) FAIL() << "Muon::Create rejected a 512 x 64 matrix";
    muon->TakeSteps();
    // The step has one large singular value, which the iteration leaves below 1.3.
    EXPECT_LT(gradient.norm().item<float>(), 1.3 * ComputeMuonStepSize(512)) << size;
  }
}

}  // namespace
}  // namespace discern
