// Loads plug-ins: users' ciphers in shared libraries. A spec describes a plug-in by its sizes and SHA-256,
// which is enough to validate the spec. Only a process that generates samples or inspects a plug-in loads its
// code.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/ciphers/cipher.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// The maximum number of plug-ins in a spec, and of those that a worker reads from a directory.
inline constexpr size_t kMaxPlugins = 64;

// Returns a phrase such as "the plug-in toy (SHA-256 3f2a9c0b71de)".
std::string DescribePlugin(const v1::Plugin& plugin);

// Checks `plugin` against the limits in discern_cipher.h. Errors are about the fields under `path`.
absl::Status CheckPlugin(const v1::Plugin& plugin, std::string_view path);

// `plugin` must be valid. The cipher can encrypt only if `code` is not null.
Cipher MakePluginCipher(const v1::Plugin& plugin, const discern_cipher* code = nullptr);

// Returns up to kMaxPlugins .so files of `directory`, newest first, or none if it does not exist.
std::vector<std::filesystem::path> ListPluginFiles(const std::filesystem::path& directory);

// Every error is INVALID_ARGUMENT, including that of a file above 64 MiB.
absl::StatusOr<std::string> ReadPluginFile(const std::filesystem::path& path);

struct LoadedPlugin {
  v1::Plugin description;
  // Valid until the process exits, since a library is never unloaded.
  const discern_cipher* code = nullptr;
};

// Loads the shared library whose bytes are `content`, which runs its initializers. An error's message
// is a predicate, such as "does not define discern_plugin", to which the caller adds the subject.
absl::StatusOr<LoadedPlugin> LoadPlugin(std::string_view content);

// Loads the one of `files` that has the SHA-256 of `expected`. Returns NOT_FOUND if none has, and
// INVALID_ARGUMENT if the library does not load or does not match `expected`.
absl::StatusOr<LoadedPlugin> FindAndLoadPlugin(const v1::Plugin& expected,
                                               std::span<const std::filesystem::path> files);

}  // namespace discern
