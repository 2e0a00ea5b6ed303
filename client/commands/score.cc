// `discern score`. The client does not link LibTorch, so it uploads the samples, runs a scoring experiment
// and downloads the scores.

#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "client/commands/commands.h"
#include "client/commands/watch.h"
#include "client/input/container.h"
#include "client/input/data_file.h"
#include "client/output/files.h"
#include "common/base/crypto.h"
#include "common/base/interrupt.h"
#include "common/base/status.h"
#include "common/kinds/kind.h"
#include "common/planning/resolve.h"
#include "common/planning/warm_start.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

constexpr uint64_t kMaxScoredSamples = 100'000'000;
constexpr size_t kMaxScoringNameLength = 100;

// Returns the resolved spec that trained the model `id`, which is "ID" or "ID/TRIAL".
absl::StatusOr<v1::Spec> GetModelSpec(Connection& connection, const std::string& id) {
  ASSIGN_OR_RETURN(const TrialKey key, ParseStartFrom(id));
  ASSIGN_OR_RETURN(const v1::Experiment experiment, connection.GetExperiment(absl::StrCat(key.experiment)));
  ASSIGN_OR_RETURN(const int64_t trial_number, ResolveSavedTrialNumber(key, experiment));
  const v1::Trial& trial = experiment.trials(static_cast<int>(trial_number - 1));
  RETURN_IF_ERROR(CheckHasWeights(trial));
  return ResolveSpec(trial.result().spec());
}

// Returns the number of samples in `array`, each of `column_count` values. A one-dimensional array is a list
// of samples if `is_real` is set, and otherwise one sample.
absl::StatusOr<uint64_t> CountArraySamples(const TypedArray& array, uint64_t column_count, bool is_real) {
  const std::vector<uint64_t>& shape = array.shape;
  if (shape.size() == 2 && shape[1] == column_count) return shape[0];
  if (shape.size() == 1 && (is_real || shape[0] == column_count)) return shape[0] / column_count;
  return absl::InvalidArgumentError(
      absl::StrCat("has an array of shape (", absl::StrJoin(shape, ", "), "), and the model reads ",
                   is_real ? "one value for each sample"
                           : absl::StrCat("(samples, ", column_count, "), with one bit in each column")));
}

// Encodes `array` as v1::Scoring::data requires: a double for each sample if `is_real` is set, and otherwise
// its bits packed from the most significant. An error message is to follow the file's name.
absl::StatusOr<std::string> PackSamples(const TypedArray& array, uint64_t column_count, bool is_real) {
  ASSIGN_OR_RETURN(const uint64_t row_count, CountArraySamples(array, column_count, is_real));
  const uint64_t row_bytes = is_real ? sizeof(double) : column_count / 8;
  const uint64_t max_rows = std::min(kMaxScoredSamples, kMaxUploadBytes / row_bytes);
  if (row_count == 0) return absl::InvalidArgumentError("has no samples");
  if (row_count > max_rows)
    return absl::InvalidArgumentError(absl::StrCat("has ", FormatCount(row_count, "sample"),
                                                   ", and the limit is ", FormatWithSeparators(max_rows)));
  std::string data(row_count * row_bytes, '\0');
  std::vector<uint64_t> sample(column_count);
  for (uint64_t row = 0; row < row_count; ++row) {
    array.Read(row * column_count, sample);
    for (uint64_t column = 0; column < column_count; ++column) {
      const double value = ToDouble(sample[column], array.type->value_type);
      if (const bool is_valid = is_real ? value >= 0 && value <= 1 : value * value == value && value <= 1;
          !is_valid) {
        return absl::InvalidArgumentError(
            absl::StrCat("has ", value, " at [", row, is_real ? "" : absl::StrCat(", ", column),
                         "], and the model reads ", is_real ? "values from 0 to 1" : "bits of 0 or 1"));
      }
      if (is_real) {
        std::memcpy(&data[row * row_bytes], &value, sizeof(value));
      } else {
        reinterpret_cast<uint8_t&>(data[row * row_bytes + column / 8]) |= static_cast<int>(value)
                                                                          << (7 - column % 8);
      }
    }
  }
  return data;
}

}  // namespace

absl::Status ExecuteScore(const GlobalOptions& global, const ScoreOptions& options) {
  const absl::StatusOr<TypedArray> array = OpenNumPyArray(options.samples_path);
  RETURN_IF_ERROR(AddFileName(array.status(), options.samples_path));
  if (std::error_code unused; std::filesystem::equivalent(options.samples_path, options.output_path, unused))
    return absl::InvalidArgumentError("--out names the file of samples, which the scores would replace");
  // Check that the output can be written now, so as not to fail only after the experiment has run.
  ASSIGN_OR_RETURN(const std::filesystem::path output_path, ResolveOutputPath(options.output_path));
  RETURN_IF_ERROR(AtomicFile::Create(output_path, kDefaultFileMode).status());
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(global.server));
  ASSIGN_OR_RETURN(const v1::Spec model_spec, GetModelSpec(*connection, options.model_id));
  const SampleShape shape = GetKind(model_spec).get_shape(model_spec);
  const uint64_t column_count = shape.is_real ? 1 : GetKind(model_spec).samples_per_item() * shape.bits();
  const absl::StatusOr<std::string> packed = PackSamples(*array, column_count, shape.is_real);
  RETURN_IF_ERROR(AddFileName(packed.status(), options.samples_path));
  const std::string& data = *packed;
  const uint64_t row_count = array->GetElementCount() / column_count;

  v1::Spec spec;
  spec.set_name(EscapeControlCharacters(options.samples_path.filename().string(), kMaxScoringNameLength));
  spec.set_start_from(options.model_id);
  spec.mutable_scoring()->set_data(Sha256().Update(data).Finish());
  RETURN_IF_ERROR(connection->UploadData(spec.scoring().data(), data));
  ASSIGN_OR_RETURN(const v1::Experiment experiment,
                   SubmitAndWatch(*connection, global.server, spec, options.priority, StopOnInterrupt()));
  RETURN_IF_ERROR(GetOutcomeStatus(experiment));
  RETURN_IF_ERROR(connection->DownloadArtifact(experiment.trials().at(0).artifacts().at(0), output_path,
                                               kDefaultFileMode));

  const std::string path = EscapeControlCharacters(options.output_path.string());
  if (global.json) {
    std::cout << nlohmann::ordered_json({{"path", path}, {"samples", row_count}, {"id", experiment.id()}})
              << "\n";
  } else {
    std::cout << "Wrote " << FormatCount(row_count, "score") << " to " << path << "\n";
  }
  return absl::OkStatus();
}

}  // namespace discern
