// The prediction kind. The network's outputs are the log-odds of each bit of a stream's next symbol.

#include <ATen/ops/arange.h>

#include "common/base/text.h"
#include "worker/evaluation/classification.h"
#include "worker/kinds/kind.h"
#include "worker/kinds/prediction/model_selection.h"

namespace discern {
namespace {

class NextSymbolTask : public TaskModule {
 public:
  explicit NextSymbolTask(const TaskContext& context)
      : TaskModule(context),
        bit_shifts_(at::arange(source().shape().label_bits, at::TensorOptions(at::kLong))),
        device_bit_shifts_(bit_shifts_.to(network().backend().device)) {}

  at::Tensor ComputeLoss(const ForwardOptions& options) override {
    const Batch batch = LoadTrainingBatch(options);
    return ComputeBinaryLoss(spec().training().loss(), Forward(batch.values, options),
                             UnpackSymbolBits(batch.labels, device_bit_shifts_));
  }

  v1::Validation Validate() override {
    const Batch scored =
        RunInference(source(), RngStream::kValidation, spec().evaluation().validation_samples());
    const at::Tensor target_bits = UnpackSymbolBits(scored.labels, bit_shifts_);
    const auto correct_count = scored.values.gt(0).eq(target_bits).sum().item<int64_t>();
    v1::Validation validation;
    validation.set_accuracy(ComputeRatio(correct_count, target_bits.numel()));
    validation.set_loss(
        ComputeBinaryLoss(spec().training().loss(), scored.values, target_bits).item<double>());
    return validation;
  }

  void Test(const History& /*history*/, v1::Result& result) const override {
    SelectAndTestPredictor(
        spec(), dynamic_cast<const PredictionSource&>(source()),
        [&](RngStream stream, uint32_t sample_count) { return PredictSymbols(stream, sample_count); },
        result);
  }

 private:
  // Returns [symbols, bits], with the least significant bit first.
  static at::Tensor UnpackSymbolBits(const at::Tensor& symbols, const at::Tensor& bit_shifts) {
    return symbols.unsqueeze(1).bitwise_right_shift(bit_shifts).bitwise_and_(1);
  }

  at::Tensor Forward(const at::Tensor& inputs, const ForwardOptions& options) const override {
    return ComputeFeatures(inputs, options).slice(1, 0, bit_shifts_.numel()).to(at::kFloat);
  }

  // Returns the predicted symbol for each of the first `sample_count` samples of `stream`.
  std::vector<uint64_t> PredictSymbols(RngStream stream, uint32_t sample_count) const {
    const auto predict_batch = [&](const at::Tensor& inputs) {
      return Forward(inputs, ForwardOptions())
          .gt(0)
          .to(at::kLong)
          .bitwise_left_shift(device_bit_shifts_)
          .sum(1);
    };
    const at::Tensor symbols = MapStream(source(), stream, sample_count, 1, predict_batch).values;
    const auto predictions = AsSpan<int64_t>(symbols);
    return {predictions.begin(), predictions.end()};
  }

  // int64 [bits]: 0, 1, 2 and so on, on the CPU and on the network's device.
  const at::Tensor bit_shifts_;
  const at::Tensor device_bit_shifts_;
};

// The whole of a generator's stream is stored, with its symbols packed.
KindMemory EstimatePredictionMemory(const v1::Spec& spec) {
  const v1::Prediction& prediction = spec.prediction();
  return {
      .extra_items = {{prediction.generator().bits() / 8.0 * static_cast<double>(prediction.length()),
                       "prediction.length", "a stream of " + FormatCount(prediction.length(), "symbol")}}};
}

}  // namespace

WorkerKind MakePredictionWorkerKind() {
  return {.name = "prediction",
          .make_task = MakeTask<NextSymbolTask>,
          .estimate_memory = EstimatePredictionMemory};
}

}  // namespace discern
