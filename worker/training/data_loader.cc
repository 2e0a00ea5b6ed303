#include "worker/training/data_loader.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include "absl/log/check.h"
#include "common/data/bits.h"
#include "common/kinds/kind.h"
#include "worker/kernels/gpu/launch.h"
#include "worker/kernels/gpu/sample_kernels.h"

namespace discern {
namespace {

// The maximum number of batches that one run of the circuit generates. The CPU's value applies only when it
// runs the GPU kernels, and is above 1 so that tests cover the buffering.
constexpr int64_t kBatchesPerGpuRun = 32;
constexpr int64_t kBatchesPerCpuRun = 3;
// The largest circuit table that is copied to a GPU for one pass: 16 MiB.
constexpr size_t kMaxCopiedTableWords = 1 << 21;

at::ScalarType GetLabelType(const SampleShape& shape) {
  if (shape.is_real) return at::kDouble;
  return shape.label_bits > 0 ? at::kLong : at::kByte;
}

Batch AllocateBatch(const SampleShape& shape, at::ScalarType type, int64_t row_count, at::Device device) {
  const at::TensorOptions options(device);
  return {at::empty({row_count, shape.is_real ? 1 : int64_t{shape.word_bits} * shape.input_words},
                    options.dtype(shape.is_real ? at::kDouble : type)),
          at::empty({row_count}, options.dtype(GetLabelType(shape)))};
}

// A Batch in the host's memory, which is filled up to kLanes samples at a time.
class HostBatch {
 public:
  HostBatch(SampleShape shape, InputFormat format, int64_t row_count)
      : shape_(shape),
        layout_(format.layout),
        batch_(AllocateBatch(shape, format.type, row_count, at::kCPU)) {}

  const Batch& batch() const { return batch_; }

  // Writes the first `count` lanes of `labels` and `words` to the rows that start at `row`. Threads may write
  // different rows concurrently.
  void StoreSamples(int64_t row, int count, const WordBatch& labels, ConstWordBatchSpan words) const {
    if (GetLabelType(shape_) == at::kByte) {
      std::copy_n(labels.begin(), count, batch_.labels.data_ptr<uint8_t>() + row);
    } else {
      std::memcpy(static_cast<uint64_t*>(batch_.labels.data_ptr()) + row, labels.data(),
                  count * sizeof(uint64_t));
    }
    if (shape_.is_real) {
      std::memcpy(batch_.values.data_ptr<double>() + row, words[0].data(), count * sizeof(double));
    } else if (batch_.values.scalar_type() == at::kFloat) {
      UnpackInputBits<float>(row, count, words);
    } else {
      UnpackInputBits<at::BFloat16>(row, count, words);
    }
  }

 private:
  template <class T>
  void UnpackInputBits(int64_t row, int count, ConstWordBatchSpan words) const {
    T* const first_value = batch_.values.data_ptr<T>() + row * batch_.values.size(1);
    if (layout_ == InputLayout::kFlat) {
      UnpackBitsWordMajor<T>(words, shape_.word_bits, count, first_value);
    } else {
      UnpackBitsChannelsLast<T>(words, shape_.word_bits, count, first_value);
    }
  }

  const SampleShape shape_;
  const InputLayout layout_;
  const Batch batch_;
};

// Builds a Batch on the device from `row_count` rows of `outputs`, which a circuit of TraceInputs computed.
// It starts at row `*first_row`, which is in the device's memory, or at row 0 if that is null.
Batch UnpackBatch(const at::Tensor& outputs, const int64_t* first_row, int64_t row_count,
                  const SampleShape& shape, InputFormat format) {
  Batch batch = AllocateBatch(shape, format.type, row_count, outputs.device());
  const auto column_count = static_cast<int>(batch.values.size(1));
  const bool words_as_channels = format.layout == InputLayout::kWordsAsChannels;
  const bool has_classes = GetLabelType(shape) == at::kByte;
  MapRows(outputs.device(), row_count, column_count,
          UnpackSamplesKernel{
              .labels_and_words = static_cast<const uint64_t*>(outputs.const_data_ptr()),
              .stride = outputs.stride(0),
              .first_row = first_row,
              .word_bits = shape.word_bits,
              .words_as_channels = words_as_channels,
              .inner_size = Divisor(words_as_channels ? shape.input_words : shape.word_bits),
              .bits = shape.is_real ? TensorView()
                                    : TensorView{batch.values.data_ptr(), format.type == at::kBFloat16,
                                                 column_count, column_count},
              .reals = shape.is_real ? static_cast<uint64_t*>(batch.values.data_ptr()) : nullptr,
              .byte_labels = has_classes ? batch.labels.data_ptr<uint8_t>() : nullptr,
              .word_labels = has_classes ? nullptr : static_cast<uint64_t*>(batch.labels.data_ptr())});
  return batch;
}

// Adds the gates for sample `index` of `stream`. Returns its label, its words, and its derived features.
Wires TraceInputs(const CircuitSource& source, RngStream stream, Wire index) {
  const SampleWires sample = source.Trace(stream, index);
  return Join(Join({sample.label}, sample.words), source.TraceFeatures(sample.words));
}

// Adds the gates that map `index`, a position counted across all epochs, to an index in the training stream.
// With training.reuse_samples, each later epoch is a pseudorandom permutation of the first epoch's items.
Wire TraceTrainingIndex(const v1::Spec& spec, int samples_per_item, Wire index) {
  if (!spec.training().reuse_samples()) return index;
  const uint64_t item_count = spec.training().samples();
  const Wire epoch = index / (item_count * samples_per_item);
  const Wire position = index - epoch * (item_count * samples_per_item);
  const Wire item =
      Shuffle(item_count, GenerateRandomWords(spec.seed(), RngStream::kShuffle, epoch, 64, kShuffleKeyCount),
              position / samples_per_item);
  // The first epoch is not permuted: its samples are already random, and a run that stops early has then used
  // a prefix of the stream.
  return Select(Equal(epoch, 0), item * samples_per_item + position % samples_per_item, position);
}

}  // namespace

bool ShouldGenerateOnDevice(const SampleSource& source, RngStream stream) {
  const auto* circuit_source = dynamic_cast<const CircuitSource*>(&source);
  if (circuit_source == nullptr || !circuit_source->CanTrace(stream)) return false;
  Circuit circuit;
  circuit_source->Trace(stream, circuit.AddInputs(1)[0]);
  return !circuit.RequiresCpu() && circuit.table().size() <= kMaxCopiedTableWords;
}

StreamReader::StreamReader(const SampleSource& source, RngStream stream, InputFormat format, Backend backend)
    : source_(source), stream_(stream), format_(format), device_(backend.device) {
  if (!backend.use_gpu_kernels || !ShouldGenerateOnDevice(source, stream)) return;
  circuit_.emplace(
      [&](Wire index) { return TraceInputs(dynamic_cast<const CircuitSource&>(source), stream, index); },
      device_);
}

Batch StreamReader::ReadBatch(uint64_t begin, uint64_t end) {
  const auto row_count = static_cast<int64_t>(end - begin);
  if (circuit_)
    return UnpackBatch(circuit_->Run(begin, row_count), nullptr, row_count, source_.shape(), format_);
  const HostBatch host_batch(source_.shape(), format_, row_count);
  at::parallel_for(0, row_count, kLanes, [&](int64_t first, int64_t last) {
    ForEachSampleBatch(source_, stream_, begin + first, begin + last,
                       [&](Samples& samples, uint64_t position, int count) {
                         source_.DeriveFeatures(samples);
                         host_batch.StoreSamples(static_cast<int64_t>(position - begin), count,
                                                 samples.labels, samples.words);
                       });
  });
  return {host_batch.batch().values.to(device_), host_batch.batch().labels};
}

DataLoader::DataLoader(const v1::Spec& spec, const CircuitSource& source, InputFormat format, Backend backend)
    : shape_(source.shape()),
      format_(format),
      backend_(backend),
      samples_per_item_(GetKind(spec).samples_per_item()),
      rows_per_epoch_(spec.training().samples() * samples_per_item_),
      circuit_(
          [&](Wire index) {
            return TraceInputs(source, RngStream::kTrain, TraceTrainingIndex(spec, samples_per_item_, index));
          },
          backend.device) {
  const auto rows_per_batch =
      static_cast<int64_t>(std::min<uint64_t>(uint64_t{spec.training().batch_size()} * samples_per_item_,
                                              rows_per_epoch_ > 0 ? rows_per_epoch_ : UINT64_MAX));
  const int64_t batch_count = backend.device.is_cpu() ? kBatchesPerCpuRun : kBatchesPerGpuRun;
  // The host generates a plug-in's samples one batch at a time, while the device runs the preceding steps.
  buffer_row_count_ =
      circuit_.circuit().RequiresCpu()
          ? rows_per_batch
          : rows_per_batch * std::clamp<int64_t>(circuit_.GetMaxRowCount() / rows_per_batch, 1, batch_count);
}

int64_t DataLoader::SelectBatch(const BatchRange& batch) {
  first_index_ = batch.epoch * rows_per_epoch_ + batch.begin * samples_per_item_;
  row_count_ = static_cast<int64_t>(batch.end - batch.begin) * samples_per_item_;
  if (!backend_.use_gpu_kernels) return 0;
  CHECK_LE(row_count_, buffer_row_count_);
  if (!buffer_.defined() || first_index_ < buffer_first_index_ ||
      first_index_ + row_count_ > buffer_first_index_ + buffer_row_count_) {
    buffer_first_index_ = first_index_;
    buffer_ = circuit_.Run(buffer_first_index_, buffer_row_count_);
  }
  return static_cast<int64_t>(first_index_ - buffer_first_index_);
}

Batch DataLoader::LoadBatch(const int64_t* first_row) const {
  if (backend_.use_gpu_kernels) return UnpackBatch(buffer_, first_row, row_count_, shape_, format_);
  const HostBatch host_batch(shape_, format_, row_count_);
  circuit_.RunOnHost(first_index_, row_count_, [&](int64_t row, int count, ConstWordBatchSpan outputs) {
    host_batch.StoreSamples(row, count, outputs[0], outputs.subspan(1));
  });
  return host_batch.batch();
}

}  // namespace discern
