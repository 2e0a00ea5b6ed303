#include "common/rpc/access.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/schema/writer.h"
#include "google/protobuf/json/json.h"

namespace discern {

absl::StatusOr<v1::Access> ReadAccess(const std::filesystem::path& path) {
  constexpr size_t kMaxFileBytes = 1 << 16;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const absl::StatusOr<std::string> json = ReadFile(path, kMaxFileBytes);
  if (!json.ok()) return absl::InvalidArgumentError(json.status().message());
  v1::Access access;
  if (!google::protobuf::json::JsonStringToMessage(absl::StripPrefix(*json, kByteOrderMark), &access).ok() ||
      access.address().empty() || access.token().empty() ||
      !std::ranges::all_of(access.token(), absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(absl::StrCat(path.string(),
                                                   ": not an access file; discern-server writes "
                                                   "client.access and worker.access in its state directory"));
  }
  return access;
}

absl::Status WriteAccess(const std::filesystem::path& path, const v1::Access& access) {
  const std::string text = ToJson(access) + "\n";
  // Skipping a redundant write lets a server restart on a full disk.
  if (ReadFile(path, text.size()).value_or("") == text) return absl::OkStatus();
  return WriteFile(path, text, 0600);
}

absl::StatusOr<Endpoint> Endpoint::Create(const std::string& address) {
  if (!address.starts_with(kUnixScheme)) return Endpoint{address, UniqueFd()};
  const std::filesystem::path socket_path = address.substr(kUnixScheme.size());
  ASSIGN_OR_RETURN(UniqueFd directory, UniqueFd::Open(socket_path.parent_path(), O_PATH | O_DIRECTORY));
  return Endpoint{
      absl::StrCat(kUnixScheme, "/proc/self/fd/", directory.get(), "/", socket_path.filename().string()),
      std::move(directory)};
}

}  // namespace discern
