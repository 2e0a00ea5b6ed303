#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace discern {

// The executable of this process. The path stays usable after an upgrade has replaced the file.
inline constexpr const char* kCurrentExecutable = "/proc/self/exe";

// A child process in a new session, so that it does not receive the terminal's signals. It keeps running when
// this object is destroyed. Not thread-safe.
class Process {
 public:
  // Duplicates `parent_fd` as the child's descriptor `child_fd`.
  struct Redirect {
    int parent_fd;
    int child_fd;
  };

  // Runs the executable `program`, or arguments[0] if it is null, with `arguments` as its argv. The child
  // inherits only the standard streams and `redirects`.
  static absl::StatusOr<Process> Spawn(std::vector<std::string> arguments,
                                       const std::vector<Redirect>& redirects, const char* program = nullptr);

  bool IsRunning();
  // Does nothing if the process has exited.
  void SendSignal(int signal);
  // Blocks until the process exits, and returns the status from waitpid().
  int Wait();

 private:
  explicit Process(pid_t pid) : pid_(pid) {}

  pid_t pid_;
  // Set once the process has been reaped.
  std::optional<int> wait_status_;
};

// Formats a status from waitpid(): "exited with status 1", "was killed by signal 9 (Killed)".
std::string DescribeExit(int wait_status);

// Returns the path of the program `name` in this executable's directory, where all of discern is installed.
std::filesystem::path GetSiblingProgramPath(std::string_view name);

// Makes the kernel send `signal` to this process when the thread that spawned it exits. Sends `signal`
// immediately if the process `parent_pid` is no longer the parent.
void SetParentDeathSignal(pid_t parent_pid, int signal);

// Sends log messages to standard error, and ignores SIGPIPE so that a write to a closed pipe fails with
// EPIPE.
void InitializeDaemon();

}  // namespace discern
