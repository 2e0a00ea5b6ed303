#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <thread>

#include "common/base/mutex.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Polls a directory for plug-ins that are added, changed or removed. A plug-in that fails its inspection is
// logged and omitted. Thread-safe.
class PluginDirectoryWatcher {
 public:
  // With `inspected`, the files were inspected before they were installed, so they are only hashed and not
  // loaded.
  PluginDirectoryWatcher(std::filesystem::path directory, bool inspected);

  // Replaces `worker.plugins` with the current plug-ins.
  void SetPlugins(v1::Worker& worker) const;

 private:
  using FileVersion = std::pair<std::filesystem::path, std::filesystem::file_time_type>;
  // The value is std::nullopt for a file that failed its inspection.
  using PluginsByVersion = std::map<FileVersion, std::optional<v1::Plugin>>;

  // Updates `files_`. Only one thread calls it at a time.
  void Scan();
  std::optional<v1::Plugin> ReadPlugin(const std::filesystem::path& file) const;

  const std::filesystem::path directory_;
  const bool inspected_;
  mutable Mutex mutex_;
  PluginsByVersion files_ ABSL_GUARDED_BY(mutex_);
  std::jthread scanner_;
};

}  // namespace discern
