#pragma once

#include <openssl/evp.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace discern {

// Returns `byte_count` bytes from the system's secure random generator, in hex.
std::string GenerateRandomHex(int byte_count);

// Returns a seed for a spec that has none. It has 40 bits, so it is short to type and exact in a double.
uint64_t GenerateRandomSeed();

// Compares in constant time: the duration does not depend on the index at which `a` and `b` differ.
bool AreSecretsEqual(std::string_view a, std::string_view b);

// Whether `text` is 64 lower-case hex digits, the format of Sha256::Finish.
bool IsSha256(std::string_view text);

// Computes a SHA-256 digest incrementally. Not thread-safe.
class Sha256 {
 public:
  Sha256();
  Sha256& Update(std::string_view bytes);
  // Returns the digest in lower-case hex. Call it once, after the last Update.
  std::string Finish();

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_;
};

}  // namespace discern
