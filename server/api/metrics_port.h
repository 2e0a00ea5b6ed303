#pragma once

#include <memory>

#include "common/rpc/host_port.h"
#include "server/api/secrets.h"
#include "server/api/services.h"

namespace discern {

// An HTTP server for GET /metrics, which needs the metrics token, and GET /health, which needs none. It
// serves until it is destroyed.
class MetricsPort {
 public:
  // Uses TLS if `secrets` has an identity. `context` must outlive the port.
  static absl::StatusOr<std::unique_ptr<MetricsPort>> Open(const HostPort& address, const Secrets& secrets,
                                                           const ServiceContext& context);
  virtual ~MetricsPort() = default;
};

}  // namespace discern
