#include "worker/evaluation/overlap_search.h"

#include <ATen/Parallel.h>

#include <deque>

#include "common/kinds/kind.h"
#include "worker/kernels/gpu/launch.h"
#include "worker/kernels/gpu/sample_kernels.h"
#include "worker/runtime/watchdog.h"
#include "worker/training/data_loader.h"

namespace discern {
namespace {

constexpr int64_t kSamplesPerProgressReport = 1 << 20;
// Reading the matches synchronizes with the device, so it is done only once for this many samples.
constexpr int64_t kFilterBatchSize = 1 << 23;
// The filter's false positive rate is then about 1 in 1,400, or higher once it has kMaxFilterFlagCount flags.
constexpr uint64_t kFilterFlagsPerKey = 32;
constexpr uint64_t kMaxFilterFlagCount = 1 << 28;

// Generates on a device the SampleKeys of a stream: each sample's words, its group and, if `has_iv`, its IV.
class KeyCircuit {
 public:
  KeyCircuit(const CircuitSource& source, RngStream stream, bool has_iv, at::Device device)
      : word_bits_(source.shape().word_bits),
        circuit_(
            [&](Wire index) {
              SampleWires sample = source.Trace(stream, index);
              if (!has_iv) sample.iv.clear();
              word_counts_ = {static_cast<int>(sample.words.size()), static_cast<int>(sample.group.size()),
                              static_cast<int>(sample.iv.size())};
              return Join(Join(sample.words, sample.group), sample.iv);
            },
            device) {}

  // Returns how many of those three keys a sample has.
  int64_t CountKeys() const { return std::ssize(word_counts_) - std::ranges::count(word_counts_, 0); }

  // Calls visit(keys, first_index, sample_count) for each batch of the samples [begin, end).
  void ForEachBatch(uint64_t begin, uint64_t end,
                    absl::FunctionRef<void(SampleKeys, uint64_t, int64_t)> visit) {
    while (begin < end) {
      const auto count = static_cast<int64_t>(std::min<uint64_t>(circuit_.GetMaxRowCount(), end - begin));
      const at::Tensor words = circuit_.Run(begin, count);
      visit({static_cast<const uint64_t*>(words.const_data_ptr()), words.stride(0), word_bits_, word_counts_},
            begin, count);
      begin += count;
      ReportProgress();
    }
  }

 private:
  const int word_bits_;
  std::array<int, 3> word_counts_ = {};
  DeviceCircuit circuit_;
};

BloomFilter MakeBloomFilterView(const at::Tensor& flags) {
  return {flags.data_ptr<bool>(), static_cast<uint64_t>(flags.numel() - 1)};
}

}  // namespace

OverlapSearch::OverlapSearch(const CircuitSource& source, const History& history, uint32_t test_samples,
                             Backend backend, const TrialResources& resources)
    : source_(source),
      history_(history),
      test_samples_(test_samples),
      backend_(backend),
      resources_(resources),
      pending_analysis_(StartHostTask(backend, [&source, &history, test_samples] {
        return std::make_unique<OverlapAnalysis>(source, test_samples, history.back().seed(),
                                                 history.size() > 1);
      })) {}

std::unique_ptr<OverlapAnalysis> OverlapSearch::Run() {
  const bool can_filter_on_device =
      backend_.use_gpu_kernels && ShouldGenerateOnDevice(source_, RngStream::kTest);
  // Filtered indices wait here, with their source if it is an ancestor's, until the host has indexed the test
  // samples. The device can therefore continue with the next spec.
  std::deque<std::pair<std::unique_ptr<CircuitSource>, std::vector<uint64_t>>> backlog;
  for (const v1::Spec& spec : history_) {
    if (const uint64_t item_count = TrainingPlan(spec).CountDistinctSamples(); item_count > 0) {
      auto& [ancestor_source, indices] = backlog.emplace_back();
      if (&spec != &history_.back()) ancestor_source = GetKind(spec).make_source(spec, resources_);
      const CircuitSource& training_source = ancestor_source != nullptr ? *ancestor_source : source_;
      const uint64_t count = std::min(item_count * GetKind(history_.back()).samples_per_item(),
                                      training_source.training_period());
      if (can_filter_on_device && ShouldGenerateOnDevice(training_source, RngStream::kTrain)) {
        indices = FilterSamples(training_source, count);
      } else {
        AddAllSamples(training_source, count);
      }
    }
    if (analysis_ == nullptr && &spec != &history_.back()) continue;
    for (; !backlog.empty(); backlog.pop_front()) {
      const auto& [ancestor_source, indices] = backlog.front();
      AddSamplesAt(ancestor_source != nullptr ? *ancestor_source : source_, indices);
    }
  }
  WaitForAnalysis();
  return std::move(analysis_);
}

OverlapAnalysis& OverlapSearch::WaitForAnalysis() {
  if (analysis_ == nullptr) analysis_ = pending_analysis_.get();
  return *analysis_;
}

void OverlapSearch::AddAllSamples(const SampleSource& training_source, uint64_t count) {
  OverlapAnalysis& analysis = WaitForAnalysis();
  at::parallel_for(0, static_cast<int64_t>(count), kLanes, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kSamplesPerProgressReport) {
      analysis.AddTraining(training_source, begin, std::min(begin + kSamplesPerProgressReport, end));
      ReportProgress();
    }
  });
}

std::vector<uint64_t> OverlapSearch::FilterSamples(const CircuitSource& training_source, uint64_t count) {
  if (!filter_flags_.defined()) BuildFilter();
  KeyCircuit circuit(training_source, RngStream::kTrain, /*has_iv=*/&training_source != &source_,
                     backend_.device);
  std::vector<uint64_t> indices;
  for (uint64_t begin = 0; begin < count; begin += kFilterBatchSize) {
    const uint64_t end = std::min(begin + kFilterBatchSize, count);
    const at::Tensor matches = filter_flags_.new_empty({static_cast<int64_t>(end - begin)}, at::kBool);
    circuit.ForEachBatch(begin, end, [&](SampleKeys keys, uint64_t first_index, int64_t row_count) {
      Launch(backend_.device, row_count,
             ProbeFingerprintsKernel{keys, MakeBloomFilterView(filter_flags_),
                                     matches.data_ptr<bool>() + (first_index - begin)});
    });
    const at::Tensor matching_rows = matches.nonzero().cpu();
    for (const int64_t row : std::span(matching_rows.const_data_ptr<int64_t>(), matching_rows.numel()))
      indices.push_back(begin + row);
    // To bound memory, a full batch of possible matches goes to the overlap analysis now. The caller adds the
    // rest.
    if (std::ssize(indices) >= kFilterBatchSize) AddSamplesAt(training_source, std::exchange(indices, {}));
  }
  return indices;
}

void OverlapSearch::AddSamplesAt(const SampleSource& training_source, std::span<const uint64_t> indices) {
  OverlapAnalysis& analysis = WaitForAnalysis();
  at::parallel_for(0, std::ssize(indices), kLanes, [&](int64_t begin, int64_t end) {
    analysis.AddTraining(training_source, indices.subspan(begin, end - begin));
  });
}

void OverlapSearch::BuildFilter() {
  KeyCircuit circuit(source_, RngStream::kTest, /*has_iv=*/history_.size() > 1, backend_.device);
  const uint64_t flag_count =
      std::min(std::bit_ceil(kFilterFlagsPerKey * circuit.CountKeys() * test_samples_), kMaxFilterFlagCount);
  filter_flags_ =
      at::zeros({static_cast<int64_t>(flag_count)}, at::TensorOptions(backend_.device).dtype(at::kBool));
  circuit.ForEachBatch(0, test_samples_, [&](SampleKeys keys, uint64_t /*first_index*/, int64_t row_count) {
    Launch(backend_.device, row_count, InsertFingerprintsKernel{keys, MakeBloomFilterView(filter_flags_)});
  });
}

}  // namespace discern
