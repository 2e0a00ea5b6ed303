#pragma once

#include <memory>
#include <string>

#include "grpcpp/security/auth_metadata_processor.h"

namespace discern {

struct Tokens {
  std::string client;
  std::string worker;

  bool operator==(const Tokens&) const = default;
};

// Returns the processor that authorizes every gRPC call. WorkerService needs the worker token, and every
// other service the client token. The health service needs none, because probes send none and it reveals only
// that the server is up.
std::shared_ptr<grpc::AuthMetadataProcessor> MakeTokenCheck(Tokens tokens);

}  // namespace discern
