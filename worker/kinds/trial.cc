#include "worker/kinds/trial.h"

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/ciphers/plugin/load.h"
#include "common/planning/resolve.h"
#include "worker/kinds/kind.h"

namespace discern {
namespace {

// Loads the plug-ins of `spec` from the slot's directory, and maps the files of its uploads.
absl::StatusOr<TrialResources> LoadTrialResources(const v1::Assignment& assignment, const v1::Spec& spec,
                                                  const Slot& slot) {
  TrialResources resources;
  const absl::Status plugin_status = resources.LoadPlugins(spec, ListPluginFiles(slot.plugin_directory));
  // INTERNAL retries the trial, since another worker may still have the missing plug-in.
  if (absl::IsNotFound(plugin_status)) return absl::InternalError(plugin_status.message());
  RETURN_IF_ERROR(plugin_status);
  for (const v1::Upload& upload : spec.uploads()) {
    ASSIGN_OR_RETURN(const auto content, MappedFile::Open(assignment.upload_paths().at(upload.sha256())));
    RETURN_IF_ERROR(resources.AddUpload(upload, content));
  }
  return resources;
}

absl::StatusOr<v1::Result> ResolveAndRunTrial(const v1::Assignment& assignment, const Slot& slot,
                                              TrialListener& listener) {
  // Resolving again rejects what a newer coordinator sent and this worker would otherwise ignore.
  ASSIGN_OR_RETURN(const v1::Spec spec, ResolveSpec(assignment.spec()));
  ASSIGN_OR_RETURN(const TrialResources resources, LoadTrialResources(assignment, spec, slot));
  return GetWorkerKind(spec).run({assignment, spec, resources, slot, listener});
}

}  // namespace

absl::StatusOr<v1::Result> RunTrial(const v1::Assignment& assignment, const Slot& slot,
                                    TrialListener& listener) {
  return CatchExceptions([&]() -> absl::StatusOr<v1::Result> {
    try {
      return ResolveAndRunTrial(assignment, slot, listener);
    } catch (const c10::OutOfMemoryError& error) {
      // LibTorch's message has the requested and the allocated size, and then advice for Python programs.
      const std::string_view message = error.what_without_backtrace();
      // INTERNAL retries the trial, since another process may have filled the GPU's memory.
      return absl::InternalError(absl::StrCat(message.substr(0, message.find(" If reserved")),
                                              " Lower training.batch_size, or the worker's --slots."));
    } catch (const std::range_error& error) {
      return absl::OutOfRangeError(error.what());
    } catch (const c10::Error& error) {
      return absl::InternalError(error.what_without_backtrace());
    }
  });
}

}  // namespace discern
