#pragma once

#include <filesystem>
#include <optional>

#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/stopwatch.h"
#include "server/store/database.h"

namespace discern {

// The additional duties of a server that the CLI starts (`--local`): it keeps one worker running, and exits
// when it has had no client and no unfinished trial for a few seconds. For use by the main thread only.
class LocalService {
 public:
  explicit LocalService(std::filesystem::path state_directory) : directory_(std::move(state_directory)) {}
  ~LocalService() { StopWorker(); }

  // Restarts the worker if needed, and returns whether the server should keep running. Once it has returned
  // false, new clients block until this object is destroyed.
  absl::StatusOr<bool> Tick(Database& database);
  // Sends SIGTERM to the worker, which releases its trial, and waits for it to exit.
  void StopWorker();

 private:
  absl::Status EnsureWorkerRunning();

  const std::filesystem::path directory_;
  std::optional<Process> worker_;
  Stopwatch worker_age_;
  int early_exit_count_ = 0;
  Stopwatch idle_time_;
  // Held exclusively once the server has decided to exit.
  UniqueFd clients_lock_;
};

}  // namespace discern
