#include "common/rpc/host_port.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/base/text.h"

namespace discern {

absl::StatusOr<HostPort> HostPort::Parse(std::string_view text, std::string_view label) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool is_bracketed =
      host.ends_with(']') && absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  const auto is_host_character = [&](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || (is_bracketed && c == ':');
  };
  HostPort parsed = {absl::AsciiStrToLower(host)};
  if (colon == std::string::npos || host.empty() || !std::ranges::all_of(host, is_host_character) ||
      !absl::SimpleAtoi(text.substr(colon + 1), &parsed.port) || parsed.port < 0 ||
      parsed.port > UINT16_MAX) {
    return absl::InvalidArgumentError(absl::StrCat(label, " takes HOST:PORT, not ", QuoteForMessage(text)));
  }
  // localhost resolves to both 127.0.0.1 and ::1. gRPC succeeds if it can bind either, so it would not notice
  // another server on the same port.
  if (parsed.host == "localhost") parsed.host = "127.0.0.1";
  return parsed;
}

std::string HostPort::ToString() const {
  return host.contains(':') ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

bool HostPort::is_loopback() const { return host == "127.0.0.1" || host == "::1"; }

std::string GetHostName() {
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  return EscapeControlCharacters(host.data(), /*max_bytes=*/100);
}

}  // namespace discern
