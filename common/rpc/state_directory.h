// The entries of a server's state directory that more than one program or layer uses.
#pragma once

#include <string_view>

namespace discern {

// Access files for the server's TCP address.
inline constexpr std::string_view kClientAccessFile = "client.access";
inline constexpr std::string_view kWorkerAccessFile = "worker.access";

// Access files for the Unix socket in the state directory, on which every server listens.
inline constexpr std::string_view kSocketClientAccessFile = "socket-client.access";
inline constexpr std::string_view kSocketWorkerAccessFile = "socket-worker.access";

// The secrets that the server generates unless its operator supplies them.
inline constexpr std::string_view kMetricsTokenFile = "metrics.token";
inline constexpr std::string_view kCertificateFile = "tls.crt";
inline constexpr std::string_view kKeyFile = "tls.key";

// A running server locks this file with LOCK_EX.
inline constexpr std::string_view kServerLockFile = "server.lock";

// Local clients lock this file with LOCK_SH, and the local service locks it with LOCK_EX before it exits. So
// the service never exits while it has a client, and a client that starts during the shutdown waits for the
// lock and then starts a new service.
inline constexpr std::string_view kClientsLockFile = "clients.lock";

// The directory in which local clients install plug-ins for the local service's worker.
inline constexpr std::string_view kPluginDirectory = "plugins";

}  // namespace discern
