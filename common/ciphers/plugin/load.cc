#include "common/ciphers/plugin/load.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/status.h"
#include "common/ciphers/plugin/discern_cipher.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"
#include "google/protobuf/util/message_differencer.h"

namespace discern {
namespace {

constexpr size_t kMaxPluginBytes = size_t{64} << 20;
constexpr size_t kMaxPluginNameLength = 40;
constexpr uint32_t kMaxPluginRounds = 10'000;

// Calls dlopen() on an in-memory copy of `content`, so that the code that runs is the code that was hashed,
// even if the plug-in's file is recompiled.
absl::StatusOr<void*> OpenLibrary(std::string_view content) {
  // Never closed: dlopen() identifies a library by its path, so this descriptor number must not be reused.
  const int memory_fd = memfd_create("discern-plugin", MFD_CLOEXEC);
  if (memory_fd < 0 || write(memory_fd, content.data(), content.size()) != std::ssize(content))
    return absl::ErrnoToStatus(errno, "cannot be copied to memory");
  const std::string path = absl::StrCat("/proc/self/fd/", memory_fd);
  if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  return absl::InvalidArgumentError(
      absl::StrCat("cannot be loaded: ", absl::StrReplaceAll(dlerror(), {{path + ": ", ""}}),
                   "; compile it with cc -O2 -shared -fPIC"));
}

}  // namespace

std::string DescribePlugin(const v1::Plugin& plugin) {
  return absl::StrCat("the plug-in ", plugin.name(), " (SHA-256 ", plugin.sha256().substr(0, 12), ")");
}

absl::Status CheckPlugin(const v1::Plugin& plugin, std::string_view path) {
  const auto make_field_path = [&](std::string_view name) { return absl::StrCat(path, ".", name); };
  const std::string& name = plugin.name();
  if (name.empty() || name.size() > kMaxPluginNameLength || !absl::ascii_islower(name[0]) ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_./") != std::string::npos) {
    return FieldError(make_field_path("name"),
                      absl::StrCat(QuoteForMessage(name), " must have 1 to ", kMaxPluginNameLength,
                                   " characters from [a-z0-9._/-] and start with a letter"));
  }
  if (FindByName(ListCiphers(), name, "", "").ok())
    return FieldError(make_field_path("name"), QuoteForMessage(name) + " is the name of a built-in cipher");
  if (!IsSha256(plugin.sha256()))
    return FieldError(make_field_path("sha256"), "needs 64 lower-case hex digits");
  const uint32_t bits = plugin.word_bits();
  if (bits == 0 || bits > 64 || bits % 8 != 0)
    return FieldError(make_field_path("word_bits"),
                      absl::StrCat("must be 8, 16 and so on to 64, not ", bits));
  RETURN_IF_ERROR(CheckRange(make_field_path("block_words"), plugin.block_words(), bits == 8 ? 2 : 1,
                             kMaxPluginBits / bits));
  RETURN_IF_ERROR(CheckRange(make_field_path("key_words"), plugin.key_words(), 0, kMaxPluginBits / bits));
  return CheckRange(make_field_path("rounds"), plugin.rounds(), 1, kMaxPluginRounds);
}

Cipher MakePluginCipher(const v1::Plugin& plugin, const discern_cipher* code) {
  return {.name = plugin.name(),
          .word_bits = static_cast<int>(plugin.word_bits()),
          .block_words = static_cast<int>(plugin.block_words()),
          .key_words = static_cast<int>(plugin.key_words()),
          .full_rounds = static_cast<int>(plugin.rounds()),
          .inverse_round = {},
          .difference = {},
          .plugin = code};
}

std::vector<std::filesystem::path> ListPluginFiles(const std::filesystem::path& directory) {
  std::multimap<std::filesystem::file_time_type, std::filesystem::path, std::greater<>> files_by_time;
  std::error_code ignored_error;
  for (std::filesystem::directory_iterator entry(directory, ignored_error), end; entry != end;
       entry.increment(ignored_error)) {
    if (entry->path().extension() == ".so" && entry->is_regular_file(ignored_error))
      files_by_time.emplace(entry->last_write_time(ignored_error), entry->path());
  }
  std::vector<std::filesystem::path> files;
  for (const auto& [time, path] : files_by_time) {
    if (files.size() < kMaxPlugins) files.push_back(path);
  }
  return files;
}

absl::StatusOr<std::string> ReadPluginFile(const std::filesystem::path& path) {
  absl::StatusOr<std::string> content = ReadFile(path, kMaxPluginBytes);
  return content.ok() ? std::move(content) : absl::InvalidArgumentError(content.status().message());
}

absl::StatusOr<LoadedPlugin> LoadPlugin(std::string_view content) {
  ASSIGN_OR_RETURN(void* library, OpenLibrary(content));
  const auto* cipher = static_cast<const discern_cipher*>(dlsym(library, "discern_plugin"));
  if (cipher == nullptr) return absl::InvalidArgumentError("does not define discern_plugin");
  if (cipher->abi != DISCERN_CIPHER_ABI) {
    return absl::InvalidArgumentError(absl::StrCat("is for ABI version ", cipher->abi,
                                                   ", and this discern has ", DISCERN_CIPHER_ABI,
                                                   "; compile it with the output of `discern header`"));
  }
  v1::Plugin plugin;
  plugin.set_name(absl::NullSafeStringView(cipher->name));
  plugin.set_sha256(Sha256().Update(content).Finish());
  plugin.set_word_bits(cipher->word_bits);
  plugin.set_block_words(cipher->block_words);
  plugin.set_key_words(cipher->key_words);
  plugin.set_rounds(cipher->rounds);
  if (const absl::Status status = CheckPlugin(plugin, "discern_plugin"); !status.ok())
    return absl::InvalidArgumentError(absl::StrCat("is not valid: ", status.message()));
  if (cipher->encrypt == nullptr) return absl::InvalidArgumentError("does not set discern_plugin.encrypt");
  return LoadedPlugin{std::move(plugin), cipher};
}

absl::StatusOr<LoadedPlugin> FindAndLoadPlugin(const v1::Plugin& expected,
                                               std::span<const std::filesystem::path> files) {
  for (const std::filesystem::path& file : files) {
    const std::string content = ReadPluginFile(file).value_or("");
    if (Sha256().Update(content).Finish() != expected.sha256()) continue;
    absl::StatusOr<LoadedPlugin> loaded = LoadPlugin(content);
    if (!loaded.ok())
      return absl::InvalidArgumentError(
          absl::StrCat(DescribePlugin(expected), " ", loaded.status().message()));
    if (!google::protobuf::util::MessageDifferencer::Equals(loaded->description, expected))
      return FieldError("plugins", absl::StrCat("the name, sizes or rounds in the spec do not match ",
                                                DescribePlugin(loaded->description)));
    return loaded;
  }
  return absl::NotFoundError(DescribePlugin(expected) + " is not among the available plug-in files");
}

}  // namespace discern
