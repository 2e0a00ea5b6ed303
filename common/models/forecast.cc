// The two networks of the forecasting paper. The available copy of the paper lacks its equations, so both
// expansions of the input are reconstructed from its prose.

#include "common/models/architecture.h"
#include "common/models/model_fields.h"

namespace discern {
namespace {

absl::Status ResolveForecast(v1::Spec& spec) {
  v1::Training& training = *spec.mutable_training();
  if (training.optimizer() == v1::Training::OPTIMIZER_UNSPECIFIED)
    training.set_optimizer(v1::Training::OPTIMIZER_ADAM);
  if (!training.has_batch_size()) training.set_batch_size(35'000);
  // The paper gives no learning rate, so the rate and the constant schedule are Keras's defaults.
  if (!training.has_learning_rate()) training.set_learning_rate(0.001);
  if (training.schedule().shape_case() == v1::Schedule::SHAPE_NOT_SET)
    training.mutable_schedule()->mutable_constant();

  v1::Forecast& forecast = *spec.mutable_model()->mutable_forecast();
  if (forecast.preset() == v1::Forecast::PRESET_UNSPECIFIED)
    forecast.set_preset(v1::Forecast::PRESET_ORIGINAL);
  const bool is_original = forecast.preset() == v1::Forecast::PRESET_ORIGINAL;
  if (!forecast.has_inputs()) forecast.set_inputs(is_original ? 512 : 100);
  if (!is_original && forecast.widths().empty())
    std::fill_n(RepeatedFieldBackInserter(forecast.mutable_widths()), 9, 100);
  RETURN_IF_ERROR(CheckRange("model.forecast.inputs", forecast.inputs(), 1, kMaxWidth));
  return ResolveLayerSizes("model.forecast.widths", *forecast.mutable_widths(), {512, 512, 256, 256});
}

absl::StatusOr<NetworkDescriptor> BuildForecast(const v1::Model& model, const SampleShape& shape) {
  const v1::Forecast& forecast = model.forecast();
  const bool is_original = forecast.preset() == v1::Forecast::PRESET_ORIGINAL;
  NetworkDescriptor descriptor(shape, InputLayout::kFlat);
  descriptor.orthogonal_kernels = true;
  descriptor.initial_bias = is_original ? 0.01 : 0.1;
  // Without batch norm, each sigmoid divides the signal by about 4, until bf16 cannot represent it.
  descriptor.needs_float32 = !is_original;
  descriptor.AddExpansion({.count = forecast.inputs(), .fractions = is_original});
  descriptor.AddDenseLayers(forecast.widths(),
                            {.has_batch_norm = is_original, .activation = Activation::kSigmoid},
                            "model.forecast.widths");
  return descriptor;
}

}  // namespace

Architecture MakeForecastArchitecture() {
  return {.name = "forecast",
          .description = "The forecasting paper's two networks: original and simplified",
          .reads_bits = false,
          .reads_reals = true,
          .resolve = ResolveForecast,
          .build = BuildForecast};
}

}  // namespace discern
