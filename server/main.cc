#include <sys/stat.h>

#include <iostream>

#include "absl/log/log.h"
#include "common/base/command_line.h"
#include "common/base/interrupt.h"
#include "common/base/process.h"
#include "server/local_service.h"
#include "server/server.h"
#include "server/store/backup.h"

namespace discern {
namespace {

constexpr absl::Duration kTickInterval = absl::Milliseconds(200);

// Performs periodic maintenance. Returns true if the secrets have changed and the server must restart, and
// false after `stop` or when `local_service`, which may be null, is no longer needed.
absl::StatusOr<bool> RunMaintenanceLoop(Server& server, LocalService* local_service,
                                        const std::stop_token& stop) {
  do {
    const absl::Status tick_status = server.Tick(kTickInterval);
    LOG_IF_EVERY_N_SEC(ERROR, !tick_status.ok(), 60)
        << "Cannot expire leases or remove files: " << tick_status.message();
    const absl::StatusOr<bool> changed = server.HaveSecretsChanged();
    LOG_IF_EVERY_N_SEC(ERROR, !changed.ok(), 60) << "Keeping the old secrets: " << changed.status().message();
    if (changed.value_or(false)) return true;
    if (local_service == nullptr) continue;
    ASSIGN_OR_RETURN(const bool needed, local_service->Tick(server.database()));
    if (!needed) break;
  } while (SleepUnlessStopped(stop, kTickInterval));
  if (local_service != nullptr) local_service->StopWorker();
  return false;
}

absl::Status Serve(Server::Options options, bool local) {
  const std::stop_token stop = StopOnInterrupt();
  // Declared before the server, so that new clients stay blocked until the server has released the state
  // directory.
  LocalService local_service(options.state_directory);
  // A restart after a change of secrets ends every call that a revoked token began. Other peers reconnect, as
  // after any restart.
  for (bool should_restart = true; should_restart;) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));
    // The CLI waits for this line.
    std::cout << "Listening on " << EscapeControlCharacters(server->address())
              << (server->uses_tls() ? " with TLS\n" : "\n") << std::flush;
    ASSIGN_OR_RETURN(should_restart, RunMaintenanceLoop(*server, local ? &local_service : nullptr, stop));
    options.listen = server->address();
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace discern

int main(int argc, char** argv) {
  discern::InitializeDaemon();
  discern::Server::Options options;
  double lease_seconds = absl::ToDoubleSeconds(options.scheduler.lease);
  bool local = false;
  std::filesystem::path backup;
  std::filesystem::path restore;
  CLI::App app("Stores experiments and their results, and schedules trials on workers.", "discern-server");
  app.add_option("--state", options.state_directory,
                 "The directory of the database, artifacts and access files")
      ->type_name("DIR")
      ->required();
  CLI::Option* listen =
      app.add_option(
             "--listen", options.listen,
             "The TCP address for remote clients and workers. Uses TLS unless it is a loopback address")
          ->type_name("HOST:PORT");
  const auto add_listen_option = [&](const char* name, auto& value, const char* type,
                                     const char* description) {
    return app.add_option(name, value, description)->type_name(type)->needs(listen);
  };
  add_listen_option("--advertise", options.advertise, "HOST[:PORT]",
                    "The address to write to the access files, if it differs from --listen");
  add_listen_option("--metrics", options.metrics, "HOST:PORT",
                    "Serves /metrics to Prometheus, which needs metrics.token");
  discern::SecretFiles& files = options.secret_files;
  CLI::Option* key =
      add_listen_option("--tls-key", files.key, "FILE", "The TLS certificate's private key, in PEM");
  key->needs(add_listen_option("--tls-certificate", files.certificate, "FILE",
                               "The TLS certificate, in PEM (default: generated)")
                 ->needs(key));
  add_listen_option("--client-token", files.client_token, "FILE",
                    "A file with the token for clients (default: generated)");
  add_listen_option("--worker-token", files.worker_token, "FILE",
                    "A file with the token for workers (default: generated)");
  add_listen_option("--metrics-token", files.metrics_token, "FILE",
                    "A file with the token for Prometheus (default: generated)");
  app.add_option("--lease-seconds", lease_seconds,
                 "The time without a heartbeat after which a worker's trial is requeued")
      ->check(CLI::Range(0.5, 86400.0))
      ->capture_default_str();
  app.add_option("--checkpoint-seconds", options.scheduler.checkpoint_seconds,
                 "The training time between checkpoints")
      ->check(CLI::Range(0.01, 1e9))
      ->capture_default_str();
  CLI::Option* backup_option =
      app.add_option("--backup", backup,
                     "Copies the state directory, which a server may be using, to a new directory, and exits")
          ->type_name("DIR")
          ->excludes(listen);
  CLI::Option* restore_option =
      app.add_option("--restore", restore,
                     "Verifies a backup, copies it to the state directory, which must be new, and exits")
          ->type_name("DIR")
          ->excludes(listen, backup_option);
  app.add_flag("--local", local, "Runs a worker too, and exits when idle")->group("");
  app.footer("Example:\n  discern-server --state state --listen 0.0.0.0:7411");
  return discern::ParseAndRun(app, argc, argv, [&] {
    // Files are private to the user, because specs contain keys and results may be unpublished.
    umask(0077);
    if (*backup_option) return discern::store::CopyStateDirectory(options.state_directory, backup);
    if (*restore_option) return discern::store::CopyStateDirectory(restore, options.state_directory);
    options.scheduler.lease = absl::Seconds(lease_seconds);
    options.scheduler.expects_more_workers = !local;
    return discern::Serve(options, local);
  });
}
