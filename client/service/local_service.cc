#include "client/service/local_service.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/process.h"
#include "common/base/status.h"
#include "common/rpc/state_directory.h"

namespace discern {
namespace {

constexpr uintmax_t kLogRotationBytes = 1 << 20;
constexpr uintmax_t kMaxErrorOutputBytes = 1 << 16;

// Renames a log of kLogRotationBytes or more to "PATH.1". Returns the offset at which new output will start.
uintmax_t RotateLog(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) return 0;
  if (size < kLogRotationBytes) return size;
  std::filesystem::rename(path, path.string() + ".1", error);
  return error ? size : 0;
}

// Starts discern-server, and waits until it writes to standard output, which means that it is ready. If it
// exits first, the error has its log output.
absl::Status StartService(const std::filesystem::path& directory) {
  const uintmax_t log_offset = RotateLog(directory / kServiceLogFile);
  ASSIGN_OR_RETURN(const UniqueFd null_device, UniqueFd::Open("/dev/null", O_RDONLY));
  ASSIGN_OR_RETURN(const UniqueFd log,
                   UniqueFd::Open(directory / kServiceLogFile, O_WRONLY | O_CREAT | O_APPEND));
  ASSIGN_OR_RETURN(Pipe ready_pipe, Pipe::Create());
  ASSIGN_OR_RETURN(Process server,
                   Process::Spawn({GetSiblingProgramPath("discern-server"), "--state", directory, "--local"},
                                  {{null_device.get(), STDIN_FILENO},
                                   {ready_pipe.writer.get(), STDOUT_FILENO},
                                   {log.get(), STDERR_FILENO}}));
  ready_pipe.writer = UniqueFd();
  if (char first_byte = 0; read(ready_pipe.reader.get(), &first_byte, 1) == 1) return absl::OkStatus();
  const std::string exit_description = DescribeExit(server.Wait());
  std::string output = ReadFile(directory / kServiceLogFile, log_offset + kMaxErrorOutputBytes).value_or("");
  output.erase(0, log_offset);
  return absl::UnavailableError(
      absl::StrCat("it ", exit_description, ": ", absl::StripAsciiWhitespace(output)));
}

}  // namespace

absl::StatusOr<std::filesystem::path> GetDefaultStateDirectory() {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && state[0] == '/') {
    return std::filesystem::path(state) / "discern";
  }
  if (const char* home = std::getenv("HOME")) return std::filesystem::path(home) / ".local/state/discern";
  return absl::InvalidArgumentError("HOME is not set; name a directory with --state");
}

absl::StatusOr<UniqueFd> JoinLocalService(const std::filesystem::path& directory) {
  if (const absl::Status status = CreatePrivateDirectory(directory); !status.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("cannot use the state directory ", status.message()));
  }
  ASSIGN_OR_RETURN(UniqueFd client_lock, LockFile(directory / kClientsLockFile, LOCK_SH));
  // Serializes clients from the check for a server until that server is ready, so that only one starts it.
  ASSIGN_OR_RETURN(const UniqueFd start_lock, LockFile(directory / "start.lock", LOCK_EX));
  const bool needs_start = LockFile(directory / kServerLockFile, LOCK_EX | LOCK_NB).ok();
  if (const absl::Status status = needs_start ? StartService(directory) : absl::OkStatus(); !status.ok()) {
    return absl::UnavailableError(absl::StrCat("the local service did not start: ", status.message()));
  }
  return client_lock;
}

}  // namespace discern
