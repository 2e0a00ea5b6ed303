#include "common/base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "common/base/crypto.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace discern {
namespace {

constexpr size_t kChunkBytes = 1 << 20;

absl::Status MakeFileError(const std::filesystem::path& path, int error = errno) {
  const absl::Status status = absl::ErrnoToStatus(error, path.string());
  // PERMISSION_DENIED is reserved for a rejected access token.
  return absl::IsPermissionDenied(status) ? absl::FailedPreconditionError(status.message()) : status;
}

}  // namespace

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) close(fd_);
}

absl::StatusOr<UniqueFd> UniqueFd::Open(const std::filesystem::path& path, int flags, mode_t mode) {
  const int fd = open(path.c_str(), flags | O_CLOEXEC, mode);
  if (fd < 0) return MakeFileError(path);
  return UniqueFd(fd);
}

absl::StatusOr<Pipe> Pipe::Create() {
  std::array<int, 2> fds = {};
  if (pipe2(fds.data(), O_CLOEXEC) != 0) return MakeFileError("pipe");
  return Pipe{UniqueFd(fds[0]), UniqueFd(fds[1])};
}

absl::StatusOr<UniqueFd> LockFile(const std::filesystem::path& path, int operation) {
  ASSIGN_OR_RETURN(UniqueFd file, UniqueFd::Open(path, O_RDWR | O_CREAT));
  if (flock(file.get(), operation) != 0) return MakeFileError(path);
  return file;
}

absl::Status ReadChunks(const std::filesystem::path& path,
                        absl::FunctionRef<absl::Status(std::string_view)> consume) {
  ASSIGN_OR_RETURN(const UniqueFd file, UniqueFd::Open(path, O_RDONLY));
  const auto buffer = std::make_unique_for_overwrite<char[]>(kChunkBytes);
  while (true) {
    const ssize_t size = read(file.get(), buffer.get(), kChunkBytes);
    if (size < 0) return MakeFileError(path);
    if (size == 0) return absl::OkStatus();
    RETURN_IF_ERROR(consume(std::string_view(buffer.get(), size)));
  }
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t max_bytes) {
  std::string content;
  RETURN_IF_ERROR(ReadChunks(path, [&](std::string_view chunk) {
    content += chunk;
    if (content.size() <= max_bytes) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(), ": longer than the limit of ", FormatCount(max_bytes, "byte")));
  }));
  return content;
}

absl::Status SyncToDisk(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const UniqueFd file, UniqueFd::Open(path, O_RDONLY));
  return fsync(file.get()) == 0 ? absl::OkStatus() : MakeFileError(path);
}

absl::Status CreatePrivateDirectory(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error)) {
    std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
    if (!error) return SyncToDisk(path / "..");
  }
  return error ? MakeFileError(path, error.value()) : absl::OkStatus();
}

absl::StatusOr<AtomicFile> AtomicFile::Create(const std::filesystem::path& path, mode_t mode) {
  std::filesystem::path temp_path = absl::StrCat(path.string(), ".", GenerateRandomHex(4), ".part");
  ASSIGN_OR_RETURN(UniqueFd file, UniqueFd::Open(temp_path, O_WRONLY | O_CREAT | O_EXCL, mode));
  return AtomicFile(path, std::move(temp_path), std::move(file));
}

AtomicFile::~AtomicFile() {
  if (file_.get() >= 0) unlink(temp_path_.c_str());
}

absl::Status WriteAll(const UniqueFd& file, std::string_view bytes, const std::filesystem::path& path) {
  while (!bytes.empty()) {
    const ssize_t written_bytes = write(file.get(), bytes.data(), bytes.size());
    if (written_bytes < 0) return MakeFileError(path);
    bytes.remove_prefix(written_bytes);
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Append(std::string_view bytes) { return WriteAll(file_, bytes, path_); }

absl::Status AtomicFile::Commit() {
  if (fsync(file_.get()) != 0 || rename(temp_path_.c_str(), path_.c_str()) != 0) return MakeFileError(path_);
  file_ = UniqueFd();
  return SyncToDisk(std::filesystem::absolute(path_).parent_path());
}

absl::Status WriteFile(const std::filesystem::path& path, std::string_view content, mode_t mode) {
  ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path, mode));
  RETURN_IF_ERROR(file.Append(content));
  return file.Commit();
}

}  // namespace discern
