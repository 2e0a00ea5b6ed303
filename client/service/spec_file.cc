#include "client/service/spec_file.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "client/service/plugins.h"
#include "common/base/file.h"
#include "common/base/status.h"
#include "common/data/uploads.h"
#include "common/kinds/kind.h"
#include "common/planning/grid.h"
#include "common/planning/trials.h"
#include "common/schema/field_error.h"
#include "common/schema/yaml_reader.h"

namespace discern {
namespace {

absl::Status AnnotateOverrideError(const absl::Status& error) {
  return absl::InvalidArgumentError(absl::StrCat("--set ", error.message()));
}

// Prefixes a field's `error` with the field's origin: "--set" if it or an enclosing section is in
// `overridden_paths`, and otherwise the file and line. An omitted field gets the line of its section.
absl::Status AddErrorLocation(const absl::Status& error, const SpecSource& source, const FieldLines& lines,
                              const std::set<std::string>& overridden_paths) {
  // The field's path, then those of the enclosing sections from the innermost.
  std::vector<std::string> paths = {GetErrorPath(error)};
  while (paths.back().contains('.')) paths.push_back(paths.back().substr(0, paths.back().rfind('.')));
  if (std::ranges::any_of(paths, [&](const std::string& path) { return overridden_paths.contains(path); }))
    return AnnotateOverrideError(error);
  if (source.built_spec) return absl::InvalidArgumentError(error.message());
  const auto path_in_file =
      std::ranges::find_if(paths, [&](const std::string& path) { return lines.contains(path); });
  const std::string line =
      path_in_file == paths.end() ? "" : absl::StrCat(", line ", lines.at(*path_in_file));
  return absl::InvalidArgumentError(absl::StrCat(source.path.string(), line, ": ", error.message()));
}

// Returns the spec of `source`, before overrides. Fills `lines` if it comes from YAML.
absl::StatusOr<v1::Spec> ReadBaseSpec(const SpecSource& source, FieldLines& lines) {
  if (source.built_spec) return *source.built_spec;
  const absl::StatusOr<std::string> yaml =
      !source.yaml.empty() ? source.yaml
                           : ReadFile(source.path == "-" ? "/dev/stdin" : source.path, kMaxSpecBytes);
  if (!yaml.ok()) return absl::InvalidArgumentError(yaml.status().message());
  v1::Spec spec;
  if (const absl::Status status = ReadSpec(*yaml, spec, lines); !status.ok())
    return AddErrorLocation(status, source, lines, {});
  return spec;
}

// Applies each "PATH=VALUE" to `spec`, and returns the canonical paths of the fields that were set.
absl::StatusOr<std::set<std::string>> ApplyOverrides(std::span<const std::string> overrides, v1::Spec& spec) {
  std::set<std::string> overridden_paths;
  for (const std::string& assignment : overrides) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos || equals + 1 == assignment.size())
      return absl::InvalidArgumentError("--set takes PATH=VALUE, not " + QuoteForMessage(assignment));
    const absl::StatusOr<std::string> path =
        SetField(spec, assignment.substr(0, equals), assignment.substr(equals + 1));
    if (!path.ok()) return AnnotateOverrideError(path.status());
    overridden_paths.insert(*path);
  }
  return overridden_paths;
}

// Rejects an override of a field that a sweep sets again. `swept_fields` is the valid map at `sweep_path`,
// and its keys are field paths.
template <class Map>
absl::Status CheckOverridesAreNotSwept(const std::set<std::string>& overridden_paths, const Map& swept_fields,
                                       std::string_view sweep_path) {
  for (const auto& [key, values] : swept_fields) {
    const std::string swept_path = FormatFieldPath(FindFields(key).value());
    for (const std::string& path : overridden_paths) {
      if (IsPathWithin(path, swept_path))
        return AnnotateOverrideError(
            FieldError(path, absl::StrCat("has no effect, since ", sweep_path, " sets ", swept_path)));
    }
  }
  return absl::OkStatus();
}

// Reads a file that the spec's `uploads` describe as `recorded`, and fails unless that gives the recorded
// data. The result keeps the recorded description, which decides how the data is interpreted.
absl::StatusOr<PreparedUpload> RereadRecordedFile(const std::filesystem::path& path,
                                                  const v1::Upload& recorded) {
  constexpr std::string_view kAdvice =
      ". To run on the recorded data, move the file away, and the server's copy is used. To run on the file "
      "as it is now, add --set uploads=null";
  absl::StatusOr<PreparedUpload> upload = ReadDataFile(path, recorded.file(), recorded.use());
  if (!upload.ok())
    return absl::Status(upload.status().code(), absl::StrCat(upload.status().message(), kAdvice));
  // The packed data is padded with zeros, so its SHA-256 alone does not fix its length.
  if (const v1::Upload& actual = upload->description;
      actual.sha256() != recorded.sha256() ||
      actual.count() * actual.bits() != recorded.count() * recorded.bits()) {
    return absl::InvalidArgumentError(absl::StrCat(
        path.string(), " does not give the data that the spec's uploads record (SHA-256 ", recorded.sha256(),
        "): the file has changed, or this version of discern reads it differently", kAdvice));
  }
  upload->description = recorded;
  return upload;
}

// Reads each data file that a trial of the grid names into `uploads`, and replaces `spec.uploads` with their
// descriptions. If `spec` already describes a file, as a recorded spec does, and the file is missing or is a
// stream, keeps that description, so that the server's copy is used.
absl::Status ReadDataFiles(const SpecSource& source, v1::Spec& spec, std::vector<PreparedUpload>& uploads) {
  // Only its `uploads` are set, so that FindUpload can search the descriptions made so far.
  v1::Spec described;
  absl::Status read_status;
  const auto read_file = [&](const v1::DataFile& file, v1::Upload::Use use) {
    if (FindUpload(described, file, use) != nullptr) return absl::OkStatus();
    const bool is_pipe = file.path() == "-";
    const std::filesystem::path path = is_pipe ? "/dev/stdin" : source.path.parent_path() / file.path();
    std::error_code ignored;
    const v1::Upload* recorded = FindUpload(spec, file, use);
    if (recorded != nullptr && (is_pipe || !std::filesystem::exists(path, ignored) ||
                                std::filesystem::is_character_file(path, ignored))) {
      *described.add_uploads() = *recorded;
      return absl::OkStatus();
    }
    absl::StatusOr<PreparedUpload> upload =
        recorded != nullptr ? RereadRecordedFile(path, *recorded) : ReadDataFile(path, file, use);
    read_status = upload.status();
    // The file is ambiguous, and the message suggests flags of `discern predict`.
    if (absl::IsFailedPrecondition(read_status)) {
      const bool needs_field_hint = !source.built_spec && use != v1::Upload::USE_LABELLED;
      read_status = absl::InvalidArgumentError(absl::StrCat(
          read_status.message(), needs_field_hint ? " (in a spec, these are fields of `file`)" : ""));
    }
    if (upload.ok()) *described.add_uploads() = uploads.emplace_back(*std::move(upload)).description;
    return read_status;
  };
  // An error in the grid itself is ignored here, because PlanTrials reports it with its line.
  ForEachGridTrial(spec, [&](const v1::Trial& trial) {
    for (const FileReference& reference : ListFiles(trial.spec())) {
      if (!reference.file->path().empty()) RETURN_IF_ERROR(read_file(*reference.file, reference.use));
    }
    return absl::OkStatus();
  }).IgnoreError();
  *spec.mutable_uploads() = described.uploads();
  return read_status;
}

}  // namespace

absl::StatusOr<LoadedSpec> LoadSpec(const SpecSource& source) {
  FieldLines lines;
  ASSIGN_OR_RETURN(v1::Spec spec, ReadBaseSpec(source, lines));
  ASSIGN_OR_RETURN(const std::set<std::string> overridden_paths, ApplyOverrides(source.overrides, spec));
  for (const std::filesystem::path& file : source.plugin_files) RETURN_IF_ERROR(AddPluginFile(file, spec));
  std::vector<PreparedUpload> uploads;
  RETURN_IF_ERROR(ReadDataFiles(source, spec, uploads));
  absl::StatusOr<std::vector<v1::Trial>> trials = PlanTrials(spec);
  if (source.list_workers != nullptr && IsUnknownCipherError(trials.status())) {
    // If the workers cannot be listed, report the unknown cipher, since a misspelling is the likelier cause.
    RETURN_IF_ERROR(AddWorkerPlugins(source.list_workers().value_or(std::vector<v1::Worker>()), spec));
    trials = PlanTrials(spec);
  }
  if (!trials.ok()) return AddErrorLocation(trials.status(), source, lines, overridden_paths);
  RETURN_IF_ERROR(CheckOverridesAreNotSwept(overridden_paths, spec.sweep().grid(), "sweep.grid"));
  RETURN_IF_ERROR(CheckOverridesAreNotSwept(overridden_paths, spec.sweep().search().space(), "sweep.search"));
  return LoadedSpec{std::move(spec), *std::move(trials), std::move(uploads)};
}

}  // namespace discern
