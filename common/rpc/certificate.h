// TLS certificates and keys, in PEM.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace discern {

// The DNS name in a generated certificate, regardless of the server's address.
inline constexpr std::string_view kCertificateName = "discern";

// A server's certificate chain and private key.
struct TlsIdentity {
  std::string certificate;
  std::string key;

  bool operator==(const TlsIdentity&) const = default;
};

// Generates a P-256 key, and a self-signed certificate for it that never expires.
TlsIdentity GenerateSelfSignedIdentity();

// Whether the certificate and the key can be parsed, and the key matches the first certificate.
bool IsValidKeyPair(const TlsIdentity& identity);

// Returns only the first certificate in `pem`, or "" if there is none. An operator's file may also contain
// the private key, which must not be copied into an access file.
std::string ExtractFirstCertificate(std::string_view pem);

// Returns the DER-encoded public key of the first certificate in `pem`, or "" if there is no certificate.
std::string ExtractPublicKey(std::string_view pem);

}  // namespace discern
