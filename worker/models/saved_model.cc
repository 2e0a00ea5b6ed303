#include "worker/models/saved_model.h"

#include <nlohmann/json.hpp>

#include "common/base/status.h"
#include "common/planning/resolve.h"
#include "common/schema/writer.h"
#include "google/protobuf/json/json.h"
#include "worker/models/tensor_file.h"

namespace discern {
namespace {

using Json = nlohmann::json;

constexpr const char* kWeightsFormatVersion = "1";

absl::StatusOr<Safetensors> ParseWeightsFile(std::string_view content) {
  ASSIGN_OR_RETURN(Safetensors file, Safetensors::Parse(content));
  if (file.metadata["discern_format"] == kWeightsFormatVersion) return file;
  return absl::FailedPreconditionError("the saved weights are from a newer discern than this worker");
}

}  // namespace

std::string SaveModel(const Weights& weights, const History& history) {
  Json ancestors = Json::array();
  for (size_t i = 0; i + 1 < history.size(); ++i) ancestors.push_back(Json::parse(ToJson(history[i])));
  return WriteTensors(weights.by_name(), {.metadata = {{"discern_format", kWeightsFormatVersion},
                                                       {"spec", ToJson(history.back())},
                                                       {"ancestors", ancestors.dump()}},
                                          .tensors = {}});
}

absl::StatusOr<History> ReadHistory(std::string_view content) {
  ASSIGN_OR_RETURN(Safetensors file, ParseWeightsFile(content));
  file.metadata.try_emplace("ancestors", "[]");
  Json specs = Json::parse(file.metadata["ancestors"]);
  specs.push_back(Json::parse(file.metadata["spec"]));
  History history;
  for (const Json& spec_json : specs) {
    v1::Spec spec;
    RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(spec_json.dump(), &spec));
    ASSIGN_OR_RETURN(history.emplace_back(), ResolveSpec(spec));
  }
  return history;
}

absl::Status LoadWeights(std::string_view content, const Weights& weights) {
  ASSIGN_OR_RETURN(const Safetensors file, ParseWeightsFile(content));
  return ReadTensors(file, weights.by_name());
}

}  // namespace discern
