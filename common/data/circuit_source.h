#pragma once

#include "absl/base/call_once.h"
#include "common/circuit/circuit.h"
#include "common/data/sample_source.h"

namespace discern {

// The wires of one sample. The members correspond to those of Samples.
struct SampleWires {
  Wire label;
  Wires words;
  Wires group = {};
  Wires iv = {};
};

// A sample source that describes its samples as circuits, which both a CPU and a GPU can run. Thread-safe.
class CircuitSource : public SampleSource {
 public:
  // Adds the gates that compute sample `index` of `stream` to the circuit of `index`. `stream` is the
  // training, validation or test stream.
  virtual SampleWires Trace(RngStream stream, Wire index) const = 0;
  // Whether Trace supports `stream`. A source that returns false for a stream must override Generate.
  virtual bool CanTrace(RngStream /*stream*/) const { return true; }
  // Adds the gates that compute the derived features of a sample from its `words`.
  virtual Wires TraceFeatures(const Wires& /*words*/) const { return {}; }

  void Generate(RngStream stream, const WordBatch& indices, Samples& samples) const override;
  void DeriveFeatures(Samples& samples) const final;

 private:
  // A circuit that is built on first use.
  struct LazyCircuit {
    absl::once_flag once;
    Circuit circuit;
    SampleWires sample;
  };

  mutable std::array<LazyCircuit, 3> stream_circuits_;
  mutable LazyCircuit feature_circuit_;
};

}  // namespace discern
