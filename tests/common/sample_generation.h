#pragma once

#include "common/kinds/kind.h"
#include "tests/support.h"

namespace discern {

struct Sample {
  uint64_t label;
  Words words;
  bool operator==(const Sample&) const = default;
};

// Returns the samples [begin, end) of `stream`, with derived features, for the spec `yaml` with a fixed seed.
inline std::vector<Sample> GenerateSamples(const std::string& yaml, RngStream stream, uint64_t begin,
                                           uint64_t end) {
  const v1::Spec spec = ResolveSpecOrDie("seed: 5\n" + yaml);
  const auto source = GetKind(spec).make_source(spec, TrialResources());
  std::vector<Sample> generated;
  ForEachSampleBatch(*source, stream, begin, end, [&](Samples& samples, uint64_t, int count) {
    source->DeriveFeatures(samples);
    for (int lane = 0; lane < count; ++lane) {
      Sample& sample = generated.emplace_back(samples.labels[lane]);
      for (const WordBatch& word : samples.words) sample.words.push_back(word[lane]);
    }
  });
  return generated;
}

}  // namespace discern
