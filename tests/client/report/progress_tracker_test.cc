#include "client/report/progress_tracker.h"

#include <map>
#include <string>

#include "tests/support.h"

namespace discern {
namespace {

// Tracks an experiment with one trial.
class ProgressTrackerTest : public testing::Test {
 protected:
  bool ApplyState(v1::State state) {
    v1::Event event = MakeEvent();
    event.set_state(state);
    return tracker_.ApplyEvent(event);
  }

  // Reports `progress` after 10 seconds of training.
  bool ApplyMetric(double progress, const std::map<std::string, double>& values) {
    v1::Event event = MakeEvent();
    event.mutable_metric()->set_progress(progress);
    event.mutable_metric()->set_seconds(10);
    event.mutable_metric()->mutable_values()->insert(values.begin(), values.end());
    return tracker_.ApplyEvent(event);
  }

  bool ApplyLog(const std::string& line) {
    v1::Event event = MakeEvent();
    event.set_log(line);
    return tracker_.ApplyEvent(event);
  }

  const ProgressTracker& tracker() const { return tracker_; }

 private:
  static v1::Event MakeEvent() {
    v1::Event event;
    event.set_trial(1);
    return event;
  }

  static v1::Experiment MakeExperiment() {
    v1::Experiment experiment;
    experiment.set_trial_count(1);
    return experiment;
  }

  ProgressTracker tracker_ = ProgressTracker(MakeExperiment());
};

TEST_F(ProgressTrackerTest, FollowsTrialFromQueueToEnd) {
  EXPECT_EQ(tracker().FormatStatusLine(), "  0%  waiting for a worker");
  EXPECT_TRUE(ApplyState(v1::STATE_RUNNING));
  EXPECT_EQ(tracker().FormatStatusLine(), "  0%  starting");
  EXPECT_FALSE(
      ApplyMetric(0.25, {{"loss", 0.5}, {"validation_accuracy", 0.75}, {"samples_per_second", 8000}}));
  EXPECT_EQ(tracker().FormatStatusLine(), " 25%  30s left  loss 0.5  val 0.7500  8k samples/s");
  ApplyMetric(1, {{"loss", 0.25}});
  EXPECT_EQ(tracker().FormatStatusLine(), "100%  testing  loss 0.25  val 0.7500  8k samples/s");
  EXPECT_FALSE(tracker().is_finished());
  ApplyState(v1::STATE_SUCCEEDED);
  EXPECT_TRUE(tracker().is_finished());
}

TEST_F(ProgressTrackerTest, StageDoesNotShowValidationOfPreviousStage) {
  ApplyState(v1::STATE_RUNNING);
  ApplyMetric(0.25, {{"rounds", 5}, {"validation_accuracy", 0.9}});
  EXPECT_EQ(tracker().FormatStatusLine(), " 25%  30s left  round 5  val 0.9000");
  EXPECT_TRUE(ApplyLog("Stage 1 has ended"));
  EXPECT_EQ(tracker().FormatStatusLine(), " 25%  Stage 1 has ended");
  ApplyMetric(0.5, {{"rounds", 6}});
  EXPECT_EQ(tracker().FormatStatusLine(), " 50%  10s left  round 6");
}

TEST_F(ProgressTrackerTest, AuditShowsTheTestInProgress) {
  ApplyState(v1::STATE_RUNNING);
  ApplyMetric(0.875, {{"rounds", 7}, {"validation_accuracy", 0.6}});
  EXPECT_TRUE(ApplyLog("Testing model 2 of 9"));
  EXPECT_EQ(tracker().FormatStatusLine(), " 87%  Testing model 2 of 9");
}

TEST_F(ProgressTrackerTest, IgnoresLogOfTrialWithoutStages) {
  ApplyState(v1::STATE_RUNNING);
  ApplyMetric(0.5, {{"validation_accuracy", 0.75}});
  EXPECT_FALSE(ApplyLog("Any line"));
  EXPECT_EQ(tracker().FormatStatusLine(), " 50%  10s left  val 0.7500");
}

}  // namespace
}  // namespace discern
