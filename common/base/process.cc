#include "common/base/process.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"

namespace discern {

absl::StatusOr<Process> Process::Spawn(std::vector<std::string> arguments,
                                       const std::vector<Redirect>& redirects, const char* program) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };

  int max_inherited_fd = STDERR_FILENO;
  for (const Redirect& redirect : redirects) {
    posix_spawn_file_actions_adddup2(&actions, redirect.parent_fd, redirect.child_fd);
    max_inherited_fd = std::max(max_inherited_fd, redirect.child_fd);
  }
  // A detached service must not hold open a pipe or a lock that this process inherited from a shell.
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    if (fd > max_inherited_fd) posix_spawn_file_actions_addclose(&actions, fd);
  }

  // The child starts with no signal blocked or ignored, whatever this process has set.
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& argument) { return argument.data(); });
  pid_t pid = 0;
  if (const int error = posix_spawn(&pid, program != nullptr ? program : argv[0], &actions, &attributes,
                                    argv.data(), environ)) {
    return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", arguments[0]));
  }
  return Process(pid);
}

bool Process::IsRunning() {
  if (int status = 0; !wait_status_ && waitpid(pid_, &status, WNOHANG) != 0) wait_status_ = status;
  return !wait_status_;
}

void Process::SendSignal(int signal) {
  if (IsRunning()) kill(pid_, signal);
}

int Process::Wait() {
  if (int status = 0; !wait_status_) {
    waitpid(pid_, &status, 0);
    wait_status_ = status;
  }
  return *wait_status_;
}

std::string DescribeExit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return absl::StrCat("exited with status ", WEXITSTATUS(wait_status));
  return absl::StrCat("was killed by signal ", WTERMSIG(wait_status), " (", strsignal(WTERMSIG(wait_status)),
                      ")");
}

std::filesystem::path GetSiblingProgramPath(std::string_view name) {
  return std::filesystem::read_symlink(kCurrentExecutable).replace_filename(name);
}

void SetParentDeathSignal(pid_t parent_pid, int signal) {
  prctl(PR_SET_PDEATHSIG, signal);
  if (getppid() != parent_pid) kill(getpid(), signal);
}

void InitializeDaemon() {
  std::signal(SIGPIPE, SIG_IGN);
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
}

}  // namespace discern
