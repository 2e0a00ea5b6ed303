#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/rpc/access.h"
#include "common/rpc/host_port.h"
#include "grpcpp/server.h"
#include "server/api/metrics_port.h"
#include "server/api/secrets.h"
#include "server/api/services.h"

namespace discern {

// The coordinator: the gRPC services over one state directory. It serves until it is destroyed.
class Server {
 public:
  struct Options {
    std::filesystem::path state_directory;
    // The TCP address as "HOST:PORT", or "" to listen only on the state directory's Unix socket. Port 0 means
    // the port of the previous start, or any free port if there was none.
    std::string listen;
    // The address to write to the access files instead of `listen`: "HOST", "HOST:PORT" or "".
    std::string advertise;
    // "HOST:PORT" for Prometheus, or "".
    std::string metrics;
    SecretFiles secret_files;
    Scheduler::Options scheduler;
  };

  // Returns FAILED_PRECONDITION if another server is using the state directory. Writes the access files once
  // it is listening.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options);
  ~Server();

  // Advances the scheduler's clock by `time`, and collects garbage. Call it several times per lease period.
  absl::Status Tick(absl::Duration time);

  // Returns whether a token or the certificate has changed on disk, in which case the caller should restart
  // the server.
  absl::StatusOr<bool> HaveSecretsChanged() const;

  // The TCP address if there is one, or else that of the Unix socket.
  const std::string& address() const { return address_; }
  bool uses_tls() const { return uses_tls_; }
  Database& database() { return *database_; }
  Scheduler& scheduler() { return *scheduler_; }

 private:
  explicit Server(const Options& options)
      : options_(options), directory_(std::filesystem::absolute(options.state_directory)) {}
  // The three steps of Start, in order.
  absl::Status ParseAddresses();
  absl::Status Open();
  absl::Status Listen();
  absl::StatusOr<Secrets> LoadCurrentSecrets() const;

  const Options options_;
  const std::filesystem::path directory_;
  std::optional<HostPort> listen_;
  // Port 0 means the port of `listen_`.
  HostPort advertised_;
  std::optional<HostPort> metrics_address_;
  bool uses_tls_ = false;
  Secrets secrets_;

  // Excludes other servers from the state directory.
  UniqueFd lock_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Scheduler> scheduler_;
  std::optional<ServiceContext> context_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  Endpoint socket_;
  std::string address_;
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<MetricsPort> metrics_;
};

}  // namespace discern
