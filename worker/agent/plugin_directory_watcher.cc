#include "worker/agent/plugin_directory_watcher.h"

#include "absl/log/log.h"
#include "common/base/crypto.h"
#include "common/base/interrupt.h"
#include "common/base/text.h"
#include "common/ciphers/plugin/inspect.h"
#include "common/ciphers/plugin/load.h"

namespace discern {

PluginDirectoryWatcher::PluginDirectoryWatcher(std::filesystem::path directory, bool inspected)
    : directory_(std::move(directory)), inspected_(inspected) {
  Scan();
  scanner_ = std::jthread([this](const std::stop_token& stop) {
    while (SleepUnlessStopped(stop, absl::Milliseconds(250))) Scan();
  });
}

void PluginDirectoryWatcher::SetPlugins(v1::Worker& worker) const {
  worker.clear_plugins();
  const MutexLock lock(mutex_);
  for (const auto& [version, plugin] : files_) {
    if (plugin) *worker.add_plugins() = *plugin;
  }
}

void PluginDirectoryWatcher::Scan() {
  // Works on a copy, because an inspection is too slow to run under the lock.
  PluginsByVersion previous;
  {
    const MutexLock lock(mutex_);
    previous = files_;
  }
  PluginsByVersion found;
  for (const std::filesystem::path& file : ListPluginFiles(directory_)) {
    std::error_code ignored;
    const FileVersion version = {file, std::filesystem::last_write_time(file, ignored)};
    found[version] = previous.contains(version) ? previous.at(version) : ReadPlugin(file);
  }
  const MutexLock lock(mutex_);
  files_ = std::move(found);
}

std::optional<v1::Plugin> PluginDirectoryWatcher::ReadPlugin(const std::filesystem::path& file) const {
  if (inspected_) {
    v1::Plugin plugin;
    plugin.set_sha256(Sha256().Update(ReadPluginFile(file).value_or("")).Finish());
    return plugin;
  }
  const absl::StatusOr<v1::Plugin> plugin = InspectPlugin(file);
  if (!plugin.ok()) {
    LOG(ERROR) << "Not offered: " << EscapeControlCharacters(plugin.status().message());
    return std::nullopt;
  }
  LOG(INFO) << "Offering " << DescribePlugin(*plugin);
  return *plugin;
}

}  // namespace discern
