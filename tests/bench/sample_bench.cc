// Measures single-core sample generation, including unpacking to one byte per bit as NumPy scripts store
// samples.

#include <benchmark/benchmark.h>

#include "absl/log/check.h"
#include "common/data/bits.h"
#include "common/kinds/kind.h"
#include "common/planning/resolve.h"
#include "common/schema/yaml_reader.h"

namespace discern {
namespace {

constexpr uint64_t kBatchSize = 5000;

std::unique_ptr<CircuitSource> MakeSourceFromYaml(const std::string& yaml) {
  v1::Spec parsed_spec;
  FieldLines lines;
  CHECK_OK(ReadSpec(yaml, parsed_spec, lines));
  parsed_spec.set_seed(1);
  const v1::Spec spec = ResolveSpec(parsed_spec).value();
  return GetKind(spec).make_source(spec, TrialResources());
}

void Generate(benchmark::State& state, const char* yaml) {
  const auto source = MakeSourceFromYaml(yaml);
  const SampleShape shape = source->shape();
  const size_t bits_per_sample = static_cast<size_t>(shape.words) * shape.word_bits;
  std::vector<uint8_t> inputs(kBatchSize * bits_per_sample);
  std::vector<uint8_t> labels(kBatchSize);
  uint64_t first_index = 0;
  while (state.KeepRunning()) {
    ForEachSampleBatch(*source, RngStream::kTrain, first_index, first_index + kBatchSize,
                       [&](const Samples& samples, uint64_t position, int count) {
                         UnpackBitsWordMajor(ConstWordBatchSpan(samples.words).first(shape.words),
                                             shape.word_bits, count,
                                             &inputs[(position - first_index) * bits_per_sample]);
                         std::copy_n(samples.labels.begin(), count, &labels[position - first_index]);
                       });
    benchmark::DoNotOptimize(inputs.data());
    benchmark::DoNotOptimize(labels.data());
    first_index += kBatchSize;
  }
  state.SetItemsProcessed(static_cast<int64_t>(first_index));
}

BENCHMARK_CAPTURE(Generate, speck32_5_rounds_pairs, "differential: {cipher: speck32/64, rounds: 5}");
BENCHMARK_CAPTURE(Generate, speck32_cbc, "indistinguishability: {cipher: speck32/64}");
BENCHMARK_CAPTURE(Generate, simon128_72_rounds_pairs, "differential: {cipher: simon128/256}");

// Generates pairs of the full-round `cipher` as the default model reads them: with derived features, and
// unpacked to 16 bits per bit.
void GenerateNetworkInputs(benchmark::State& state, const std::string& cipher) {
  const auto source = MakeSourceFromYaml("differential: {cipher: " + cipher + "}");
  const SampleShape shape = source->shape();
  const size_t bits_per_sample = static_cast<size_t>(shape.input_words) * shape.word_bits;
  std::vector<uint16_t> inputs(kBatchSize * bits_per_sample);
  uint64_t first_index = 0;
  for (; state.KeepRunning(); first_index += kBatchSize) {
    ForEachSampleBatch(*source, RngStream::kTrain, first_index, first_index + kBatchSize,
                       [&](Samples& samples, uint64_t position, int count) {
                         source->DeriveFeatures(samples);
                         UnpackBitsChannelsLast(samples.words, shape.word_bits, count,
                                                &inputs[(position - first_index) * bits_per_sample]);
                       });
    benchmark::DoNotOptimize(inputs.data());
  }
  state.SetItemsProcessed(static_cast<int64_t>(first_index));
}

}  // namespace
}  // namespace discern

int main(int argc, char** argv) {
  for (const discern::Cipher& cipher : discern::ListCiphers())
    benchmark::RegisterBenchmark("Feed/" + cipher.name, discern::GenerateNetworkInputs, cipher.name)
        ->MinTime(0.1);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
