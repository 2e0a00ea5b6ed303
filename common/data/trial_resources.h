#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "common/base/large_file.h"
#include "common/ciphers/cipher_fields.h"

namespace discern {

// The plug-in code and the upload contents that a spec names only by SHA-256. A process needs them to make
// samples, but not to validate or describe a spec. Cheap to copy; the const methods are thread-safe.
class TrialResources {
 public:
  // Loads each plug-in of `spec` from `files`. Fails as FindAndLoadPlugin does.
  absl::Status LoadPlugins(const v1::Spec& spec, std::span<const std::filesystem::path> files);

  // `upload` must be valid. Fails if `content` does not have its size.
  absl::Status AddUpload(const v1::Upload& upload, std::shared_ptr<const MappedFile> content);

  // Returns the cipher of a resolved `section`. If it is a plug-in, it can encrypt once it has been loaded.
  template <class Section>
  Cipher GetRunnableCipher(const v1::Spec& spec, const Section& section) const {
    return AttachPluginCode(spec, GetCipher(spec, section));
  }

  // `upload` must have been added.
  std::shared_ptr<const MappedFile> GetUploadContent(const v1::Upload& upload) const {
    return uploads_by_sha256_.at(upload.sha256());
  }

 private:
  Cipher AttachPluginCode(const v1::Spec& spec, Cipher cipher) const;

  std::map<std::string, const discern_cipher*> plugins_by_sha256_;
  std::map<std::string, std::shared_ptr<const MappedFile>> uploads_by_sha256_;
};

}  // namespace discern
