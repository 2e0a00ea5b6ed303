// Backup and restore, both of which copy a state directory.
#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/store/sql.h"

namespace discern::store {

// Copies a snapshot of the state directory `from`, which a server may be using. `to` must be new or empty,
// and gets its database last. A file that is missing, unreadable or fails its checksum is omitted: the copy
// is completed, and DATA_LOSS names each such file. After any other error, nothing is left in `to`.
absl::Status CopyStateDirectory(const std::filesystem::path& from, const std::filesystem::path& to);

// A server calls this before it issues an id. If the database is an unused copy, experiment ids continue from
// `now` in Unix milliseconds. That is above the ids that the original, or another copy, has issued since the
// snapshot, unless it has averaged over 1,000 submits a second.
void SkipIdsIfCopied(Sql& sql, absl::Time now);

}  // namespace discern::store
