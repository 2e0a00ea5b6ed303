#pragma once

#include <future>
#include <memory>

#include "common/data/circuit_source.h"
#include "common/data/trial_resources.h"
#include "worker/evaluation/overlap.h"
#include "worker/models/saved_model.h"
#include "worker/runtime/backend.h"

namespace discern {

// Returns a future of `function`'s result. With a GPU, which leaves the host's cores idle, it starts at once
// on a new thread. Otherwise it runs when the caller waits for the future.
template <class Function>
auto StartHostTask(Backend backend, Function function) {
  return std::async(backend.use_gpu_kernels ? std::launch::async : std::launch::deferred,
                    std::move(function));
}

// Builds an OverlapAnalysis from the training samples of every spec in a model's history. A GPU generates
// those samples and passes them through a Bloom filter of the test samples, so that the host generates only
// the few that may match. Not thread-safe.
class OverlapSearch {
 public:
  // The last spec of `history` is that of `source`, and both must outlive the search. `resources` must have
  // the plug-ins and uploads of every spec in `history`. With a GPU, indexing the first `test_samples` test
  // samples starts at once in the background.
  OverlapSearch(const CircuitSource& source, const History& history, uint32_t test_samples, Backend backend,
                const TrialResources& resources);

  // Blocks until all training samples have been added to the analysis. Call it only once.
  std::unique_ptr<OverlapAnalysis> Run();

 private:
  OverlapAnalysis& WaitForAnalysis();
  // Adds the first `count` training samples, which the host generates.
  void AddAllSamples(const SampleSource& training_source, uint64_t count);
  // Filters the first `count` training samples on the GPU. Returns the indices of those that pass, except any
  // that it has already added to bound the size of the list.
  std::vector<uint64_t> FilterSamples(const CircuitSource& training_source, uint64_t count);
  void AddSamplesAt(const SampleSource& training_source, std::span<const uint64_t> indices);
  void BuildFilter();

  const CircuitSource& source_;
  const History& history_;
  const uint32_t test_samples_;
  const Backend backend_;
  const TrialResources resources_;
  std::future<std::unique_ptr<OverlapAnalysis>> pending_analysis_;
  std::unique_ptr<OverlapAnalysis> analysis_;
  // The storage of a BloomFilter of the test samples. Undefined until BuildFilter is called.
  at::Tensor filter_flags_;
};

}  // namespace discern
