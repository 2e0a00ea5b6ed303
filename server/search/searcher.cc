#include "server/search/searcher.h"

#include <algorithm>
#include <cmath>

#include "absl/log/log.h"
#include "common/base/status.h"
#include "common/planning/trials.h"
#include "common/planning/verdict.h"
#include "server/search/tpe.h"
#include "server/store/artifacts.h"
#include "server/store/experiments.h"
#include "server/store/inputs.h"
#include "server/store/queue.h"

namespace discern {
namespace {

using v1::SearchPoint;

// A point reports its best validation score at each tenth of its training.
constexpr int kTenths = 10;
// No point is pruned before this tenth of its training, because early scores predict the final one poorly.
constexpr int kFirstPrunedTenth = 3;
// Pruning begins once this many points have completed.
constexpr size_t kMinCompletedPoints = 5;
// The pruning threshold of the tenths before kFirstPrunedTenth.
constexpr double kEarlyThreshold = -1;
// A search ends after this many consecutive failed points. Otherwise an infeasible space would use its whole
// trial budget within one database write.
constexpr ptrdiff_t kMaxConsecutiveFailedPoints = 100;

SearchPoint::Outcome GetOutcome(const store::Point& point) { return point.point.outcome(); }

// Returns an observation for each of `points` except `excluded`, which may be null. They refer into `points`.
std::vector<Observation> ListObservations(std::span<const store::Point> points,
                                          const store::Point* excluded) {
  std::vector<Observation> observations;
  for (const store::Point& stored : points) {
    if (&stored == excluded) continue;
    const SearchPoint& point = stored.point;
    observations.push_back(
        {point.coordinates(), point.has_score() ? std::optional(point.score()) : std::nullopt});
  }
  return observations;
}

}  // namespace

Searcher::Searcher(Sql& sql, const store::SearchKey& key)
    : sql_(sql),
      key_(key),
      search_(store::GetExperiment(sql, key.experiment).value().spec().sweep().search()),
      points_(store::ListPoints(sql, key)) {}

store::Point* Searcher::FindPendingPoint() {
  const auto pending = std::ranges::find_if(points_, [](const store::Point& point) {
    return point.state == v1::STATE_QUEUED && point.attempts == 0;
  });
  return pending != points_.end() ? &*pending : nullptr;
}

store::Point* Searcher::FindBestPoint() {
  const auto best = std::ranges::max_element(points_, {}, [](const store::Point& point) {
    return std::tuple(point.point.has_score(), GetOutcome(point) != SearchPoint::OUTCOME_PRUNED,
                      point.point.score());
  });
  return best != points_.end() && best->point.has_score() ? &*best : nullptr;
}

size_t Searcher::CountUnfinishedPoints() const {
  return std::ranges::count_if(points_,
                               [](const store::Point& point) { return point.state <= v1::STATE_RUNNING; });
}

void Searcher::SetPointOutcome(store::Point& point, SearchPoint::Outcome outcome, v1::State state,
                               std::string reason) {
  point.state = state;
  point.point.set_outcome(outcome);
  store::PutPoint(sql_, {key_.experiment, point.trial}, point.point);
  transitions_.push_back({point.trial, state, std::move(reason)});
}

std::vector<Searcher::StateTransition> Searcher::Advance(absl::Time now, bool point_ended) {
  const absl::Duration elapsed = store::UpdateSearchElapsedTime(sql_, key_, now);
  if (std::ranges::contains(points_, SearchPoint::OUTCOME_WINNER, GetOutcome)) return transitions_;
  if (!search_.has_max_seconds() || elapsed < absl::Seconds(search_.max_seconds())) {
    // The spec was valid when it was submitted. If it no longer is, the search ends with its existing points.
    const absl::Status status = SuggestPoints(/*replace_pending=*/point_ended);
    LOG_IF(WARNING, !status.ok()) << "Experiment " << key_.experiment
                                  << " cannot continue its search: " << status.message();
  } else {
    while (store::Point* pending = FindPendingPoint())
      SetPointOutcome(*pending, SearchPoint::OUTCOME_SKIPPED, v1::STATE_CANCELLED,
                      "Skipped: the search has reached max_seconds");
  }
  if (store::Point* best = FindBestPoint(); best != nullptr && CountUnfinishedPoints() == 0) {
    store::ResetFailureCount(sql_, {key_.experiment, best->trial});
    SetPointOutcome(*best, SearchPoint::OUTCOME_WINNER, v1::STATE_QUEUED,
                    "Won its search, and will be tested");
  }
  return std::move(transitions_);
}

bool Searcher::CanAddPoint() {
  const auto last_not_failed = std::find_if(points_.rbegin(), points_.rend(), [](const store::Point& point) {
    return point.state != v1::STATE_FAILED;
  });
  const ptrdiff_t consecutive_failures = last_not_failed - points_.rbegin();
  return consecutive_failures < kMaxConsecutiveFailedPoints && FindPendingPoint() == nullptr &&
         points_.size() < GetTrialBudget(search_) &&
         (!search_.has_parallel() || CountUnfinishedPoints() < search_.parallel());
}

absl::Status Searcher::SuggestPoints(bool replace_pending) {
  store::Point* stale = replace_pending ? FindPendingPoint() : nullptr;
  if (stale == nullptr && !CanAddPoint()) return absl::OkStatus();

  const AncestorLookup find_saved = [&](const std::string& start_from) {
    return store::GetSavedSpec(sql_, start_from);
  };
  v1::Trial grid_trial = store::GetGridTrial(sql_, key_);
  ASSIGN_OR_RETURN(const SearchSpace space, ReadSearchSpace(search_, grid_trial));
  ASSIGN_OR_RETURN(const v1::Spec base_spec, ResolveTrial(grid_trial.spec(), find_saved));
  // Fixes `validation_samples` for all points. Its default depends on the training budget, which may differ
  // between them.
  grid_trial.mutable_spec()->mutable_evaluation()->set_validation_samples(
      base_spec.evaluation().validation_samples());
  for (; stale != nullptr || CanAddPoint(); stale = nullptr) {
    const std::optional<std::vector<double>> coordinates =
        SuggestPoint(space, ListObservations(points_, stale), grid_trial.spec().seed());
    if (!coordinates) break;

    v1::Trial trial = grid_trial;
    absl::Status applied = ApplyPoint(space, *coordinates, trial);
    applied.Update(CheckRankable(trial.spec()));
    const absl::StatusOr<v1::Spec> spec = applied.ok() ? ResolveTrial(trial.spec(), find_saved) : applied;
    // An infeasible point is stored too, with the base spec, so that it is not suggested again.
    *trial.mutable_spec() = spec.value_or(base_spec);
    store::Point& point = stale != nullptr ? *stale : points_.emplace_back();
    if (stale != nullptr) {
      store::ReplaceTrial(sql_, {key_.experiment, point.trial}, trial);
    } else {
      point.trial = store::AddTrial(sql_, key_.experiment, trial);
    }
    point.point.set_search(key_.number);
    point.point.mutable_coordinates()->Assign(coordinates->begin(), coordinates->end());
    store::PutPoint(sql_, {key_.experiment, point.trial}, point.point);
    if (!spec.ok())
      SetPointOutcome(point, SearchPoint::OUTCOME_INFEASIBLE, v1::STATE_FAILED,
                      std::string(spec.status().message()));
  }
  return absl::OkStatus();
}

v1::SearchTask Searcher::MakeTask(int64_t trial) const {
  v1::SearchTask task;
  if (GetOutcome(*std::ranges::find(points_, trial, &store::Point::trial)) == SearchPoint::OUTCOME_WINNER) {
    *task.mutable_trained() = store::GetTrial(sql_, {key_.experiment, trial}).value().result();
    task.set_rivals(
        std::ranges::count_if(points_, [](const store::Point& point) { return point.point.has_score(); }));
    return task;
  }
  if (search_.has_prune() && !search_.prune()) return task;
  // The threshold for each tenth is the lower quartile of the completed points' scores at that tenth.
  for (int tenth = 1; tenth < kTenths; ++tenth) {
    std::vector<double> completed_scores;
    for (const store::Point& other : points_) {
      const auto& scores = other.point.best_scores();
      if (GetOutcome(other) == SearchPoint::OUTCOME_COMPLETE && !scores.empty())
        completed_scores.push_back(scores[std::min(tenth, scores.size()) - 1]);
    }
    if (completed_scores.size() < kMinCompletedPoints) break;
    const auto quartile = completed_scores.begin() + std::ssize(completed_scores) / 4;
    std::ranges::nth_element(completed_scores, quartile);
    task.add_least_scores(tenth < kFirstPrunedTenth ? kEarlyThreshold : *quartile);
  }
  return task;
}

absl::StatusOr<v1::Result> Searcher::RecordScore(int64_t trial, const v1::Result& reported) {
  const v1::Validation& validation = reported.validation();
  if (!std::isfinite(GetValidationScore(validation)) || validation.best_scores_size() > kTenths ||
      std::ranges::any_of(validation.best_scores(), [](double score) { return std::isnan(score); }))
    return absl::InvalidArgumentError(
        "a search point's validation needs a finite score, and at most 10 best_scores with no NaN");
  const store::Point* best_before = FindBestPoint();
  store::Point& current = *std::ranges::find(points_, trial, &store::Point::trial);
  current.point.set_outcome(validation.pruned() ? SearchPoint::OUTCOME_PRUNED
                                                : SearchPoint::OUTCOME_COMPLETE);
  current.point.set_score(GetValidationScore(validation));
  *current.point.mutable_best_scores() = validation.best_scores();
  store::PutPoint(sql_, {key_.experiment, trial}, current.point);
  if (const store::Point* loser = FindBestPoint() == &current ? best_before : &current)
    store::DeleteArtifacts(sql_, {key_.experiment, loser->trial});

  v1::Result stored = reported;
  stored.mutable_validation()->clear_best_scores();
  return stored;
}

}  // namespace discern
