#include "common/planning/resolve.h"

#include <algorithm>
#include <cmath>

#include "common/ciphers/plugin/load.h"
#include "common/data/uploads.h"
#include "common/kinds/kind.h"
#include "common/planning/network.h"
#include "common/planning/warm_start.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"

namespace discern {
namespace {

constexpr uint32_t kMaxEvaluationSamples = 100'000'000;
constexpr int kMaxListedSteps = 1000;
constexpr uint64_t kDefaultTrainingSamples = 10'000'000;

// Returns the sample count over all epochs. A time budget is assumed to allow the default count.
uint64_t EstimateTotalSamples(const v1::Training& training) {
  return HasTimeBudget(training) ? kDefaultTrainingSamples : training.samples() * training.epochs();
}

absl::Status MakeEpochsRequiredError(std::string_view path) {
  return FieldError(path,
                    "needs epochs, and a time budget has none; set training.samples and training.epochs");
}

// Aims at about 5,000 steps, because a short run gains more from many steps than from less noisy gradients. A
// GPU step has a fixed cost that only a large batch amortizes, so a GPU gets a higher limit, and its time
// budget is converted to samples at kGpuSamplesPerSecond.
uint64_t ChooseBatchSize(const v1::Training& training, bool requires_gpu) {
  constexpr double kGpuSamplesPerSecond = 1e7;
  const uint64_t samples =
      requires_gpu && HasTimeBudget(training)
          ? static_cast<uint64_t>(kGpuSamplesPerSecond * std::max(training.max_seconds(), 1.0))
          : EstimateTotalSamples(training);
  // A Muon step costs more and makes more progress, so Muon gets twice the batch size.
  const uint64_t factor = training.optimizer() == v1::Training::OPTIMIZER_MUON ? 2 : 1;
  return factor * std::clamp<uint64_t>(samples / 5000, 100, requires_gpu ? 5000 : 2000);
}

absl::Status ResolveBudget(v1::Training& training, bool has_weights, bool requires_gpu) {
  if (training.has_epochs() && training.epochs() == 0 && !has_weights)
    return FieldError("training.epochs", "can be 0 only with start_from, which names the weights to test");
  if (training.has_patience())
    RETURN_IF_ERROR(CheckRange("training.patience", training.patience(), 1, 1'000'000));
  if (training.has_max_seconds()) {
    RETURN_IF_ERROR(CheckRange("training.max_seconds", training.max_seconds(), 0.01, 1e8));
  }
  if (training.has_max_steps()) {
    RETURN_IF_ERROR(CheckRange("training.max_steps", training.max_steps(), 1, kMaxTrainingSamples));
  }
  if (!training.has_max_seconds() || training.has_samples() || training.has_epochs()) {
    if (!training.has_samples()) training.set_samples(kDefaultTrainingSamples);
    if (!training.has_epochs()) training.set_epochs(1);
    RETURN_IF_ERROR(CheckRange("training.epochs", training.epochs(), 0, 1'000'000));
    RETURN_IF_ERROR(CheckRange("training.samples", training.samples(), 2,
                               kMaxTrainingSamples / std::max(training.epochs(), 1U)));
  } else if (training.reuse_samples()) {
    return MakeEpochsRequiredError("training.reuse_samples");
  } else if (training.schedule().has_cyclic() || training.schedule().has_inverse_time()) {
    return MakeEpochsRequiredError(
        absl::StrCat("training.schedule.", GetOneofFieldName(training.schedule())));
  }
  if (!training.has_reuse_samples()) training.set_reuse_samples(false);
  if (!training.has_batch_size()) training.set_batch_size(ChooseBatchSize(training, requires_gpu));
  // Batch norm needs two samples.
  return CheckRange("training.batch_size", training.batch_size(), 2, 1'000'000);
}

absl::Status ResolveOptimizer(v1::Training& training, Task task) {
  if (training.loss() == v1::Training::LOSS_CONTRASTIVE)
    return FieldError("training.loss", "can be contrastive only in a siamese experiment");
  if (training.loss() == v1::Training::LOSS_UNSPECIFIED && task != Task::kSimilarity)
    training.set_loss(v1::Training::LOSS_CROSS_ENTROPY);
  if (training.optimizer() == v1::Training::OPTIMIZER_UNSPECIFIED)
    training.set_optimizer(v1::Training::OPTIMIZER_ADAMW);
  if (training.precision() == v1::Training::PRECISION_UNSPECIFIED)
    training.set_precision(v1::Training::PRECISION_AUTO);
  const bool is_muon = training.optimizer() == v1::Training::OPTIMIZER_MUON;
  const bool supports_weight_decay = is_muon || training.optimizer() == v1::Training::OPTIMIZER_ADAMW;
  if (!training.has_learning_rate()) training.set_learning_rate(is_muon ? 0.01 : 0.005);
  if (!training.has_weight_decay()) training.set_weight_decay(supports_weight_decay ? 0.1 : 0);
  if (!training.has_l2()) training.set_l2(0);
  if (!supports_weight_decay && training.weight_decay() != 0) {
    return FieldError("training.weight_decay",
                      "applies only to the optimizers adamw and muon; with another, use training.l2");
  }
  if (training.learning_rate() <= 0 || !std::isfinite(training.learning_rate())) {
    return FieldError("training.learning_rate", "must be above 0");
  }
  RETURN_IF_ERROR(CheckRange("training.weight_decay", training.weight_decay(), 0, 100));
  return CheckRange("training.l2", training.l2(), 0, 100);
}

template <class List, class GetStep>
absl::Status CheckIncreasingSteps(std::string_view path, const List& list, GetStep get_step) {
  if (list.size() > kMaxListedSteps)
    return FieldError(path, absl::StrCat("has more than ", kMaxListedSteps, " steps"));
  if (std::ranges::adjacent_find(list, std::greater_equal(), get_step) == list.end()) return absl::OkStatus();
  return FieldError(path, "must be in strictly increasing order of step");
}

absl::Status ResolveSchedule(v1::Training& training) {
  v1::Schedule& schedule = *training.mutable_schedule();
  if (schedule.has_cyclic()) {
    v1::Schedule::Cyclic& cyclic = *schedule.mutable_cyclic();
    if (!cyclic.has_epochs()) cyclic.set_epochs(10);
    if (!cyclic.has_final_rate()) cyclic.set_final_rate(training.learning_rate() / 20);
    RETURN_IF_ERROR(CheckRange("training.schedule.cyclic.epochs", cyclic.epochs(), 2, 1'000'000));
    return CheckRange("training.schedule.cyclic.final_rate", cyclic.final_rate(), 0,
                      training.learning_rate());
  }
  if (schedule.has_piecewise()) {
    constexpr std::string_view kPath = "training.schedule.piecewise.points";
    const auto& points = schedule.piecewise().points();
    if (points.empty()) return FieldError(kPath, "needs at least one point");
    for (const auto& point : points)
      RETURN_IF_ERROR(CheckRange(absl::StrCat(kPath, ".scale"), point.scale(), 0, 1000));
    return CheckIncreasingSteps(kPath, points, &v1::Schedule::Piecewise::Point::step);
  }
  if (schedule.has_inverse_time()) {
    if (!schedule.inverse_time().has_decay()) schedule.mutable_inverse_time()->set_decay(0.1);
    return CheckRange("training.schedule.inverse_time.decay", schedule.inverse_time().decay(), 0, 1000);
  }
  if (schedule.has_constant()) return absl::OkStatus();
  v1::Schedule::Decay& decay = *schedule.mutable_decay();
  if (!decay.has_warmup_steps()) {
    decay.set_warmup_steps(
        std::min<uint64_t>(50, EstimateTotalSamples(training) / training.batch_size() / 10));
  }
  if (!decay.has_hold()) decay.set_hold(0.2);
  return CheckRange("training.schedule.decay.hold", decay.hold(), 0, 0.95);
}

absl::Status ResolveSampleCountsAndAlpha(const v1::Training& training, v1::Evaluation& evaluation) {
  if (!evaluation.has_test_samples()) evaluation.set_test_samples(1'000'000);
  RETURN_IF_ERROR(CheckRange("evaluation.test_samples", evaluation.test_samples(), 1, kMaxEvaluationSamples));
  if (!evaluation.has_validation_samples()) {
    evaluation.set_validation_samples(
        std::min<uint64_t>(std::clamp<uint64_t>(EstimateTotalSamples(training) / 100, 10'000, 1'000'000),
                           evaluation.test_samples()));
  }
  RETURN_IF_ERROR(
      CheckRange("evaluation.validation_samples", evaluation.validation_samples(), 1, kMaxEvaluationSamples));
  if (!evaluation.has_alpha()) evaluation.set_alpha(0.001);
  return CheckRange("evaluation.alpha", evaluation.alpha(), 1e-100, 0.25);
}

// Resolves when to validate: exactly one of `every_epochs`, `validation_steps` and `validations`.
absl::Status ResolveValidationSchedule(const v1::Training& training, v1::Evaluation& evaluation) {
  // Early stopping (`training.patience`) counts validations, so there must be many more validations than that
  // count.
  if (training.has_patience() && !evaluation.has_validations() && evaluation.validation_steps().empty() &&
      !evaluation.has_every_epochs()) {
    if (training.epochs() > 1) {
      evaluation.set_every_epochs(1);
    } else {
      evaluation.set_validations(std::min<uint32_t>(10 * training.patience(), kMaxListedSteps));
    }
  }
  if (evaluation.has_every_epochs()) {
    if (evaluation.has_validations() || !evaluation.validation_steps().empty())
      return FieldError("evaluation.every_epochs",
                        "cannot be combined with validations or validation_steps; keep one");
    if (HasTimeBudget(training)) return MakeEpochsRequiredError("evaluation.every_epochs");
    return CheckRange("evaluation.every_epochs", evaluation.every_epochs(), 1, 1'000'000);
  }
  if (!evaluation.validation_steps().empty()) {
    if (evaluation.has_validations())
      return FieldError("evaluation.validations", "cannot be combined with validation_steps; keep one");
    return CheckIncreasingSteps("evaluation.validation_steps", evaluation.validation_steps(),
                                std::identity());
  }
  if (!evaluation.has_validations()) {
    evaluation.set_validations(
        training.schedule().has_cyclic() ? std::clamp<uint32_t>(training.epochs(), 1, kMaxListedSteps) : 10);
  }
  return CheckRange("evaluation.validations", evaluation.validations(), 1, kMaxListedSteps);
}

}  // namespace

absl::Status CheckWellFormed(const google::protobuf::Message& message, const std::string& path) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (!reflection.GetUnknownFields(message).empty()) {
    return FieldError(path, "has a field that this version of discern does not know");
  }
  if (const auto* value = google::protobuf::DynamicCastMessage<google::protobuf::Value>(&message)) {
    if (GetOneofFieldName(*value).empty() || !std::isfinite(value->number_value()))
      return FieldError(path, "has no JSON form");
  }
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    const std::string field_path = absl::StrCat(path, path.empty() ? "" : ".", field->name());
    if (field->message_type() != nullptr && field->is_repeated()) {
      for (const auto& item : reflection.GetRepeatedFieldRef<google::protobuf::Message>(message, field)) {
        RETURN_IF_ERROR(CheckWellFormed(item, field_path));
      }
    } else if (field->message_type() != nullptr) {
      RETURN_IF_ERROR(CheckWellFormed(reflection.GetMessage(message, field), field_path));
    } else if (field->enum_type() != nullptr &&
               field->enum_type()->FindValueByNumber(reflection.GetEnumValue(message, field)) == nullptr) {
      return FieldError(field_path, "has a value that this version of discern does not know");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Spec> ResolveSpec(v1::Spec spec) {
  RETURN_IF_ERROR(CheckWellFormed(spec));
  if (spec.name().size() > 200) return FieldError("name", "is longer than 200 bytes");
  if (spec.labels_size() > 20 ||
      std::ranges::any_of(spec.labels(), [](const std::string& label) { return label.size() > 200; }))
    return FieldError("labels", "must have at most 20 entries, each of at most 200 bytes");
  if (GetOneofFieldName(spec).empty()) {
    std::string kinds;
    for (const Kind& kind : ListKinds()) absl::StrAppend(&kinds, kinds.empty() ? "" : ", ", kind.name);
    return FieldError("", absl::StrCat("the spec needs one kind of experiment: ", kinds));
  }
  if (std::cmp_greater(spec.plugins_size(), kMaxPlugins))
    return FieldError("plugins", absl::StrCat("must have at most ", kMaxPlugins, " entries"));
  for (const v1::Plugin& plugin : spec.plugins()) RETURN_IF_ERROR(CheckPlugin(plugin, "plugins"));
  RETURN_IF_ERROR(CheckUploads(spec, ListFiles(spec)));
  const bool has_weights = !spec.start_from().empty();
  if (has_weights) RETURN_IF_ERROR(ParseStartFrom(spec.start_from()).status());
  // SGD's update is proportional to the gradient, whereas the other optimizers normalize theirs, so it needs
  // its own default rate. It is set first so that it overrides any default of the kind or the model.
  if (spec.training().optimizer() == v1::Training::OPTIMIZER_SGD && !spec.training().has_learning_rate())
    spec.mutable_training()->set_learning_rate(0.1);
  const Kind& kind = GetKind(spec);
  RETURN_IF_ERROR(kind.resolve(spec));
  if (kind.task == Task::kScoring) return spec;

  // With `start_from` and no model, ResolveWarmStart later supplies the saved model.
  if (!has_weights || !GetOneofFieldName(spec.model()).empty()) {
    RETURN_IF_ERROR(ResolveModel(spec));
    RETURN_IF_ERROR(BuildNetworkDescriptor(spec).status());
  }
  RETURN_IF_ERROR(
      ResolveBudget(*spec.mutable_training(), has_weights, spec.device() == v1::Spec::DEVICE_GPU));
  RETURN_IF_ERROR(ResolveOptimizer(*spec.mutable_training(), kind.task));
  RETURN_IF_ERROR(ResolveSchedule(*spec.mutable_training()));
  RETURN_IF_ERROR(ResolveSampleCountsAndAlpha(spec.training(), *spec.mutable_evaluation()));
  RETURN_IF_ERROR(ResolveValidationSchedule(spec.training(), *spec.mutable_evaluation()));
  return spec;
}

}  // namespace discern
