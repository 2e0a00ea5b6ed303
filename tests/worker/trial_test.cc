// Runs complete trials in the test's process.

#include "worker/kinds/trial.h"

#include <ATen/Parallel.h>

#include "common/planning/network.h"
#include "common/planning/warm_start.h"
#include "common/schema/writer.h"
#include "common/stats/inference.h"
#include "tests/support.h"
#include "tests/worker/checkpoint_file.h"
#include "worker/kinds/kind.h"
#include "worker/models/safetensors.h"
#include "worker/models/saved_model.h"

namespace discern {
namespace {

TEST(WorkerKinds, EveryKindOfSpecHasOneConsistentRow) {
  const google::protobuf::OneofDescriptor& oneof = *v1::Spec::descriptor()->FindOneofByName("kind");
  EXPECT_EQ(std::ssize(ListWorkerKinds()), oneof.field_count());
  for (int i = 0; i < oneof.field_count(); ++i) {
    const std::string_view name = oneof.field(i)->name();
    SCOPED_TRACE(name);
    ASSERT_EQ(std::ranges::count(ListWorkerKinds(), name, &WorkerKind::name), 1);
    v1::Spec spec;
    v1::Spec::GetReflection()->MutableMessage(&spec, oneof.field(i));
    const Kind& kind = GetKind(spec);
    const WorkerKind& worker_kind = GetWorkerKind(spec);
    EXPECT_EQ(worker_kind.make_task != nullptr, kind.make_source != nullptr);
    if (worker_kind.run != &TrainAndTest) continue;
    EXPECT_TRUE(worker_kind.make_task != nullptr);
    EXPECT_EQ(worker_kind.record_stages != nullptr, kind.staged_training.has_value());
  }
}

// Runs the spec `yaml` in its constructor, starting from the weights file `saved_model` if that is not empty.
struct CompletedTrial : TrialListener {
  explicit CompletedTrial(const std::string& yaml, const std::string& saved_model = "") {
    v1::Assignment assignment;
    *assignment.mutable_spec() = ParseSpecOrDie(yaml);
    if (!saved_model.empty()) {
      assignment.mutable_spec()->set_start_from("1");
      *assignment.mutable_spec() =
          ResolveWarmStart(assignment.spec(), ReadHistory(saved_model)->back()).value();
      (*assignment.mutable_inputs())[kWeightsInput] = saved_model;
    }
    result = RunTrial(assignment, Slot(), *this).value();
  }

  void OnFile(const std::string& /*name*/, const std::string& content) override { weights = content; }

  v1::Result result;
  std::string weights;
};

TEST(Trial, NullPValuesAreCalibrated) {
  constexpr int kRunCount = 100;
  for (const std::string kind : {
           "differential: {cipher: speck32/64}",
           "indistinguishability: {cipher: speck32/64}",
           "indistinguishability: {cipher: simon32/64, mode: ctr, iv_bits: 9}",
           "siamese: {first: {cipher: {name: speck32/64}}, sequences: 300, pool_samples: 300, games: 1}",
           "regression: {lcg: {multiplier: 6364136223846793005, modulus: 0}, sequence_length: 300}",
       }) {
    int significant_count = 0;
    for (int seed = 0; seed < kRunCount; ++seed) {
      const CompletedTrial trial(
          absl::StrCat("seed: ", seed, "\n", kind,
                       "\nmodel: {mlp: {widths: [16]}}\ntraining: {samples: 300, batch_size: 50}\n"
                       "evaluation: {test_samples: 600, validation_samples: 100, validations: 3}"));
      significant_count += trial.result.evidence().distinguished_p_value() < 0.05 ? 1 : 0;
    }
    EXPECT_GT(ComputeBinomialPValue(significant_count, kRunCount, 0.05), 0.001)
        << kind << ": " << significant_count;
  }
}

TEST(Trial, ASiameseModelWithAConstantOutputScoresHalfWithATieRateOfOne) {
  for (const std::string loss : {"cross_entropy", "contrastive"}) {
    const std::string yaml =
        "seed: 1\nsiamese: {first: {cipher: {name: speck32/64}}, pool_samples: 300, games: 100, loss: " +
        loss + "}\n";
    const v1::Spec spec = ResolveSpecOrDie(yaml);
    const Weights zeros(BuildNetworkDescriptor(spec)->parameters, 1, at::kCPU);
    zeros.values().zero_();
    const v1::Result result = CompletedTrial(yaml + "training: {epochs: 0}", SaveModel(zeros, {spec})).result;
    EXPECT_EQ(result.test().accuracy(), 0.5);
    EXPECT_EQ(result.test().tie_rate(), 1);
    EXPECT_EQ(result.one_shot().ties_as_wins_accuracy(), 1);
    EXPECT_EQ(result.verdict(), v1::VERDICT_NOT_DISTINGUISHED);
  }
}

// Returns a spec with 8-bit IVs, so that training soon covers every possible test sample.
std::string MakeShortIvYaml(int seed, const std::string& fields, const std::string& training) {
  return absl::StrCat("seed: ", seed, "\nindistinguishability: {cipher: speck32/64, iv_bits: 8, ", fields,
                      "}\nmodel: mlp\n", "training: {", training, "}\nevaluation: {test_samples: 5000}");
}

TEST(Trial, CheckpointSelectionIsCorrectedForWhereValidationSamplesRecurInTheTest) {
  const CompletedTrial trained(MakeShortIvYaml(1, "key: 0x1", "samples: 100, batch_size: 10"));
  EXPECT_EQ(trained.result.overlap().rivals(), 10);
  EXPECT_EQ(trained.result.evidence().distinguished_p_value(),
            std::min(1.0, 10 * trained.result.overlap().unseen_p_value()));
  EXPECT_EQ(
      CompletedTrial(MakeShortIvYaml(2, "key: 0x1", "epochs: 0"), trained.weights).result.overlap().rivals(),
      10);
}

TEST(Trial, SummaryReportsTooFewOneShotTasks) {
  const CompletedTrial trial(
      "seed: 1\nsiamese: {first: {cipher: {name: speck32/64}}, games: 1}\nmodel: {mlp: {widths: [16]}}\n"
      "training: {samples: 100}\nevaluation: {test_samples: 5}");
  EXPECT_THAT(trial.result.summary(),
              HasSubstr("5 independent one-shot tasks, and even a perfect score needs 10"));
}

TEST(Trial, TrainingSamplesOfEveryAncestorCountAsSeen) {
  const CompletedTrial first(MakeShortIvYaml(1, "key: 0x1", "samples: 1e5"));
  const CompletedTrial second(MakeShortIvYaml(2, "key: 0x1", "samples: 2, learning_rate: 1e-9"),
                              first.weights);
  const v1::Result third = CompletedTrial(MakeShortIvYaml(3, "key: 0x1", "epochs: 0"), second.weights).result;
  EXPECT_EQ(third.overlap().seen_fraction(), 1);
  EXPECT_EQ(third.verdict(), v1::VERDICT_MEMORIZED);

  // Under another key and mode, the inputs are new but their IVs have been seen.
  const v1::Result other =
      CompletedTrial(MakeShortIvYaml(3, "key: 0x2, mode: ofb", "epochs: 0"), first.weights).result;
  EXPECT_EQ(other.overlap().seen_fraction(), 0);
  EXPECT_EQ(other.overlap().unseen_samples(), 0);
}

TEST(Trial, DropoutIsDeterministicForASeed) {
  const std::string yaml =
      "seed: 1\ndifferential: {cipher: speck32/64, rounds: 3}\ntraining: {samples: 1000}\nevaluation: "
      "{test_samples: 100}\n";
  const std::string dropout_yaml = yaml + "model: {lstm: {cells: 8, dropout: 0.3, dense_dropout: 0.3}}";
  EXPECT_EQ(CompletedTrial(dropout_yaml).weights, CompletedTrial(dropout_yaml).weights);
  EXPECT_NE(CompletedTrial(dropout_yaml).result.test().mse(),
            CompletedTrial(yaml + "model: {lstm: {cells: 8}}").result.test().mse());
}

TEST(Trial, AdvantageOnSeenIvsUnderAnotherKeyIsReportedAsMemorized) {
  const CompletedTrial first(MakeShortIvYaml(1, "rounds: 1, iv_visible: true, key: 0x1", "samples: 1e5"));
  const v1::Result result =
      CompletedTrial(MakeShortIvYaml(2, "rounds: 1, iv_visible: true, key: 0x8001", "epochs: 0"),
                     first.weights)
          .result;
  EXPECT_EQ(result.overlap().seen_fraction(), 0);
  EXPECT_EQ(result.verdict(), v1::VERDICT_MEMORIZED) << result.summary();
}

TEST(Trial, IdenticalSourcesAreNotDistinguished) {
  const std::string source = "{cipher: {name: speck32/64, key: 0x1, plaintexts: counter}}";
  const v1::Result result = CompletedTrial("seed: 1\nsiamese: {games: 1, first: " + source +
                                           ", second: " + source + "}\ntraining: {samples: 2e4}\nmodel: mlp")
                                .result;
  EXPECT_EQ(result.verdict(), v1::VERDICT_NOT_DISTINGUISHED);
  EXPECT_THAT(result.summary(), HasSubstr("the sources are the same"));
}

// Runs a trial in attempts of `steps_per_attempt` steps, each of which resumes the previous one's checkpoint.
struct InterruptedTrial : TrialListener {
  InterruptedTrial(const std::string& yaml, int steps) : steps_per_attempt(steps) {
    *assignment.mutable_spec() = ParseSpecOrDie(yaml);
  }

  absl::StatusOr<v1::Result> RunAttempt() {
    remaining_steps = steps_per_attempt;
    v1::Assignment attempt_assignment = assignment;
    const ScratchFile checkpoint_file = AttachCheckpoint(checkpoint, attempt_assignment);
    return RunTrial(attempt_assignment, Slot(), *this);
  }

  v1::Result RunToCompletion() {
    absl::StatusOr<v1::Result> result = RunAttempt();
    while (absl::IsCancelled(result.status())) result = RunAttempt();
    return result.value();
  }

  bool IsStopRequested() const override { return --remaining_steps == 0; }
  void OnFirstStep(uint64_t step) override { first_steps.push_back(step); }
  void OnCheckpoint(const std::string& content) override { checkpoint = content; }
  void OnFile(const std::string& /*name*/, const std::string& content) override { weights = content; }

  v1::Assignment assignment;
  int steps_per_attempt;
  mutable int remaining_steps = 0;
  std::vector<uint64_t> first_steps;
  std::string checkpoint;
  std::string weights;
};

std::string MakeSmallTrialYaml(const std::string& kind_and_model, const std::string& training) {
  return absl::StrCat("seed: 1\n", kind_and_model, "\ntraining: {batch_size: 20, ", training,
                      "}\nevaluation: {test_samples: 300, validation_samples: 100, validations: 6}");
}

constexpr const char* kDifferentialResNetYaml =
    "differential: {cipher: speck32/64, rounds: 3}\nmodel: {resnet: {dropout: 0.1}}";

TEST(Checkpoints, ResumedTrialIsBitIdenticalToUninterruptedOne) {
  std::vector<std::string> specs = {
      MakeSmallTrialYaml(kDifferentialResNetYaml,
                         "samples: 130, epochs: 4, reuse_samples: true, schedule: cyclic"),
      MakeSmallTrialYaml(kDifferentialResNetYaml, "samples: 600, patience: 1, learning_rate: 1e-9"),
      MakeSmallTrialYaml("siamese: {first: {cipher: {name: speck32/64}}, pool_samples: 200, games: 10}",
                         "samples: 500"),
      MakeSmallTrialYaml("regression: {sequence_length: 99}\nmodel: {mlp: {widths: [8]}}", "epochs: 5"),
      MakeSmallTrialYaml("indistinguishability: {cipher: simon32/64}\nmodel: {lstm: {cells: 8}}",
                         "samples: 500")};
  for (const std::string optimizer : {"adamw", "adam", "adamax", "nadam", "adagrad", "rmsprop", "sgd"})
    specs.push_back(MakeSmallTrialYaml(kDifferentialResNetYaml, "samples: 500, optimizer: " + optimizer));
  for (const std::string& yaml : specs) {
    const CompletedTrial uninterrupted(yaml);
    InterruptedTrial trial(yaml, 3);
    const v1::Result result = trial.RunToCompletion();
    EXPECT_GT(trial.first_steps.size(), 3) << yaml;
    EXPECT_TRUE(trial.weights == uninterrupted.weights) << yaml;
    EXPECT_EQ(result.validation().DebugString(), uninterrupted.result.validation().DebugString());
    EXPECT_EQ(result.provenance().earlier_size(), 0);
  }
}

TEST(Checkpoints, StagedTrialResumesWithinAndBetweenStagesAndItsRecordedSpecReproducesIt) {
  for (const std::string& yaml :
       {MakeSmallTrialYaml(
            "differential: {cipher: speck32/64, rounds: 4, stages: [{rounds: 2, samples: 120}, {rounds: 3, "
            "difference: 0x8000}]}",
            "samples: 500"),
        std::string("seed: 1\naudit: {cipher: speck32/64, rounds: 4, differences: [0x00400000]}\nmodel: "
                    "{mlp: {widths: [8]}}\n"
                    "training: {samples: 8e4}\nevaluation: {test_samples: 2000}")}) {
    const CompletedTrial uninterrupted(yaml);
    // IsStopRequested is polled after each step and again after each stage, so these counts stop both within
    // and between stages.
    for (const int steps : uninterrupted.result.has_audit() ? std::array{30, 105} : std::array{4, 7}) {
      InterruptedTrial trial(yaml, steps);
      EXPECT_EQ(ToYaml(trial.RunToCompletion().spec()), ToYaml(uninterrupted.result.spec()));
      EXPECT_GT(trial.first_steps.size(), 1);
      EXPECT_TRUE(std::ranges::is_sorted(trial.first_steps));
      EXPECT_TRUE(trial.weights == uninterrupted.weights) << yaml;
    }
    const CompletedTrial repeated(ToYaml(uninterrupted.result.spec()));
    EXPECT_EQ(repeated.result.test().DebugString(), uninterrupted.result.test().DebugString());
  }
}

TEST(Checkpoints, StagedCheckpointKeepsItsStoredNames) {
  // The first stage has 6 steps, so the seventh poll stops the trial after it.
  InterruptedTrial trial(
      MakeSmallTrialYaml("differential: {cipher: speck32/64, rounds: 4, stages: [{rounds: 2, samples: 120}]}",
                         "samples: 500"),
      7);
  ASSERT_THAT(trial.RunAttempt(), StatusIs(absl::StatusCode::kCancelled));
  const std::string state = Safetensors::Parse(trial.checkpoint).value().metadata.at("course");
  EXPECT_THAT(state, HasSubstr(R"("lessons":[{)"));
  EXPECT_THAT(state, Not(HasSubstr("stage_results")));
}

TEST(Trial, AuditLogsEachTestBeforeItRuns) {
  struct LogListener : TrialListener {
    void OnLog(const std::string& line) override { lines.push_back(line); }

    std::vector<std::string> lines;
  } listener;
  v1::Assignment assignment;
  *assignment.mutable_spec() = ParseSpecOrDie(
      "seed: 1\naudit: {cipher: speck32/64, rounds: 2, differences: [0x00400000]}\nmodel: {mlp: {widths: "
      "[8]}}\n"
      "training: {samples: 8e4}\nevaluation: {test_samples: 2000}");
  const int test_count = RunTrial(assignment, Slot(), listener).value().audit().rounds_size();
  ASSERT_GT(test_count, 0);
  EXPECT_THAT(listener.lines, testing::Contains(testing::StartsWith("Testing model ")).Times(test_count));
  EXPECT_THAT(listener.lines.back(),
              testing::StartsWith(absl::StrCat("Testing model ", test_count, " of ", test_count, ": ")));
}

TEST(Checkpoints, AStagedTrialSavesACheckpointOfOverOneGibibyte) {
  // Stops after the last of 100 stages, each of which has one step and 2.7 million weights.
  struct SizeListener : TrialListener {
    void OnLog(const std::string& /*line*/) override { ++log_line_count; }
    bool IsStopRequested() const override { return log_line_count > 100; }
    void OnCheckpoint(const std::string& content) override { checkpoint_bytes = content.size(); }

    int log_line_count = 0;
    size_t checkpoint_bytes = 0;
  } listener;
  v1::Assignment assignment;
  v1::Spec& spec = *assignment.mutable_spec() = ParseSpecOrDie(
      "seed: 1\ndifferential: {cipher: speck32/64, rounds: 3}\nmodel: {mlp: {widths: [1600, 1600]}}\n"
      "training: {samples: 100, batch_size: 2}\nevaluation: {validation_samples: 2, validations: 1}");
  for (int i = 0; i < 100; ++i) {
    v1::Stage& stage = *spec.mutable_differential()->add_stages();
    stage.set_rounds(2);
    stage.set_samples(2);
  }
  EXPECT_THAT(RunTrial(assignment, Slot(), listener), StatusIs(absl::StatusCode::kCancelled));
  EXPECT_GT(listener.checkpoint_bytes, size_t{1} << 30);
}

TEST(Trial, SearchWinnerProvenanceListsTrainingAndTestingMachines) {
  InterruptedTrial trial(MakeSmallTrialYaml(kDifferentialResNetYaml, "samples: 100"), INT_MAX);
  trial.assignment.mutable_search_task();
  const int threads = at::get_num_threads();
  at::set_num_threads(threads + 1);
  const v1::Result trained = trial.RunToCompletion();
  *trial.assignment.mutable_search_task()->mutable_trained() = trained;
  (*trial.assignment.mutable_inputs())[kTrainedInput] = trial.weights;
  EXPECT_EQ(trial.RunToCompletion().provenance().earlier_size(), 0);

  at::set_num_threads(threads);
  const v1::Result tested = trial.RunToCompletion();
  EXPECT_EQ(tested.provenance().threads(), threads);
  EXPECT_THAT(tested.provenance().earlier(),
              ElementsAre(testing::Property(&v1::Provenance::threads, threads + 1)));
}

TEST(Checkpoints, RecordedSpecReproducesResumedTimeBudget) {
  InterruptedTrial trial(MakeSmallTrialYaml(kDifferentialResNetYaml, "max_seconds: 0.3"), 40);
  const v1::Result result = trial.RunToCompletion();
  EXPECT_TRUE(CompletedTrial(ToYaml(result.spec())).weights == trial.weights);
}

TEST(Checkpoints, CorruptCheckpointIsIgnoredAndMachineChangeIsRecorded) {
  const std::string yaml = MakeSmallTrialYaml(kDifferentialResNetYaml, "samples: 500");
  InterruptedTrial corrupted(yaml, 15);
  ASSERT_THAT(corrupted.RunAttempt(), StatusIs(absl::StatusCode::kCancelled));
  corrupted.checkpoint.resize(corrupted.checkpoint.size() - 1);
  corrupted.RunToCompletion();
  EXPECT_THAT(corrupted.first_steps, ElementsAre(0, 0, 15));
  EXPECT_TRUE(corrupted.weights == CompletedTrial(yaml).weights);

  InterruptedTrial migrated(yaml, 15);
  const int threads = at::get_num_threads();
  at::set_num_threads(threads + 1);
  ASSERT_THAT(migrated.RunAttempt(), StatusIs(absl::StatusCode::kCancelled));
  at::set_num_threads(threads);
  EXPECT_THAT(migrated.RunToCompletion().provenance().earlier(),
              ElementsAre(testing::Property(&v1::Provenance::threads, threads + 1)));
}

}  // namespace
}  // namespace discern
