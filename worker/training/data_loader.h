// Generates samples, and converts them to a network's input tensors.
#pragma once

#include <optional>

#include "common/data/circuit_source.h"
#include "common/models/network_descriptor.h"
#include "worker/kernels/gpu/device_circuit.h"
#include "worker/runtime/backend.h"
#include "worker/training/training_plan.h"

namespace discern {

// A batch of samples, or of the values that a network computed from them.
struct Batch {
  // The network's inputs, [samples, bits] or [samples, 1] for real numbers, or its outputs.
  at::Tensor values;
  // [samples]: uint8 for classes, float64 for real numbers, or int64 for symbols.
  at::Tensor labels;
};

// Whether a GPU, and not the host, should generate the samples for one pass over `stream`. A GPU cannot run a
// plug-in, and a circuit's large table would take longer to copy than the samples.
bool ShouldGenerateOnDevice(const SampleSource& source, RngStream stream);

// The layout and element type of a network's input.
struct InputFormat {
  InputLayout layout;
  // The type that represents one bit.
  at::ScalarType type;
};

// Generates consecutive samples of one stream, for inference. Not thread-safe.
class StreamReader {
 public:
  // `source` must outlive the reader.
  StreamReader(const SampleSource& source, RngStream stream, InputFormat format, Backend backend);

  // Returns the maximum number of samples that one ReadBatch call should request.
  int64_t GetMaxRowCount() const { return circuit_ ? circuit_->GetMaxRowCount() : INT64_MAX; }
  // Returns the samples [begin, end). The values are on the device, and the labels are there or on the CPU.
  Batch ReadBatch(uint64_t begin, uint64_t end);

 private:
  const SampleSource& source_;
  const RngStream stream_;
  const InputFormat format_;
  const at::Device device_;
  // Set if the device generates the samples.
  std::optional<DeviceCircuit> circuit_;
};

// Generates training batches on a device, with no copy from the host unless the cipher is a plug-in. A GPU
// generates many batches in one launch, since a single batch would leave most of it idle. Not thread-safe.
class DataLoader {
 public:
  // `spec` must be resolved, and `source` must outlive the loader.
  DataLoader(const v1::Spec& spec, const CircuitSource& source, InputFormat format, Backend backend);

  // Selects the batch that LoadBatch returns, and generates it if a GPU's buffer lacks it. Returns its first
  // row in that buffer.
  int64_t SelectBatch(const BatchRange& batch);
  // Returns the selected batch. `first_row` points to the result of SelectBatch in the device's memory, so
  // that a CUDA graph can replay this call for another batch.
  Batch LoadBatch(const int64_t* first_row) const;

 private:
  const SampleShape shape_;
  const InputFormat format_;
  const Backend backend_;
  const int samples_per_item_;
  const uint64_t rows_per_epoch_;
  // Maps a sample's position, counted across all epochs, to its label followed by its input words.
  DeviceCircuit circuit_;
  // The position and size of the selected batch, in samples.
  uint64_t first_index_ = 0;
  int64_t row_count_ = 0;
  // The circuit's outputs, starting at position `buffer_first_index_`. Their address does not change, since a
  // replayed CUDA graph reads it.
  at::Tensor buffer_;
  uint64_t buffer_first_index_ = 0;
  int64_t buffer_row_count_;
};

}  // namespace discern
