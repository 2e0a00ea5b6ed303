#include "server/local_service.h"

#include <sys/file.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/ciphers/plugin/load.h"
#include "common/rpc/access.h"
#include "server/store/experiments.h"

namespace discern {
namespace {

// The idle time before exiting: long enough for the next command of a script to reuse the worker.
constexpr double kIdleSeconds = 5;
// The server gives up after kMaxEarlyExits consecutive workers have each exited within kEarlyExitSeconds.
constexpr double kEarlyExitSeconds = 10;
constexpr int kMaxEarlyExits = 3;

}  // namespace

absl::StatusOr<bool> LocalService::Tick(Database& database) {
  RETURN_IF_ERROR(EnsureWorkerRunning());
  // Each client holds this file with LOCK_SH, so the exclusive lock succeeds only if there is no client.
  absl::StatusOr<UniqueFd> exclusive_lock = LockFile(directory_ / kClientsLockFile, LOCK_EX | LOCK_NB);
  // The state directory has been deleted.
  if (absl::IsNotFound(exclusive_lock.status())) return false;
  bool busy = !exclusive_lock.ok();
  RETURN_IF_ERROR(database.Read([&](Sql& sql) {
    busy |= store::HasUnfinishedTrials(sql);
    return absl::OkStatus();
  }));
  if (busy) idle_time_ = Stopwatch();
  if (busy || idle_time_.GetElapsedSeconds() < kIdleSeconds) return true;
  clients_lock_ = *std::move(exclusive_lock);
  return false;
}

absl::Status LocalService::EnsureWorkerRunning() {
  if (worker_) {
    if (worker_->IsRunning()) return absl::OkStatus();
    early_exit_count_ = worker_age_.GetElapsedSeconds() < kEarlyExitSeconds ? early_exit_count_ + 1 : 0;
    if (early_exit_count_ == kMaxEarlyExits)
      return absl::InternalError("the worker keeps failing: it " + DescribeExit(worker_->Wait()));
  }
  ASSIGN_OR_RETURN(
      worker_,
      Process::Spawn({GetSiblingProgramPath("discern-worker"), "--access",
                      directory_ / kSocketWorkerAccessFile, "--parent", absl::StrCat(getpid()), "--plugins",
                      directory_ / kPluginDirectory, "--inspected", "--cache", directory_},
                     {}));
  worker_age_ = Stopwatch();
  return absl::OkStatus();
}

void LocalService::StopWorker() {
  if (!worker_) return;
  worker_->SendSignal(SIGTERM);
  worker_->Wait();
}

}  // namespace discern
