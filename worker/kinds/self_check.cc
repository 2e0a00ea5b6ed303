#include "worker/kinds/self_check.h"

#include <ATen/ops/full.h>

#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/kinds/kind.h"
#include "common/planning/network.h"
#include "common/planning/resolve.h"
#include "common/schema/names.h"
#include "common/schema/yaml_reader.h"
#include "worker/kinds/kind.h"
#include "worker/runtime/device.h"

namespace discern {
namespace {

absl::StatusOr<v1::Spec> ParseCheckSpec(const std::string& yaml) {
  v1::Spec spec;
  FieldLines lines;
  RETURN_IF_ERROR(ReadSpec("seed: 1\n" + yaml, spec, lines));
  return ResolveSpec(spec);
}

// Trains `spec` on `backend`, and returns the change of each trainable value as a CPU tensor.
at::Tensor ComputeWeightDelta(const v1::Spec& spec, Backend backend, at::ScalarType activation_type,
                              const TrialResources& resources) {
  const Network network(BuildNetworkDescriptor(spec).value(), spec.seed(), backend);
  const at::Tensor initial_values = network.weights().values().clone();
  const auto source = GetKind(spec).make_source(spec, resources);
  const auto task_module = MakeTaskModule({spec, *source, network, activation_type, resources});
  TrainStep train_step(spec, *task_module, network.weights());
  for (TrainingPlan plan(spec); !plan.finished(); plan.Advance(0, 0)) train_step.Enqueue(plan);
  train_step.queue().Finish();
  // Exclude batch norm's running statistics, whose large changes would dominate the norm.
  return network.weights()
      .values()
      .sub(initial_values)
      .slice(0, 0, train_step.optimizer().moments().size(1))
      .cpu();
}

absl::Status CompareWeightDelta(const at::Tensor& expected, const v1::Spec& spec, Backend backend,
                                at::ScalarType activation_type, double tolerance,
                                const TrialResources& resources) {
  const auto relative_error = ComputeWeightDelta(spec, backend, activation_type, resources)
                                  .sub(expected)
                                  .norm()
                                  .div(expected.norm())
                                  .item<double>();
  if (relative_error <= tolerance) return absl::OkStatus();
  return absl::InternalError(
      absl::StrFormat("training the %s with %s on %d samples in %s differs from the CPU's by %.2g%%",
                      GetOneofFieldName(spec.model()), GetShortName(spec.training().optimizer()),
                      spec.training().samples(), c10::toString(activation_type), 100 * relative_error));
}

bool AreBatchesEqual(const Batch& a, const Batch& b) {
  return a.values.cpu().equal(b.values.cpu()) && a.labels.cpu().equal(b.labels.cpu());
}

struct TrainingCheck {
  // The YAML of the kind's section, and of the value of `model`.
  std::string_view kind;
  std::string_view model;
  // Rounding to bf16 changes the sign of ReLU inputs near zero. Each bf16 tolerance is more than twice the
  // error that this causes on a CPU. A tolerance of 0 skips the bf16 check.
  double bf16_tolerance = 0.35;
  double float_tolerance = 0.02;
  // With 14 steps, a GPU replays the last ones as a CUDA graph.
  int step_count = 1;
  // Adam and Muon amplify the rounding errors of small gradients, so bf16 is compared only with SGD.
  std::string_view optimizer = "sgd";
};

constexpr std::string_view kDifferentialYaml = "differential: {cipher: speck32/64, rounds: 3}";
constexpr std::string_view kIndistinguishabilityYaml = "indistinguishability: {cipher: simon32/64}";

// Together these run every variant of the GPU kernels for ConvBlocks, LSTMs, the output layer and Muon.
constexpr std::array<TrainingCheck, 10> kTrainingChecks = {{
    {kDifferentialYaml, "{resnet: {activation: tanh, dropout: 0.1}}", 0.1, 0.002, 14},
    {kDifferentialYaml, "{resnet: {activation: tanh}}", 0, 0.02, 14, "muon"},
    {kDifferentialYaml, "resnet"},
    {kDifferentialYaml, "{resnet: {filters: 12, dense: 20}}"},
    {"differential: {cipher: speck32/64, rounds: 3, features: raw}",
     "{dbitnet: {filters: 8, added_filters: 8, dense: 16}}"},
    {kDifferentialYaml, "{mlp: {widths: [64, 32]}}", 0.15},
    {kIndistinguishabilityYaml, "cnn"},
    {kIndistinguishabilityYaml, "{lstm: {cells: 24, bidirectional: true}}"},
    // With the initial weights, a pair's features differ by little more than the resolution of bf16.
    {"siamese: {first: {cipher: {name: speck32/64}}, pool_samples: 300}", "twin", 0.6},
    {"regression: {sequence_length: 500}", "{forecast: {widths: [128, 32]}}", 0.1},
}};

absl::Status RunTrainingCheck(const TrainingCheck& check, Backend backend) {
  constexpr int kBatchSize = 128;
  const TrialResources resources;
  ASSIGN_OR_RETURN(const v1::Spec spec,
                   ParseCheckSpec(absl::StrFormat(
                       "%s\nmodel: %s\ntraining: {optimizer: %s, learning_rate: 0.01, "
                       "batch_size: %d, samples: %d, epochs: 1}",
                       check.kind, check.model, check.optimizer, kBatchSize, kBatchSize * check.step_count)));
  const at::Tensor expected = ComputeWeightDelta(spec, Backend(), at::kFloat, resources);
  RETURN_IF_ERROR(CompareWeightDelta(expected, spec, backend, at::kFloat, check.float_tolerance, resources));
  // Any CPU can run the GPU kernels in bf16, even if it lacks the instructions that the CPU layers need.
  const bool has_bf16 =
      backend.device.is_cpu() ||
      ChoosePrecision(v1::Training::PRECISION_BF16, backend.device, BuildNetworkDescriptor(spec).value())
          .ok();
  if (!has_bf16 || check.bf16_tolerance == 0) return absl::OkStatus();
  return CompareWeightDelta(expected, spec, backend, at::kBFloat16, check.bf16_tolerance, resources);
}

}  // namespace

absl::Status CompareSamples(const v1::Spec& spec, Backend backend, const TrialResources& resources) {
  const auto source = GetKind(spec).make_source(spec, resources);
  for (const at::ScalarType activation_type : {at::kFloat, at::kBFloat16}) {
    const InputFormat format = {BuildNetworkDescriptor(spec).value().layout, activation_type};
    const auto load_training = [&](Backend tested_backend) {
      DataLoader data_loader(spec, *source, format, tested_backend);
      // Selecting the first batch also generates the second on a GPU, so this tests a nonzero `first_row`.
      const uint64_t batch_size = std::min(spec.training().batch_size(), 50U);
      data_loader.SelectBatch({.epoch = 3, .begin = 5, .end = 5 + batch_size});
      const int64_t first_row =
          data_loader.SelectBatch({.epoch = 3, .begin = 5 + batch_size, .end = 4 + 2 * batch_size});
      return data_loader.LoadBatch(
          at::full({}, first_row, at::TensorOptions(tested_backend.device).dtype(at::kLong))
              .data_ptr<int64_t>());
    };
    const auto read_test = [&](Backend tested_backend) {
      return StreamReader(*source, RngStream::kTest, format, tested_backend).ReadBatch(3, 60);
    };
    if (!AreBatchesEqual(load_training(backend), load_training(Backend())) ||
        !AreBatchesEqual(read_test(backend), read_test(Backend())))
      return absl::InternalError("its samples differ from the CPU's for " +
                                 GetKind(spec).describe(spec).subject);
  }
  return absl::OkStatus();
}

absl::Status CompareOverlap(const History& history, Backend backend) {
  constexpr uint32_t kSampleCount = 3000;
  const TrialResources resources;
  const auto source = GetKind(history.back()).make_source(history.back(), resources);
  const std::vector<float> scores(kSampleCount, 1);
  const std::vector<uint8_t> labels(kSampleCount, 1);
  const auto expected = OverlapSearch(*source, history, kSampleCount, Backend(), resources).Run();
  const auto actual = OverlapSearch(*source, history, kSampleCount, backend, resources).Run();
  bool is_equal = actual->Measure(scores, labels, 0.001).SerializeAsString() ==
                  expected->Measure(scores, labels, 0.001).SerializeAsString();
  bool has_overlap = false;
  for (uint32_t i = 0; i < kSampleCount; ++i) {
    is_equal = is_equal && actual->GetVotes(i) == expected->GetVotes(i);
    has_overlap = has_overlap || expected->IsSeen(i);
  }
  if (!has_overlap) return absl::FailedPreconditionError("the training and test samples must overlap");
  if (is_equal) return absl::OkStatus();
  return absl::InternalError("its overlap analysis differs from the CPU's for " +
                             GetKind(history.back()).describe(history.back()).subject);
}

absl::Status CompareTraining(const v1::Spec& spec, Backend backend, at::ScalarType activation_type,
                             double tolerance, const TrialResources& resources) {
  return CompareWeightDelta(ComputeWeightDelta(spec, Backend(), at::kFloat, resources), spec, backend,
                            activation_type, tolerance, resources);
}

absl::Status CheckAgainstCpu(Backend backend) {
  return CatchExceptions([&] {
    std::vector<std::string> source_yamls = {
        "indistinguishability: {cipher: simon48/96, mode: ctr, blocks: 2, iv: counter, iv_visible: true}",
        "siamese: {first: {cipher: {name: speck32/64}}, pool_samples: 300}",
        "regression: {sequence_length: 500}\ntraining: {reuse_samples: true}",
        "prediction: {generator: {name: minstd}, length: 5000}"};
    for (const Cipher& cipher : ListCiphers())
      source_yamls.push_back(absl::StrCat("differential: {cipher: ", cipher.name, "}"));
    for (const std::string& yaml : source_yamls) {
      ASSIGN_OR_RETURN(const v1::Spec spec, ParseCheckSpec(yaml));
      RETURN_IF_ERROR(CompareSamples(spec, backend));
    }
    ASSIGN_OR_RETURN(const v1::Spec overlapping_spec,
                     ParseCheckSpec("indistinguishability: {cipher: simon32/64, iv: "
                                    "random, iv_bits: 15}\ntraining: {samples: 20011}"));
    RETURN_IF_ERROR(CompareOverlap({overlapping_spec}, backend));
    for (const TrainingCheck& check : kTrainingChecks) RETURN_IF_ERROR(RunTrainingCheck(check, backend));
    return absl::OkStatus();
  });
}

}  // namespace discern
