// The LSTM and BiLSTM of MIND-Crypt.

#include "common/models/architecture.h"
#include "common/models/model_fields.h"

namespace discern {
namespace {

absl::Status ResolveLstm(v1::Spec& spec) {
  // At the general default learning rate, some runs saturate their gates and learn nothing.
  if (!spec.training().has_learning_rate()) spec.mutable_training()->set_learning_rate(0.002);
  v1::Lstm& lstm = *spec.mutable_model()->mutable_lstm();
  if (!lstm.has_layers()) lstm.set_layers(2);
  if (!lstm.has_cells()) lstm.set_cells(200);
  if (!lstm.has_bidirectional()) lstm.set_bidirectional(false);
  RETURN_IF_ERROR(CheckRange("model.lstm.layers", lstm.layers(), 1, kMaxLayers));
  RETURN_IF_ERROR(CheckRange("model.lstm.cells", lstm.cells(), 1, kMaxWidth / 4));
  RETURN_IF_ERROR(ResolveActivationAndDropout(lstm, "model.lstm", v1::ACTIVATION_TANH));
  return ResolveDenseSection(lstm, "model.lstm", {256}, v1::ACTIVATION_RELU);
}

absl::StatusOr<NetworkDescriptor> BuildLstm(const v1::Model& model, const SampleShape& shape) {
  const v1::Lstm& lstm = model.lstm();
  NetworkDescriptor descriptor(shape, InputLayout::kWordsAsChannels);
  for (uint32_t i = 0; i < lstm.layers(); ++i) {
    descriptor.AddLstm(absl::StrCat("lstm.", i),
                       {.cells = lstm.cells(),
                        .activation = ToActivation(lstm.activation()),
                        .returns_sequence = i + 1 < lstm.layers()},
                       lstm.bidirectional(), "model.lstm.cells");
  }
  descriptor.lstm_dropout = lstm.dropout();
  AddDenseSection(lstm, "model.lstm", /*has_batch_norm=*/false, descriptor);
  return descriptor;
}

}  // namespace

Architecture MakeLstmArchitecture() {
  return {.name = "lstm",
          .description = "MIND-Crypt's LSTM, or with bidirectional its BiLSTM",
          .reads_bits = true,
          .reads_reals = false,
          .resolve = ResolveLstm,
          .build = BuildLstm};
}

}  // namespace discern
