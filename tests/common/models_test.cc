#include <rapidcheck.h>

#include "common/models/architecture.h"
#include "common/planning/network.h"
#include "common/planning/warm_start.h"
#include "common/schema/field_error.h"
#include "tests/support.h"

namespace discern {
namespace {

constexpr const char* kSpeckDifferential = "differential: {cipher: speck32/64}\n";

auto IsModelError(const std::string& text) {
  return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(text));
}

int64_t CountWeights(const std::string& yaml) {
  return BuildNetworkDescriptor(ResolveSpecOrDie(yaml))->CountWeights();
}

// The counts are PyTorch's, for the networks of torch_peer.py.
TEST(Models, WeightCountsMatchPyTorch) {
  EXPECT_EQ(CountWeights("siamese: {first: random, pool_samples: 300}"), 41'921);
  // PyTorch has two biases for each gate.
  EXPECT_EQ(CountWeights("indistinguishability: {cipher: simon32/64}\nmodel: lstm"), 536'513 - 2 * 800);
  // Each normalised channel has two statistics here, and no bias.
  EXPECT_EQ(CountWeights("regression: {}\nmodel: forecast"), 725'761 + 1536);
  // DBitNet's convolutions keep their biases, because a ReLU separates each from its batch norm.
  EXPECT_EQ(CountWeights("differential: {cipher: speck32/64}\nmodel: dbitnet"), 296'065 + 2 * 448 + 576);
}

TEST(Models, GridUpdatesPerSampleDoNotGrowWithSequenceLength) {
  const auto count_updates_per_sample = [](const std::string& length) {
    const std::string yaml = "regression: {sequence_length: " + length + "}";
    return static_cast<double>(CountWeights(yaml)) / ResolveSpecOrDie(yaml).training().batch_size();
  };
  for (const char* length : {"5e6", "1e7", "1e8"})
    EXPECT_LE(count_updates_per_sample(length), 1.01 * count_updates_per_sample("1e6")) << length;
}

TEST(Models, InvalidModelErrorNamesFieldAndSizes) {
  for (const auto& [yaml, expected_error] : std::vector<std::pair<std::string, std::string>>{
           {"model: {cnn: {layers: 5}}",
            "model.cnn.pool_size: layer 5: pool_size (2) exceeds the convolution's output length (1) "
            "for an input of length 1"},
           {"model: {cnn: {stride: 7, pool_size: 4}}",
            "model.cnn.pool_size: layer 1: pool_size (4) exceeds the convolution's output length (3) "
            "for an input of length 16"},
           {"model: {twin: {pool_size: 6}}", "model.twin.pool_size: layer 3: pool_size (6) exceeds"},
           {"model: {twin: {kernel_sizes: [3]}}",
            "model.twin.kernel_sizes: has 1 size, and filters has 3 layers"},
           {"model: {resnet: {filters: 1024, depth: 20, dense: 8192}}",
            "model.resnet.dense: the network would have 260,"},
           {"model: {lstm: {layers: 9, cells: 2048}}",
            "its largest tensor, lstm.1.forwards.kernel, is 4096 x 8192"},
           {"model: {lstm: {dense: [8, 8], dense_layers: 3}}",
            "model.lstm.dense_layers: is 3, and dense has 2 widths"},
           {"model: {cnn: {dropout: 1}}", "model.cnn.dropout: must be from 0 to 0.95"},
           {"model: grids",
            "model.grids: cannot read the samples of differential; use resnet, mlp, cnn, lstm, twin"},
           {"training: {loss: contrastive}", "training.loss: can be contrastive only"},
           {"training: {epochs: 0}", "training.epochs: can be 0 only with start_from"},
           {"start_from: seven", "start_from: \"seven\" is neither"},
       }) {
    EXPECT_THAT(ResolveSpec(ParseSpecOrDie(kSpeckDifferential + yaml)), IsModelError(expected_error)) << yaml;
  }
  EXPECT_THAT(ResolveSpec(ParseSpecOrDie("regression: {}\nmodel: lstm")),
              IsModelError("use mlp, grids, forecast"));
  EXPECT_THAT(ResolveSpec(ParseSpecOrDie("regression: {power_map: {exponent: 40}}")),
              IsModelError("no fraction left"));
  EXPECT_THAT(
      ResolveSpec(ParseSpecOrDie(
          "siamese: {first: {cipher: {name: speck32/64}}, second: {cipher: {name: simon64/96}}}")),
      IsModelError("siamese.second.cipher.name: simon64/96 has blocks of 64 bits, and speck32/64 of 32"));
}

TEST(Models, MindCryptSearchPointBuildsOrReportsModelError) {
  EXPECT_TRUE(rc::check([] {
    const auto kernel_or_stride = rc::gen::element(2, 3, 4, 5, 7, 9, 11, 13, 15, 17, 19, 21);
    const auto layers = rc::gen::resize(100, rc::gen::inRange(2, 10));
    const absl::StatusOr<v1::Spec> spec = ResolveSpec(ParseSpecOrDie(absl::StrCat(
        kSpeckDifferential, "model: {cnn: {layers: ", *layers, ", filters: ", 1 << *rc::gen::inRange(1, 9),
        ", kernel_size: ", *kernel_or_stride, ", stride: ", *kernel_or_stride,
        ", pool_size: ", *rc::gen::inRange(1, 5), ", pool_stride: ", *rc::gen::inRange(2, 5),
        ", dense: ", 256 << *rc::gen::inRange(0, 5), ", dense_layers: ", *layers, "}}")));
    if (!spec.ok()) RC_SUCCEED_IF(IsPathWithin(GetErrorPath(spec.status()), "model.cnn"));
    const NetworkDescriptor descriptor = BuildNetworkDescriptor(spec.value()).value();
    for (const auto& block : descriptor.conv_blocks) RC_ASSERT(block.config.output_positions() >= 1);
  }));
}

TEST(WarmStart, RejectsDifferentFeaturesWithEqualWordCount) {
  const v1::Spec with_xors = ParseSpecOrDie(
      "start_from: 1\ndifferential: {cipher: speck32/64, features: derived, xor_features: true}");
  for (const char* saved : {kSpeckDifferential, "audit: {cipher: speck32/64}"}) {
    EXPECT_THAT(ResolveWarmStart(with_xors, ResolveSpecOrDie(saved)),
                IsModelError("differential.features: is derived, and the saved model reads deep"));
  }
}

TEST(WarmStart, InheritsSavedModelAndRejectsShapeMismatch) {
  const v1::Spec saved = ResolveSpecOrDie(
      "differential: {cipher: speck32/64, features: raw}\nmodel: {cnn: {filters: 8, activation: tanh}}");
  const auto resolve_warm_start = [&](const std::string& yaml) {
    return ResolveWarmStart(ParseSpecOrDie("start_from: 1\n" + yaml), saved);
  };
  const v1::Spec spec = resolve_warm_start("differential: {cipher: simon32/64, rounds: 9}").value();
  EXPECT_EQ(spec.model().cnn().filters(), 8);
  EXPECT_EQ(spec.differential().features(), v1::Differential::FEATURES_RAW);
  const v1::Cnn changed =
      resolve_warm_start(absl::StrCat(kSpeckDifferential, "model: {cnn: {dense: 256, dropout: 0.5}}"))
          .value()
          .model()
          .cnn();
  EXPECT_EQ(changed.activation(), v1::ACTIVATION_TANH);
  EXPECT_EQ(changed.dropout(), 0.5);
  EXPECT_THAT(resolve_warm_start(absl::StrCat(kSpeckDifferential, "model: {cnn: {filters: 32}}")),
              IsModelError("model: has convolutions.0.kernel of 3 x 4 x 32 where the saved model has "
                           "convolutions.0.kernel of 3 x 4 x 8"));
  EXPECT_THAT(resolve_warm_start("differential: {cipher: speck64/96}"),
              IsModelError("reads 4 words of 16 bits, and these samples have 4 words of 32 bits"));
  EXPECT_THAT(resolve_warm_start("regression: {}"), IsModelError("names a differential model"));
}

TEST(WarmStart, InheritsKeyAlwaysAndLossOnlyWithoutTraining) {
  const std::string control = "siamese: {first: {cipher: {name: speck32/64, keys: fixed}}, loss: ";
  const v1::Spec saved = ResolveSpecOrDie("seed: 1\n" + control + "contrastive}");
  const auto resolve_warm_start = [&](int epochs) {
    return ResolveWarmStart(ParseSpecOrDie(absl::StrCat("seed: 2\nstart_from: 1\n", control,
                                                        "mse}\ntraining: {epochs: ", epochs, "}")),
                            saved)
        .value()
        .siamese();
  };
  EXPECT_EQ(resolve_warm_start(0).first().cipher().key(), saved.siamese().first().cipher().key());
  EXPECT_EQ(resolve_warm_start(0).loss(), v1::Training::LOSS_CONTRASTIVE);
  EXPECT_EQ(resolve_warm_start(1).loss(), v1::Training::LOSS_MSE);
}

TEST(Models, LargestMindCryptModelResolvesAndEarlyStoppingValidatesEveryEpoch) {
  const v1::Spec spec = ResolveSpecOrDie(absl::StrCat(
      kSpeckDifferential,
      "model: {lstm: {layers: 9, cells: 500, bidirectional: true, dense: 4096, dense_layers: 9}}\n",
      "training: {epochs: 100, patience: 10}"));
  EXPECT_EQ(spec.evaluation().every_epochs(), 1);
}

}  // namespace
}  // namespace discern
