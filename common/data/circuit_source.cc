#include "common/data/circuit_source.h"

namespace discern {

void CircuitSource::Generate(RngStream stream, const WordBatch& indices, Samples& samples) const {
  LazyCircuit& stream_circuit = stream_circuits_.at(static_cast<int>(stream));
  SampleWires& sample = stream_circuit.sample;
  absl::call_once(stream_circuit.once, [&] {
    sample = Trace(stream, stream_circuit.circuit.AddInputs(1)[0]);
    sample.group = stream_circuit.circuit.MakeContiguous(sample.group);
    sample.iv = stream_circuit.circuit.MakeContiguous(sample.iv);
  });
  std::vector<WordBatch>& wires = samples.scratch;
  wires.resize(stream_circuit.circuit.wire_count());
  wires[0] = indices;
  stream_circuit.circuit.Run(wires);
  samples.labels = wires[sample.label.index];
  samples.words.resize(shape().input_words);
  for (size_t i = 0; i < sample.words.size(); ++i) samples.words[i] = wires[sample.words[i].index];
  samples.group = GetWireValues(sample.group, wires);
  samples.iv = GetWireValues(sample.iv, wires);
}

void CircuitSource::DeriveFeatures(Samples& samples) const {
  const int words = shape().words;
  if (shape().input_words == words) return;
  Wires& features = feature_circuit_.sample.words;
  absl::call_once(feature_circuit_.once,
                  [&] { features = TraceFeatures(feature_circuit_.circuit.AddInputs(words)); });
  std::vector<WordBatch>& wires = samples.feature_scratch;
  wires.resize(feature_circuit_.circuit.wire_count());
  std::copy_n(samples.words.begin(), words, wires.begin());
  feature_circuit_.circuit.Run(wires);
  for (size_t i = 0; i < features.size(); ++i) samples.words[words + i] = wires[features[i].index];
}

}  // namespace discern
