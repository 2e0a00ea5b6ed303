#include "common/data/trial_resources.h"

#include "common/data/uploads.h"

namespace discern {

absl::Status TrialResources::LoadPlugins(const v1::Spec& spec, std::span<const std::filesystem::path> files) {
  for (const v1::Plugin& plugin : spec.plugins()) {
    ASSIGN_OR_RETURN(const LoadedPlugin loaded, FindAndLoadPlugin(plugin, files));
    plugins_by_sha256_[plugin.sha256()] = loaded.code;
  }
  return absl::OkStatus();
}

absl::Status TrialResources::AddUpload(const v1::Upload& upload, std::shared_ptr<const MappedFile> content) {
  if (content->bytes().size() != GetUploadSize(upload)) {
    return FieldError("uploads",
                      absl::StrCat("describes ", FormatCount(GetUploadSize(upload), "byte"),
                                   ", but the content has ", FormatWithSeparators(content->bytes().size())));
  }
  uploads_by_sha256_[upload.sha256()] = std::move(content);
  return absl::OkStatus();
}

Cipher TrialResources::AttachPluginCode(const v1::Spec& spec, Cipher cipher) const {
  // A warm start may list two versions of one plug-in. Like FindCipher, this takes the first.
  const auto plugin = std::ranges::find(spec.plugins(), cipher.name, &v1::Plugin::name);
  if (plugin != spec.plugins().end() && plugins_by_sha256_.contains(plugin->sha256()))
    cipher.plugin = plugins_by_sha256_.at(plugin->sha256());
  return cipher;
}

}  // namespace discern
