#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace discern {

struct HostPort {
  // Parses "HOST:PORT", with an IPv6 address in brackets. `label` names the source of `text` in an error.
  static absl::StatusOr<HostPort> Parse(std::string_view text, std::string_view label);

  std::string ToString() const;
  // Whether `host` is 127.0.0.1 or ::1, the only peers that gRPC's plain-text listener accepts.
  bool is_loopback() const;
  // Whether `host` means every address of this machine.
  bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }

  // In lower case, and without the brackets of an IPv6 address.
  std::string host;
  int port = 0;
};

// Returns this machine's host name, escaped and truncated for display.
std::string GetHostName();

}  // namespace discern
