#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "discern/v1/worker_service.pb.h"
#include "server/store/searches.h"

namespace discern {

// Advances one hyperparameter search, within one database write. All state is in the database, so a server
// restart does not affect the search.
//
// A running search keeps one pending point in the queue for the next free worker, and replaces that point
// with a new suggestion whenever another point ends. So each point is chosen from all results known when it
// starts.
class Searcher {
 public:
  // A state change that the caller must apply to a trial, and the reason to log.
  struct StateTransition {
    int64_t trial;
    v1::State state;
    std::string reason;
  };

  Searcher(Sql& sql, const store::SearchKey& key);

  // Queues new points or, once all have ended, the winner for its test. Call it when the search is created,
  // and whenever a point starts or stops. `point_ended` is true if a point has just reached a final state.
  std::vector<StateTransition> Advance(absl::Time now, bool point_ended);

  // Returns the instructions for a point that is starting: its pruning thresholds, or for the winner its
  // earlier training result.
  v1::SearchTask MakeTask(int64_t trial) const;

  // Stores the score of a point's `reported` result, and returns the result to store for its trial. Deletes
  // the weights of all points but the best so far.
  absl::StatusOr<v1::Result> RecordScore(int64_t trial, const v1::Result& reported);

 private:
  // Adds points until one is pending or a limit is reached. With `replace_pending`, first replaces the
  // pending point with a new suggestion.
  absl::Status SuggestPoints(bool replace_pending);
  // Stores `outcome`, and appends the trial's change to `state` to `transitions_`.
  void SetPointOutcome(store::Point& point, v1::SearchPoint::Outcome outcome, v1::State state,
                       std::string reason);
  // Returns the queued point that has had no attempt, or null.
  store::Point* FindPendingPoint();
  // Returns the point with the best score, or null if none has one. A pruned point ranks below every complete
  // one.
  store::Point* FindBestPoint();
  size_t CountUnfinishedPoints() const;
  // Returns whether no point is pending, and the limits on trials, parallelism and failures allow another.
  bool CanAddPoint();

  Sql& sql_;
  const store::SearchKey key_;
  const v1::Search search_;
  std::vector<store::Point> points_;
  std::vector<StateTransition> transitions_;
};

}  // namespace discern
