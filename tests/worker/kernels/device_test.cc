// Compares training with the GPU kernels against the CPU's fused layers. It runs on the first GPU if there is
// one. Otherwise it runs the same code on the CPU, except for CUDA graphs and the CUDA libraries' own
// kernels.

#include "worker/runtime/device.h"

#include <ATen/record_function.h>

#include "common/ciphers/plugin/load.h"
#include "common/kinds/kind.h"
#include "common/planning/network.h"
#include "common/planning/warm_start.h"
#include "tests/support.h"
#include "tests/worker/checkpoint_file.h"
#include "tests/worker/test_backend.h"
#include "worker/kinds/kind.h"
#include "worker/kinds/self_check.h"
#include "worker/kinds/trial.h"
#include "worker/tasks/task_module.h"

namespace discern {
namespace {

// Returns resolved specs that cover every model and task. Each one trains with two different batch sizes.
std::vector<v1::Spec> ListModelSpecs() {
  const std::string differential = "differential: {cipher: speck32/64, rounds: 3}\n";
  const std::string siamese = "siamese: {first: {cipher: {name: speck32/64}}, pool_samples: 300, ";
  std::vector<v1::Spec> specs;
  for (const std::string& yaml : std::vector<std::string>{
           differential + "model: {resnet: {depth: 2, dropout: 0.2}}", differential + "model: mlp",
           differential + "model: {dbitnet: {filters: 4, added_filters: 2, dense: 8}}",
           "differential: {cipher: speck32/64, rounds: 3, pairs: 3}\nmodel: {resnet: {circular: true}}",
           differential + "model: cnn",
           differential + "model: {lstm: {cells: 16, bidirectional: true, dropout: 0.2}}",
           "prediction: {generator: {name: minstd}, length: 2000}\nmodel: {mlp: {widths: 16}}",
           siamese + "loss: mse}", siamese + "loss: contrastive}", "regression: {sequence_length: 999}",
           "regression: {sequence_length: 999}\nmodel: {forecast: {widths: [32, 32]}}"}) {
    specs.push_back(
        ResolveSpecOrDie("seed: 1\ntraining: {optimizer: sgd, learning_rate: 0.003, samples: 445, epochs: 4, "
                         "batch_size: 64, reuse_samples: true}\n" +
                         yaml));
  }
  specs.push_back(
      ResolveSpecOrDie("seed: 1\ntraining: {optimizer: muon, learning_rate: 0.001, samples: 1001, epochs: 3, "
                       "batch_size: 200, l2: 1e-5}\n"
                       "model: {resnet: {activation: tanh}}\n" +
                       differential));
  return specs;
}

TEST(Device, PassesStartupSelfCheck) { EXPECT_OK(CheckAgainstCpu(GetTestBackend())); }

TEST(Device, SelfCheckDetectsBf16RoundingAtTightTolerance) {
  EXPECT_THAT(CompareTraining(ListModelSpecs()[0], GetTestBackend(), at::kBFloat16, 0.002),
              StatusIs(absl::StatusCode::kInternal, HasSubstr("differs from the CPU's by")));
}

TEST(Device, SamplesAreBitIdenticalToCpu) {
  std::vector<std::string> sources = {
      "differential: {cipher: simon96/144, real_differences: true}\nmodel: mlp",
      "differential: {cipher: speck48/72, features: raw}\ntraining: {samples: 301, epochs: 5, reuse_samples: "
      "true}",
      "siamese: {first: {cipher: {name: speck128/256, plaintexts: counter, then: {name: simon128/256}}}}",
      "siamese: {first: {cipher: {name: simon32/64, keys: fixed}}, pool_samples: 200}"};
  for (const std::string mode : {"ecb", "cbc", "cfb", "ofb", "ctr"})
    sources.push_back("indistinguishability: {cipher: speck64/128, blocks: 16, iv_bits: 40, mode: " + mode +
                      "}");
  for (const std::string& yaml : sources)
    EXPECT_OK(CompareSamples(ResolveSpecOrDie("seed: 2\n" + yaml), GetTestBackend())) << yaml;
}

TEST(Device, PluginSamplesAndTrainingMatchCpu) {
  v1::Spec spec = ParseSpecOrDie(
      "seed: 2\ndifferential: {cipher: toy, rounds: 3, key_difference: 0x1}\n"
      "training: {optimizer: sgd, learning_rate: 0.003, samples: 4445, batch_size: 200}");
  *spec.add_plugins() = LoadPlugin(ReadPluginFile(TOY_PLUGIN).value()).value().description;
  spec = ResolveSpec(spec).value();
  TrialResources resources;
  ASSERT_OK(resources.LoadPlugins(spec, std::vector<std::filesystem::path>{TOY_PLUGIN}));
  EXPECT_OK(CompareSamples(spec, GetTestBackend(), resources));
  EXPECT_OK(CompareTraining(spec, GetTestBackend(), at::kFloat, 0.02, resources));
}

TEST(Device, TrainingMatchesCpuForEveryModel) {
  for (const v1::Spec& spec : ListModelSpecs()) {
    const absl::Status status = CompareTraining(spec, GetTestBackend(), at::kFloat, 0.02);
    EXPECT_TRUE(status.ok()) << status << spec.model().DebugString();
  }
}

// The LibTorch operations that RecordOperation has seen, each with its tensors' shapes and its scalar
// arguments.
std::vector<std::string>& GetRecordedOperations() {
  static std::vector<std::string> operations;
  return operations;
}

std::unique_ptr<at::ObserverContext> RecordOperation(const at::RecordFunction& call) {
  std::ostringstream text;
  text << call.name();
  for (const c10::IValue& input : call.inputs()) {
    if (input.isScalar()) text << " " << input;
    if (!input.isTensor() || !input.toTensor().defined()) continue;
    text << " " << input.toTensor().sizes();
    if (input.toTensor().unsafeGetTensorImpl()->is_wrapped_number())
      text << *static_cast<const uint64_t*>(input.toTensor().const_data_ptr());
  }
  GetRecordedOperations().push_back(text.str());
  return nullptr;
}

// Clears the recorded operations after SelectBatch, which runs before a CUDA graph and is not part of it.
class CapturedObjective : public Objective {
 public:
  explicit CapturedObjective(Objective& objective) : objective_(objective) {}

  Backend GetBackend() const override { return objective_.GetBackend(); }
  int64_t SelectBatch(const BatchRange& batch) override {
    const int64_t first_row = objective_.SelectBatch(batch);
    GetRecordedOperations().clear();
    return first_row;
  }
  at::Tensor ComputeLoss(const ForwardOptions& options) override { return objective_.ComputeLoss(options); }
  v1::Validation Validate() override { return objective_.Validate(); }

 private:
  Objective& objective_;
};

// A CUDA graph repeats the operations of the step that it was captured from, and cannot copy values to the
// host.
TEST(Device, StepsWithEqualGraphKeyRunSameOperationsAndReadOnlyLoss) {
  for (const v1::Spec& spec : ListModelSpecs()) {
    const Network network(BuildNetworkDescriptor(spec).value(), 1, {c10::kCPU, /*use_gpu_kernels=*/true});
    const TrialResources resources;
    const auto source = GetKind(spec).make_source(spec, resources);
    const auto task_module = MakeTaskModule({spec, *source, network, at::kFloat, resources});
    CapturedObjective objective(*task_module);
    TrainStep train_step(spec, objective, network.weights());
    std::map<uint64_t, std::vector<std::string>> operations_by_batch_size;
    const at::CallbackHandle observer = at::addThreadLocalCallback(
        at::RecordFunctionCallback(RecordOperation).needsInputs(true).scopes({at::RecordScope::FUNCTION}));
    for (TrainingPlan plan(spec); !plan.finished(); plan.Advance(0, 0)) {
      train_step.Enqueue(plan);
      // Skip the first steps, in which the batch norm momentum of the GraphKey still changes.
      if (plan.steps_done() < 9) continue;
      EXPECT_EQ(operations_by_batch_size
                    .emplace(plan.GetNextBatch().end - plan.GetNextBatch().begin, GetRecordedOperations())
                    .first->second,
                GetRecordedOperations());
      EXPECT_THAT(GetRecordedOperations(), testing::Contains(HasSubstr("_local_scalar_dense")).Times(1));
    }
    at::removeCallback(observer);
    EXPECT_EQ(operations_by_batch_size.size(), 2);
  }
}

absl::StatusOr<v1::Result> RunTrialOn(Backend backend, const std::string& yaml) {
  v1::Assignment assignment;
  *assignment.mutable_spec() = ParseSpecOrDie("seed: 1\n" + yaml);
  TrialListener listener;
  return RunTrial(assignment, {backend}, listener);
}

TEST(Device, AccuracyMatchesCpuAndIsDeterministic) {
  const std::string yaml =
      "differential: {cipher: speck32/64, rounds: 4}\ntraining: {samples: 1e5}\n"
      "evaluation: {test_samples: 2e4, validation_samples: 1000}";
  const v1::Result result = RunTrialOn(GetTestBackend(), yaml).value();
  EXPECT_GT(result.test().accuracy(), 0.9);
  EXPECT_NEAR(result.test().accuracy(), RunTrialOn(Backend(), yaml)->test().accuracy(), 0.01);
  EXPECT_EQ(result.test().mse(), RunTrialOn(GetTestBackend(), yaml)->test().mse());
}

TEST(Device, OverlapMatchesCpu) {
  // In these histories, samples overlap by their words, by their groups, and by an earlier training's IVs.
  const std::string messages = "indistinguishability: {cipher: simon32/64, iv: random, iv_bits: 15";
  const std::vector<std::vector<std::string>> histories = {
      {"indistinguishability: {cipher: simon32/64, mode: ecb}"},
      {messages + "}"},
      {messages + ", mode: ctr}", messages + ", mode: cbc}"}};
  for (const std::vector<std::string>& specs : histories) {
    History history;
    for (const std::string& yaml : specs)
      history.push_back(ResolveSpecOrDie("seed: 3\ntraining: {samples: 20011}\n" + yaml));
    EXPECT_OK(CompareOverlap(history, GetTestBackend()));
  }
}

// Requests a stop at step `stop_step`, and stores the checkpoint.
class StoppingListener : public TrialListener {
 public:
  explicit StoppingListener(int stop_step) : remaining_steps_(stop_step) {}

  bool IsStopRequested() const override { return --remaining_steps_ <= 0; }
  void OnCheckpoint(const std::string& content) override { checkpoint = content; }
  void OnFirstStep(uint64_t step) override { first_step = step; }

  std::string checkpoint;
  uint64_t first_step = 0;

 private:
  mutable int remaining_steps_;
};

TEST(Device, ResumedTrialMatchesUninterruptedTrial) {
  v1::Assignment assignment;
  *assignment.mutable_spec() = ParseSpecOrDie(
      "seed: 1\ndifferential: {cipher: speck32/64, rounds: 4}\nmodel: {resnet: {dropout: 0.1}}\n"
      "training: {samples: 9001, batch_size: 100}\nevaluation: {test_samples: 2000, validation_samples: "
      "200}");
  StoppingListener uninterrupted(INT_MAX);
  const v1::Result expected = RunTrial(assignment, {GetTestBackend()}, uninterrupted).value();
  StoppingListener stopped(41);
  ASSERT_THAT(RunTrial(assignment, {GetTestBackend()}, stopped),
              StatusIs(absl::StatusCode::kCancelled, testing::_));
  const ScratchFile checkpoint_file = AttachCheckpoint(stopped.checkpoint, assignment);
  StoppingListener resumed(INT_MAX);
  const v1::Result actual = RunTrial(assignment, {GetTestBackend()}, resumed).value();
  EXPECT_EQ(resumed.first_step, 41);
  EXPECT_EQ(actual.test().SerializeAsString(), expected.test().SerializeAsString());
}

TEST(Device, OutOfMemoryErrorReportsRequestedSize) {
  if (GetTestBackend().device.is_cpu()) GTEST_SKIP() << "needs a GPU";
  EXPECT_THAT(RunTrialOn(GetTestBackend(),
                         "differential: {cipher: speck128/128}\nmodel: {resnet: {filters: 1024, depth: 10}}\n"
                         "training: {batch_size: 1e6}"),
              StatusIs(absl::StatusCode::kInternal, testing::ContainsRegex("Tried to allocate [0-9.]+ GiB")));
}

}  // namespace
}  // namespace discern
