#include "worker/kinds/trial_model.h"

#include <ATen/Parallel.h>

#include <ranges>

#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/planning/network.h"
#include "common/schema/names.h"
#include "worker/kinds/kind.h"
#include "worker/runtime/device.h"

namespace discern {
namespace {

absl::Status CheckSlotMemory(const v1::Spec& spec, const NetworkDescriptor& descriptor, const Slot& slot) {
  const auto estimate_memory = GetWorkerKind(spec).estimate_memory;
  return CheckMemory(spec, descriptor, estimate_memory != nullptr ? estimate_memory(spec) : KindMemory(),
                     at::get_num_threads(), slot.memory);
}

v1::Provenance MakeTrialProvenance(const v1::Spec& spec, c10::Device device) {
  v1::Provenance provenance = DescribeProvenance(device, spec.training().precision());
  // A warm start may list two versions of one plug-in. The first is the one in use, so it is written last.
  for (const v1::Plugin& plugin : std::views::reverse(spec.plugins()))
    (*provenance.mutable_plugins())[plugin.name()] = plugin.sha256();
  return provenance;
}

}  // namespace

absl::StatusOr<std::unique_ptr<TrialModel>> BuildTrialModel(const TrialContext& trial, v1::Spec spec,
                                                            const TrialModelOptions& options,
                                                            v1::Result& result) {
  auto model = std::make_unique<TrialModel>();
  model->spec = std::move(spec);
  if (options.saved_model) {
    ASSIGN_OR_RETURN(model->history, ReadHistory(*options.saved_model));
  }
  const c10::Device device = trial.slot.backend.device;
  ASSIGN_OR_RETURN(const NetworkDescriptor descriptor, BuildNetworkDescriptor(model->spec));
  ASSIGN_OR_RETURN(const v1::Training::Precision precision,
                   ChoosePrecision(model->spec.training().precision(), device, descriptor));
  model->spec.mutable_training()->set_precision(precision);
  if (options.checks_memory) RETURN_IF_ERROR(CheckSlotMemory(model->spec, descriptor, trial.slot));
  *result.mutable_provenance() = MakeTrialProvenance(model->spec, device);
  result.mutable_speed()->set_device(device.str());

  model->network = std::make_unique<Network>(descriptor, model->spec.seed(), trial.slot.backend);
  if (options.saved_model) RETURN_IF_ERROR(LoadWeights(*options.saved_model, model->network->weights()));
  if (const auto make_source = GetKind(model->spec).make_source) {
    model->source = make_source(model->spec, trial.resources);
    model->task = MakeTaskModule(
        {model->spec, *model->source, *model->network, GetActivationType(precision), trial.resources});
  }
  trial.listener.OnLog(
      absl::StrFormat("Running %s with %s on %s, %s, in %s", GetOneofFieldName(model->spec.model()),
                      FormatCount(descriptor.CountWeights(), "weight"), device.str(),
                      FormatCount(result.provenance().threads(), "thread"), GetShortName(precision)));
  return model;
}

v1::Spec MakeBf16Optional(v1::Spec spec) {
  if (spec.training().precision() == v1::Training::PRECISION_BF16)
    spec.mutable_training()->set_precision(v1::Training::PRECISION_AUTO);
  return spec;
}

}  // namespace discern
