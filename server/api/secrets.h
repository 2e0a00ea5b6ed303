#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "common/rpc/certificate.h"
#include "server/api/token_check.h"

namespace discern {

// The paths of the secrets that the operator supplies for the TCP ports. The server generates each secret
// whose path is empty.
struct SecretFiles {
  // These two are PEM files. Set both or neither.
  std::filesystem::path certificate;
  std::filesystem::path key;
  // Each of these files contains only a token.
  std::filesystem::path client_token;
  std::filesystem::path worker_token;
  std::filesystem::path metrics_token;
};

struct Secrets {
  Tokens tokens;
  std::string metrics_token;
  // Empty if no port uses TLS.
  TlsIdentity identity;
  // The files from which `identity` was read.
  std::filesystem::path certificate_file;
  std::filesystem::path key_file;

  bool operator==(const Secrets&) const = default;
};

// Returns the token in `access_file`, or a new random one if that file does not exist.
absl::StatusOr<std::string> ReadOrGenerateToken(const std::filesystem::path& access_file);

// Reads the `supplied` secrets, and reads or generates the others in `state_directory`. They persist across
// restarts, so copies of an access file stay valid until the original is deleted.
absl::StatusOr<Secrets> LoadSecrets(const std::filesystem::path& state_directory, const SecretFiles& supplied,
                                    bool needs_tls, bool needs_metrics);

}  // namespace discern
