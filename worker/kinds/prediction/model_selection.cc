#include "worker/kinds/prediction/model_selection.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>

#include "worker/kinds/prediction/findings.h"
#include "worker/kinds/prediction/predictor.h"
#include "worker/runtime/watchdog.h"

namespace discern {
namespace {

// In order of increasing complexity, because a tie selects the earlier predictor.
constexpr std::array<FitFunction, 5> kFitFunctions = {FitMarkov, FitLag, FitCongruence, FitBinaryRecurrence,
                                                      FitLaggedSum};
constexpr uint64_t kPredictionChunkWords = 1 << 17;
// The candidates have a few thousand bits in total, and chance seldom gives any of them this z-score.
constexpr double kSelectionZThreshold = 4;
// A later candidate must have this many times the information of an earlier one to replace it.
constexpr double kMinInformationRatio = 1.005;

struct CandidatePredictor {
  const WordView* view;
  Predictor predictor;
  BitErrorCounts validation_counts = BitErrorCounts(view->bits());
};

// Calls visit(first_position, targets, predictions) on consecutive chunks of the words in `range`.
template <class Visit>
void ForEachPredictedChunk(const CandidatePredictor& candidate, IndexRange range, const Visit& visit) {
  std::vector<uint64_t> targets;
  std::vector<uint64_t> predictions;
  for (uint64_t first_position = range.begin; first_position < range.end;
       first_position += kPredictionChunkWords) {
    targets.resize(std::min(kPredictionChunkWords, range.end - first_position));
    predictions.resize(targets.size());
    candidate.view->Read(first_position, targets);
    candidate.predictor.predict(first_position, predictions);
    visit(first_position, targets, predictions);
    ReportProgress();
  }
}

void ValidateCandidate(IndexRange range, CandidatePredictor& candidate) {
  ForEachPredictedChunk(candidate, range,
                        [&](uint64_t /*first_position*/, const auto& targets, const auto& predictions) {
                          candidate.validation_counts.Add(targets, predictions);
                        });
}

// Ranks candidates, first by `information` and then by `tie_breaker`.
struct SelectionScore {
  // The mean over bits of the squared gain in accuracy, counting only significant gains. That is about
  // proportional to the information that the candidate has on each bit of the stream. Accuracy itself would
  // not be comparable between word sizes, and the noise of the other bits would hide one weak bit.
  double information;
  // For a candidate with no information, the z-score of its accuracy, or -infinity if it joins several
  // symbols.
  double tie_breaker;

  auto operator<=>(const SelectionScore&) const = default;
};

SelectionScore ComputeSelectionScore(const CandidatePredictor& candidate) {
  const BitErrorCounts& counts = candidate.validation_counts;
  const auto word_count = static_cast<double>(counts.word_count());
  double information = 0;
  double gain_sum = 0;
  for (int bit = 0; bit < counts.word_bits(); ++bit) {
    const double one_probability = candidate.view->GetOneProbability(bit);
    const double gain = static_cast<double>(counts.correct_count(bit)) / word_count -
                        std::max(one_probability, 1 - one_probability);
    const double bit_z_score = gain * std::sqrt(word_count / (one_probability * (1 - one_probability)));
    if (bit_z_score > kSelectionZThreshold) information += gain * gain / counts.word_bits();
    gain_sum += gain;
  }
  // The mean gain can be significant even if that of no single bit is.
  const double z_score = 2 * gain_sum * std::sqrt(word_count / counts.word_bits());
  if (z_score > kSelectionZThreshold)
    information = std::max(information, std::pow(gain_sum / counts.word_bits(), 2));
  if (information > 0) return {information, 0};
  return {information, candidate.view->symbols_per_word() == 1 ? z_score : -HUGE_VAL};
}

// Returns whether `later`, which is the more complex candidate, is better by enough to replace `earlier`.
bool ShouldReplace(const CandidatePredictor& earlier, const CandidatePredictor& later) {
  SelectionScore threshold = ComputeSelectionScore(earlier);
  threshold.information *= kMinInformationRatio;
  return ComputeSelectionScore(later) > threshold;
}

// Fits and validates every classical predictor on every view, in parallel. The order of the result does not
// depend on the threads.
std::vector<CandidatePredictor> FitClassicalPredictors(std::span<const WordView> views,
                                                       const StreamPartitions& parts) {
  std::vector<std::vector<CandidatePredictor>> candidates_by_job(views.size() * kFitFunctions.size());
  // The jobs differ greatly in cost, so each thread takes one at a time.
  std::atomic<size_t> next_job = 0;
  at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (size_t job = next_job++; job < candidates_by_job.size(); job = next_job++) {
      const WordView& view = views[job / kFitFunctions.size()];
      const FitFunction fit = kFitFunctions[job % kFitFunctions.size()];
      const IndexRange validation_range =
          view.GetWordRange(parts.training_end, parts.validation_end).GetSuffix(kMaxValidationWords);
      for (Predictor& predictor : fit(view, view.GetWordRange(0, parts.training_end).end))
        ValidateCandidate(validation_range, candidates_by_job[job].emplace_back(&view, std::move(predictor)));
    }
  });
  std::vector<CandidatePredictor> candidates;
  for (std::vector<CandidatePredictor>& job_candidates : candidates_by_job)
    std::ranges::move(job_candidates, std::back_inserter(candidates));
  return candidates;
}

v1::PredictionFindings::Predictor DescribeCandidate(const CandidatePredictor& candidate) {
  v1::PredictionFindings::Predictor description;
  description.set_name(candidate.predictor.name);
  description.set_detail(candidate.predictor.detail);
  description.set_word_bits(candidate.view->bits());
  description.set_big_endian(candidate.view->is_multibyte_big_endian());
  description.set_validation_accuracy(candidate.validation_counts.accuracy());
  return description;
}

// Sets `findings.predictors` to the best candidate of each name.
void ReportBestCandidates(std::span<const CandidatePredictor> candidates, v1::PredictionFindings& findings) {
  std::map<std::string, const CandidatePredictor*> best_by_name;
  for (const CandidatePredictor& candidate : candidates) {
    const CandidatePredictor*& best = best_by_name[candidate.predictor.name];
    if (best == nullptr || ShouldReplace(*best, candidate)) best = &candidate;
  }
  for (const CandidatePredictor& candidate : candidates) {
    if (best_by_name.at(candidate.predictor.name) == &candidate)
      *findings.add_predictors() = DescribeCandidate(candidate);
  }
}

PredictorTestCounts TestCandidate(const CandidatePredictor& candidate, IndexRange range,
                                  const RepeatedRuns& repeats) {
  const WordView& view = *candidate.view;
  PredictorTestCounts counts = {view, BitErrorCounts(view.bits()), BitErrorCounts(view.bits())};
  ForEachPredictedChunk(
      candidate, range, [&](uint64_t first_position, const auto& targets, const auto& predictions) {
        std::vector<uint8_t> is_unseen(targets.size());
        for (size_t i = 0; i < is_unseen.size(); ++i)
          is_unseen[i] = repeats.IsSeen((first_position + i) * view.symbols_per_word()) ? 0 : 1;
        counts.all.Add(targets, predictions);
        counts.unseen.Add(targets, predictions, is_unseen);
      });
  return counts;
}

// Records the length that FitBinaryRecurrence needs for its highest degree, if the training range is too
// short for it. No other predictor needs as much for a known generator.
void ReportRecurrenceRequirement(const PredictionSource& source, v1::PredictionFindings& findings) {
  const SymbolSize size = source.symbols().size();
  // The Mersenne Twister's words have 32 bits.
  const uint64_t symbols_per_word = CountSymbolsPerWidestWord(size) > 1 ? 32 / size.bits : 1;
  const uint64_t training_symbols = kRecurrenceTrainingWords * symbols_per_word;
  if (size.range != 0 || source.parts().training_end >= training_symbols) return;
  v1::PredictionFindings::LengthRequirement& requirement = *findings.add_length_requirements();
  requirement.set_defect("a linear recurrence as long as the Mersenne Twister's");
  // The training part is at least 70% of a stream.
  requirement.set_length((10 * training_symbols + 6) / 7);
}

}  // namespace

void SelectAndTestPredictor(const v1::Spec& spec, const PredictionSource& source,
                            NetworkPredictFunction predict_with_network, v1::Result& result) {
  const StreamPartitions& parts = source.parts();
  const v1::Evaluation& evaluation = spec.evaluation();
  const std::vector<WordView> views = WordView::ListViews(source.symbols());
  source.symbols().ReleasePages();
  std::vector<CandidatePredictor> candidates;
  if (spec.prediction().baselines()) candidates = FitClassicalPredictors(views, parts);

  // The network is the last candidate. It predicts the last symbols of the validation or test part in one
  // call, and its Predictor copies from the result. `network_end` is the position after the last of those
  // symbols.
  std::vector<uint64_t> network_predictions =
      predict_with_network(RngStream::kValidation, evaluation.validation_samples());
  uint64_t network_end = parts.validation_end;
  const auto copy_network_predictions = [&](uint64_t first_position, std::span<uint64_t> predictions) {
    std::copy_n(&network_predictions[network_predictions.size() - (network_end - first_position)],
                predictions.size(), predictions.begin());
  };
  ValidateCandidate(
      {network_end - network_predictions.size(), network_end},
      candidates.emplace_back(views.data(), Predictor{"network", "", copy_network_predictions}));

  const CandidatePredictor& selected = *std::ranges::max_element(candidates, ShouldReplace);
  v1::PredictionFindings& findings = *result.mutable_prediction();
  *findings.mutable_winner() = DescribeCandidate(selected);
  ReportBestCandidates(candidates, findings);

  if (&selected == &candidates.back())
    network_predictions = predict_with_network(RngStream::kTest, evaluation.test_samples());
  network_end = parts.test_end;
  const IndexRange test_range =
      selected.view->GetWordRange(parts.validation_end + spec.prediction().window(), parts.test_end)
          .GetSuffix(evaluation.test_samples());
  const RepeatedRuns repeats = FindRepeatedRuns(source.symbols());
  ReportFindings(source.symbols(), TestCandidate(selected, test_range, repeats), repeats, evaluation.alpha(),
                 result);
  if (spec.prediction().baselines()) ReportRecurrenceRequirement(source, findings);
}

}  // namespace discern
