#include "server/api/watch_stream.h"

#include "absl/strings/str_split.h"
#include "common/base/mutex.h"
#include "server/api/handler.h"
#include "server/store/events.h"
#include "server/store/experiments.h"

namespace discern {
namespace {

constexpr int64_t kEventsPerResponse = 1000;
// A resume token has the last event's sequence number, this separator, and the experiment's creation time.
constexpr std::string_view kResumeTokenSeparator = "@";

class WatchStream : public grpc::ServerWriteReactor<v1::WatchExperimentResponse>, Watchers::Watcher {
 public:
  WatchStream(const v1::WatchExperimentRequest& request, Database& database, Watchers& watchers)
      : database_(database), watchers_(watchers) {
    {
      const MutexLock lock(mutex_);
      if (const absl::Status status = ParseRequest(request); !status.ok()) {
        EndStream(status);
        return;
      }
    }
    watchers_.Add(experiment_, this);
    const MutexLock lock(mutex_);
    SendOrFinish();
  }

  void OnEventsAvailable() override {
    const MutexLock lock(mutex_);
    SendOrFinish();
  }
  void OnCancel() override {
    const MutexLock lock(mutex_);
    cancelled_ = true;
    SendOrFinish();
  }
  void OnWriteDone(bool ok) override {
    const MutexLock lock(mutex_);
    busy_ = false;
    cancelled_ |= !ok;
    SendOrFinish();
  }

  void OnDone() override {
    watchers_.Remove(experiment_, this);
    delete this;
  }

 private:
  absl::Status ParseRequest(const v1::WatchExperimentRequest& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ASSIGN_OR_RETURN(experiment_, ParseExperimentName(request.name()));
    const std::pair<std::string, std::string> token =
        absl::StrSplit(request.resume_token(), absl::MaxSplits(kResumeTokenSeparator, 1));
    ASSIGN_OR_RETURN(last_sent_, ParseToken(token.first));
    ASSIGN_OR_RETURN(create_time_, ParseToken(token.second));
    return absl::OkStatus();
  }

  void EndStream(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    busy_ = true;
    Finish(ToGrpc(status));
  }

  // Unless a write is in progress, sends the next events, or ends the stream if it has failed or the
  // experiment has finished. The first response is sent even with no events, so that the client gets a resume
  // token.
  void SendOrFinish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (busy_) return;
    v1::State state = v1::STATE_UNSPECIFIED;
    std::vector<v1::Event> events;
    const absl::Status status =
        cancelled_ ? absl::CancelledError() : database_.Read([&](Sql& sql) -> absl::Status {
          mutex_.AssertHeld();
          ASSIGN_OR_RETURN(state, store::GetExperimentState(sql, experiment_));
          if (response_.resume_token().empty()) RETURN_IF_ERROR(CheckCreateTime(sql));
          events = store::ListEvents(sql, experiment_, last_sent_, kEventsPerResponse);
          return absl::OkStatus();
        });
    if (status.ok() && (!events.empty() || response_.resume_token().empty())) {
      SendEvents(std::move(events));
    } else if (!status.ok() || state > v1::STATE_RUNNING) {
      EndStream(status);
    }
  }

  // Sets `create_time_`, or returns NOT_FOUND if the request's resume token has a different one.
  absl::Status CheckCreateTime(Sql& sql) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t expected = std::exchange(create_time_, store::GetCreateTime(sql, experiment_));
    if (expected == 0 || expected == create_time_) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat("the resume token is of a different experiment than ",
                                            FormatExperimentName(experiment_)));
  }

  void SendEvents(std::vector<v1::Event> events) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!events.empty()) last_sent_ = events.back().sequence();
    response_.mutable_events()->Assign(std::move_iterator(events.begin()), std::move_iterator(events.end()));
    response_.set_resume_token(absl::StrCat(last_sent_, kResumeTokenSeparator, create_time_));
    busy_ = true;
    StartWrite(&response_);
  }

  Database& database_;
  Watchers& watchers_;
  int64_t experiment_ = 0;

  Mutex mutex_;
  // The sequence number of the last event that was sent.
  int64_t last_sent_ ABSL_GUARDED_BY(mutex_) = 0;
  // See store::GetCreateTime.
  int64_t create_time_ ABSL_GUARDED_BY(mutex_) = 0;
  v1::WatchExperimentResponse response_ ABSL_GUARDED_BY(mutex_);
  // Whether a write is in progress or the stream has ended.
  bool busy_ ABSL_GUARDED_BY(mutex_) = false;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

grpc::ServerWriteReactor<v1::WatchExperimentResponse>* StartWatchStream(
    const v1::WatchExperimentRequest& request, Database& database, Watchers& watchers) {
  return new WatchStream(request, database, watchers);
}

}  // namespace discern
