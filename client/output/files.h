// Helpers for the commands that write files.
#pragma once

#include <filesystem>
#include <iostream>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/file.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/schema/writer.h"
#include "google/protobuf/struct.pb.h"

namespace discern {

// For a file that contains a spec, which may have a cipher key, a generator state or the seed that they
// derive from.
inline constexpr mode_t kPrivateFileMode = 0600;
// For other files. The umask applies.
inline constexpr mode_t kDefaultFileMode = 0666;

// Returns the path that a new file should be renamed to in order to write `path`: the target, if `path` is a
// symbolic link. Returns INVALID_ARGUMENT if the rename would replace anything but a regular file.
inline absl::StatusOr<std::filesystem::path> ResolveOutputPath(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::exists(std::filesystem::symlink_status(path, error))) return path;
  std::filesystem::path target = std::filesystem::canonical(path, error);
  if (std::filesystem::is_regular_file(target, error)) return target;
  return absl::InvalidArgumentError(
      absl::StrCat("cannot write ", path.string(), ": it is not a regular file"));
}

// Atomically writes a file whose `path` the user chose. Fails as ResolveOutputPath and WriteFile do.
inline absl::Status WriteOutputFile(const std::filesystem::path& path, std::string_view content,
                                    mode_t mode) {
  ASSIGN_OR_RETURN(const std::filesystem::path target, ResolveOutputPath(path));
  return WriteFile(target, content, mode);
}

// Creates `directory` and its parents, unless they exist.
inline absl::Status CreateOutputDirectory(const std::filesystem::path& directory) {
  if (std::error_code error; !std::filesystem::create_directories(directory, error) && error)
    return absl::InvalidArgumentError(
        absl::StrCat("cannot make the directory ", directory.string(), ": ", error.message()));
  return absl::OkStatus();
}

// Prints `paths` on standard output, one on each line, or with `json` as a JSON array.
inline void PrintPaths(std::span<const std::filesystem::path> paths, bool json) {
  google::protobuf::ListValue list;
  for (const std::filesystem::path& path : paths) {
    list.add_values()->set_string_value(EscapeControlCharacters(path.string()));
    if (!json) std::cout << EscapeControlCharacters(path.string()) << "\n";
  }
  if (json) std::cout << ToJson(list) << "\n";
}

}  // namespace discern
