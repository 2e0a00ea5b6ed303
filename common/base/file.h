// File descriptors, locks and durable writes. The message of each error names the file's path.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace discern {

// Owns a file descriptor, and closes it on destruction.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  // Calls open() with `flags` and O_CLOEXEC, so that child processes do not inherit the descriptor.
  static absl::StatusOr<UniqueFd> Open(const std::filesystem::path& path, int flags, mode_t mode = 0600);

  // Negative if there is no descriptor.
  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

struct Pipe {
  static absl::StatusOr<Pipe> Create();

  UniqueFd reader;
  UniqueFd writer;
};

// Opens or creates `path` and calls flock() with `operation`. The lock lasts until the returned descriptor is
// closed. With LOCK_NB, returns UNAVAILABLE if another process holds a conflicting lock.
absl::StatusOr<UniqueFd> LockFile(const std::filesystem::path& path, int operation);

// Passes the content of `path` to `consume` in chunks of up to 1 MiB, which fit in a gRPC message. Stops at
// the first error from `consume`, and returns it.
absl::Status ReadChunks(const std::filesystem::path& path,
                        absl::FunctionRef<absl::Status(std::string_view)> consume);

// Reads a file or pipe to its end. Returns INVALID_ARGUMENT if it is longer than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t max_bytes);

// Calls fsync() on `path`, which makes a file's content or a directory's entries durable.
absl::Status SyncToDisk(const std::filesystem::path& path);

// Creates the directory `path` with mode 0700, and any missing parents, and syncs its directory entry. An
// existing directory is left unchanged.
absl::Status CreatePrivateDirectory(const std::filesystem::path& path);

// Writes a temporary file next to `path`, which Commit syncs and renames to `path`, so that no reader sees
// partial content. Destruction without Commit deletes the temporary file.
class AtomicFile {
 public:
  static absl::StatusOr<AtomicFile> Create(const std::filesystem::path& path, mode_t mode);
  AtomicFile(AtomicFile&&) = default;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  absl::Status Append(std::string_view bytes);
  absl::Status Commit();

 private:
  AtomicFile(std::filesystem::path path, std::filesystem::path temp_path, UniqueFd file)
      : path_(std::move(path)), temp_path_(std::move(temp_path)), file_(std::move(file)) {}

  std::filesystem::path path_;
  std::filesystem::path temp_path_;
  UniqueFd file_;
};

// Writes all of `bytes`, continuing after partial writes. `path` is used only in error messages.
absl::Status WriteAll(const UniqueFd& file, std::string_view bytes, const std::filesystem::path& path);

// Creates or replaces `path` through an AtomicFile.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view content, mode_t mode);

}  // namespace discern
