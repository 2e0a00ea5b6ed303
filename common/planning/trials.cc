#include "common/planning/trials.h"

#include <map>

#include "common/base/status.h"
#include "common/data/uploads.h"
#include "common/kinds/kind.h"
#include "common/planning/requirements.h"
#include "common/planning/resolve.h"
#include "common/planning/search_space.h"
#include "common/planning/warm_start.h"
#include "common/schema/field_error.h"
#include "common/schema/yaml_reader.h"

namespace discern {
namespace {

// The limit on the total size of an experiment's trial specs.
constexpr size_t kMaxPlannedBytes = size_t{32} << 20;
// The limit on the size of the search space times the number of grid trials, each of which parses it.
constexpr size_t kMaxSpaceBytes = size_t{4} << 20;

// Removes the plug-ins and uploads that `spec` does not use, so that a trial of a grid over ciphers or files
// does not require a worker that has them all.
void RemoveUnusedResources(v1::Spec& spec) {
  const v1::Spec original = spec.plugins().empty() && spec.uploads().empty() ? v1::Spec() : spec;
  spec.clear_plugins();
  spec.clear_uploads();
  for (const v1::Plugin& plugin : original.plugins()) {
    if (UsesCipher(spec, plugin.name())) *spec.add_plugins() = plugin;
  }
  // A file with no upload is skipped here, and reported by ResolveSpec.
  for (const FileReference& reference : ListFiles(original)) {
    const v1::Upload* upload = FindUpload(original, *reference.file, reference.use);
    if (upload != nullptr && FindUpload(spec, *reference.file, reference.use) == nullptr)
      *spec.add_uploads() = *upload;
  }
}

// Validates `search` at `grid_trial`, and marks in `is_used_by_path` the parameters that can be active there.
absl::Status CheckSearchAtGridTrial(const v1::Search& search, const v1::Trial& grid_trial,
                                    std::map<std::string, bool>& is_used_by_path) {
  if (grid_trial.number() * size_t{GetTrialBudget(search)} > kMaxTrials)
    return FieldError("sweep.search", absl::StrCat("makes more than ", FormatCount(kMaxTrials, "trial"),
                                                   " over the whole grid"));
  if (grid_trial.number() * search.ByteSizeLong() > kMaxSpaceBytes)
    return FieldError("sweep.search.space", "its size times the number of grid trials exceeds 4 MiB");
  RETURN_IF_ERROR(CheckRankable(grid_trial.spec()));
  ASSIGN_OR_RETURN(const SearchSpace space, ReadSearchSpace(search, grid_trial));
  // The unconditional dimensions are set at every point, so they must not conflict with each other.
  v1::Trial probe_trial = grid_trial;
  std::vector<double> point;
  for (const Dimension& dimension : space) {
    point.push_back(dimension.applies && dimension.conditions.empty() ? 0 : kAbsent);
    is_used_by_path[dimension.path] |=
        dimension.applies && std::ranges::all_of(dimension.conditions, [](const auto& condition) {
          return std::ranges::contains(condition.allowed, true);
        });
  }
  const absl::Status status = ApplyPoint(space, point, probe_trial);
  return status.ok() ? status : WrapFieldError(status, "sweep.search.space");
}

// Estimates how many bytes one point of `search` adds to a trial.
size_t EstimatePointBytes(const v1::Search& search) {
  size_t point_bytes = 0;
  for (const auto& [path, parameter] : search.space()) {
    size_t max_choice_bytes = 0;
    for (const auto& choice : parameter.choices().values())
      max_choice_bytes = std::max(max_choice_bytes, choice.ByteSizeLong());
    point_bytes += path.size() + max_choice_bytes;
  }
  return point_bytes;
}

}  // namespace

absl::Status CheckRankable(const v1::Spec& spec) {
  if (const Kind* kind = FindKind(spec); kind != nullptr && !kind->search_error.empty())
    return FieldError("sweep.search", kind->search_error);
  if (!spec.training().has_epochs() || spec.training().epochs() > 0) return absl::OkStatus();
  return FieldError("sweep.search", "needs training, whose validation ranks its points");
}

absl::StatusOr<v1::Spec> ResolveTrial(const v1::Spec& spec, const AncestorLookup& find_ancestor) {
  ASSIGN_OR_RETURN(v1::Spec resolved, ResolveSpec(spec));
  if (spec.start_from().empty() || find_ancestor == nullptr) return resolved;
  ASSIGN_OR_RETURN(const v1::Spec ancestor, find_ancestor(spec.start_from()));
  return ResolveWarmStart(spec, ancestor);
}

absl::StatusOr<std::vector<v1::Trial>> PlanTrials(const v1::Spec& spec, const AncestorLookup& find_ancestor) {
  if (spec.ByteSizeLong() > 4 * kMaxSpecBytes)
    return FieldError("", "the spec exceeds " + FormatCount(4 * kMaxSpecBytes, "byte"));
  RETURN_IF_ERROR(CheckWellFormed(spec));
  const bool has_search = spec.sweep().has_search();
  const v1::Search& search = spec.sweep().search();
  if (has_search) RETURN_IF_ERROR(CheckSearch(search));

  std::vector<v1::Trial> trials;
  std::map<std::string, bool> is_used_by_path;
  size_t total_bytes = 0;
  const size_t point_bytes = EstimatePointBytes(search);
  const auto plan_trial = [&](v1::Trial& grid_trial) {
    if (has_search) RETURN_IF_ERROR(CheckSearchAtGridTrial(search, grid_trial, is_used_by_path));
    if (!has_search) RemoveUnusedResources(*grid_trial.mutable_spec());
    ASSIGN_OR_RETURN(*grid_trial.mutable_spec(), ResolveTrial(grid_trial.spec(), find_ancestor));
    total_bytes += (grid_trial.ByteSizeLong() + point_bytes) * (has_search ? GetTrialBudget(search) : 1);
    if (total_bytes > kMaxPlannedBytes)
      return FieldError("sweep", "the trials' specs add up to more than 32 MiB");
    trials.push_back(std::move(grid_trial));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachGridTrial(spec, plan_trial));
  for (const auto& [path, applies] : is_used_by_path) {
    if (!applies)
      return FieldError("sweep.search.space." + path,
                        "applies to no point: its conditions never hold, or its section is never selected");
  }
  return trials;
}

std::vector<std::string> ListCaveats(std::span<const v1::Trial> trials) {
  std::map<std::string, size_t> counts;
  for (const v1::Trial& trial : trials) ++counts[GetKind(trial.spec()).describe(trial.spec()).caveat];
  counts.erase("");
  std::vector<std::string> caveats;
  caveats.reserve(counts.size());
  for (const auto& [caveat, count] : counts) {
    caveats.push_back(trials.size() > 1 ? absl::StrCat("In ", FormatCount(count, "trial"), ": ", caveat)
                                        : caveat);
  }
  return caveats;
}

}  // namespace discern
