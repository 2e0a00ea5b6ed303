#include "common/rpc/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/base/crypto.h"

namespace discern {
namespace {

template <class T>
using OpenSslPtr = std::unique_ptr<T, void (*)(T*)>;

OpenSslPtr<BIO> MakeMemoryReader(std::string_view text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

OpenSslPtr<X509> ParseFirstCertificate(std::string_view pem) {
  return {PEM_read_bio_X509(MakeMemoryReader(pem).get(), nullptr, nullptr, nullptr), X509_free};
}

// Calls `write` with a memory BIO, and returns the bytes written, or "" if `write` does not return 1.
template <class Write>
std::string WriteToString(const Write& write) {
  const OpenSslPtr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free_all);
  if (write(memory.get()) != 1) return "";
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &data);
  return {data, size};
}

}  // namespace

TlsIdentity GenerateSelfSignedIdentity() {
  const OpenSslPtr<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const OpenSslPtr<X509> owned_certificate(X509_new(), X509_free);
  X509* certificate = owned_certificate.get();
  const OpenSslPtr<X509_NAME> name(X509_NAME_new(), X509_NAME_free);
  const OpenSslPtr<X509_EXTENSION> alt_name(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name,
                          absl::StrCat("DNS:", kCertificateName).c_str()),
      X509_EXTENSION_free);
  // notBefore is far in the past, to tolerate a peer with a wrong clock. notAfter is RFC 5280's value for no
  // expiration.
  CHECK(X509_set_version(certificate, X509_VERSION_3) == 1 &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), GenerateRandomSeed() + 1) == 1 &&
        ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "20000101000000Z") == 1 &&
        ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
        X509_NAME_add_entry_by_NID(name.get(), NID_commonName, MBSTRING_ASC,
                                   reinterpret_cast<const uint8_t*>(kCertificateName.data()),
                                   kCertificateName.size(), -1, 0) == 1 &&
        X509_set_subject_name(certificate, name.get()) == 1 &&
        X509_set_issuer_name(certificate, name.get()) == 1 &&
        X509_add_ext(certificate, alt_name.get(), -1) == 1 && X509_set_pubkey(certificate, key.get()) == 1 &&
        X509_sign(certificate, key.get(), EVP_sha256()) > 0);
  const auto write_certificate = [&](BIO* out) { return PEM_write_bio_X509(out, certificate); };
  const auto write_key = [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  };
  return {.certificate = WriteToString(write_certificate), .key = WriteToString(write_key)};
}

bool IsValidKeyPair(const TlsIdentity& identity) {
  const OpenSslPtr<X509> certificate = ParseFirstCertificate(identity.certificate);
  // By default, OpenSSL would ask the terminal for a passphrase.
  pem_password_cb* no_passphrase = [](char*, int, int, void*) { return -1; };
  const OpenSslPtr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(MakeMemoryReader(identity.key).get(), nullptr, no_passphrase, nullptr),
      EVP_PKEY_free);
  return certificate != nullptr && key != nullptr &&
         X509_check_private_key(certificate.get(), key.get()) == 1;
}

std::string ExtractFirstCertificate(std::string_view pem) {
  const OpenSslPtr<X509> certificate = ParseFirstCertificate(pem);
  if (certificate == nullptr) return "";
  return WriteToString([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
}

std::string ExtractPublicKey(std::string_view pem) {
  const OpenSslPtr<X509> certificate = ParseFirstCertificate(pem);
  if (certificate == nullptr) return "";
  return WriteToString([&](BIO* out) { return i2d_PUBKEY_bio(out, X509_get0_pubkey(certificate.get())); });
}

}  // namespace discern
