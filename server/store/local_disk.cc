#include "server/store/local_disk.h"

#include <mntent.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace discern::store {
namespace {

constexpr auto kNetworkTypes = std::to_array<std::string_view>(
    {"afs", "beegfs", "ceph", "ceph-fuse", "cifs", "gcsfuse", "glusterfs", "gpfs", "juicefs", "lustre", "nfs",
     "nfs4", "panfs", "rclone", "s3fs", "smb3", "sshfs", "wekafs"});

}  // namespace

absl::Status CheckLocalDisk(const std::filesystem::path& directory, const std::filesystem::path& mounts) {
  const std::string path = std::filesystem::weakly_canonical(directory) / "";
  std::string type;
  size_t longest_match = 0;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent(mounts.c_str(), "re"), endmntent);
  while (const mntent* mount = table != nullptr ? getmntent(table.get()) : nullptr) {
    // The longest matching mount point applies. Of two mounts at the same point, the later hides the earlier.
    if (const std::string mount_point = std::filesystem::path(mount->mnt_dir) / "";
        path.starts_with(mount_point) && mount_point.size() >= longest_match) {
      longest_match = mount_point.size();
      type = absl::StripPrefix(mount->mnt_type, "fuse.");
    }
  }
  if (!std::ranges::contains(kNetworkTypes, type)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(directory.string(), " is on a network file system (", type,
                   "), where SQLite's log and locks are not safe; name a "
                   "directory on a local disk with --state or DISCERN_STATE"));
}

}  // namespace discern::store
