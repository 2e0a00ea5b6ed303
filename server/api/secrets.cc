#include "server/api/secrets.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/crypto.h"
#include "common/base/status.h"
#include "common/rpc/access.h"

namespace discern {
namespace {

constexpr size_t kMaxFileBytes = 1 << 15;
constexpr size_t kMinTokenBytes = 16;

absl::StatusOr<std::string> ReadToken(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(std::string token, ReadFile(path, kMaxFileBytes));
  absl::StripAsciiWhitespace(&token);
  if (token.size() >= kMinTokenBytes && std::ranges::all_of(token, absl::ascii_isgraph)) return token;
  return absl::InvalidArgumentError(absl::StrCat(path.string(), ": a token must have ", kMinTokenBytes,
                                                 " or more printable ASCII characters and no whitespace"));
}

// Sets the TLS fields of `secrets`. If no certificate is supplied and `directory` has none, generates one.
absl::Status LoadIdentity(const std::filesystem::path& directory, const SecretFiles& supplied,
                          Secrets& secrets) {
  const bool is_generated = supplied.certificate.empty();
  secrets.certificate_file = is_generated ? directory / kCertificateFile : supplied.certificate;
  secrets.key_file = is_generated ? directory / kKeyFile : supplied.key;
  if (is_generated &&
      !(std::filesystem::exists(secrets.certificate_file) && std::filesystem::exists(secrets.key_file))) {
    const TlsIdentity generated = GenerateSelfSignedIdentity();
    // The old certificate is removed first, so that a crash between the two writes cannot leave it beside the
    // new key.
    std::filesystem::remove(secrets.certificate_file);
    RETURN_IF_ERROR(WriteFile(secrets.key_file, generated.key, 0600));
    RETURN_IF_ERROR(WriteFile(secrets.certificate_file, generated.certificate, 0600));
  }
  ASSIGN_OR_RETURN(secrets.identity.certificate, ReadFile(secrets.certificate_file, kMaxFileBytes));
  ASSIGN_OR_RETURN(secrets.identity.key, ReadFile(secrets.key_file, kMaxFileBytes));
  if (IsValidKeyPair(secrets.identity)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(secrets.certificate_file.string(), " and ", secrets.key_file.string(),
                   " are not a PEM certificate and its key with no passphrase"));
}

}  // namespace

absl::StatusOr<std::string> ReadOrGenerateToken(const std::filesystem::path& access_file) {
  if (!std::filesystem::exists(access_file)) return GenerateRandomHex(32);
  ASSIGN_OR_RETURN(const v1::Access access, ReadAccess(access_file));
  return access.token();
}

absl::StatusOr<Secrets> LoadSecrets(const std::filesystem::path& state_directory, const SecretFiles& supplied,
                                    bool needs_tls, bool needs_metrics) {
  const auto load_token = [&](const std::filesystem::path& file, std::string_view access_file) {
    return file.empty() ? ReadOrGenerateToken(state_directory / access_file) : ReadToken(file);
  };
  Secrets secrets;
  ASSIGN_OR_RETURN(secrets.tokens.client, load_token(supplied.client_token, kClientAccessFile));
  ASSIGN_OR_RETURN(secrets.tokens.worker, load_token(supplied.worker_token, kWorkerAccessFile));
  if (secrets.tokens.client == secrets.tokens.worker)
    return absl::InvalidArgumentError(
        "the client token and the worker token must differ, because they grant different permissions");
  if (needs_metrics) {
    const std::filesystem::path default_file = state_directory / kMetricsTokenFile;
    if (supplied.metrics_token.empty() && !std::filesystem::exists(default_file))
      RETURN_IF_ERROR(WriteFile(default_file, GenerateRandomHex(32), 0600));
    ASSIGN_OR_RETURN(secrets.metrics_token,
                     ReadToken(supplied.metrics_token.empty() ? default_file : supplied.metrics_token));
  }
  if (needs_tls) RETURN_IF_ERROR(LoadIdentity(state_directory, supplied, secrets));
  return secrets;
}

}  // namespace discern
