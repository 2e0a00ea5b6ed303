#include "server/server.h"

#include <sys/file.h>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/rpc/channel.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "server/store/backup.h"
#include "server/store/local_disk.h"

namespace discern {
namespace {

// Returns TLS credentials, or if `tls` is null, local credentials of `type`. These are unencrypted, but
// unlike gRPC's insecure credentials they support a token check.
std::shared_ptr<grpc::ServerCredentials> MakeCredentials(const Tokens& tokens, grpc_local_connect_type type,
                                                         const TlsIdentity* tls) {
  grpc::SslServerCredentialsOptions options;
  if (tls != nullptr) options.pem_key_cert_pairs = {{tls->key, tls->certificate}};
  auto credentials =
      tls != nullptr ? grpc::SslServerCredentials(options) : grpc::experimental::LocalServerCredentials(type);
  credentials->SetAuthMetadataProcessor(MakeTokenCheck(tokens));
  return credentials;
}

absl::Status SaveAccess(const std::filesystem::path& client_file, const std::filesystem::path& worker_file,
                        const Tokens& tokens, v1::Access access) {
  access.set_token(tokens.worker);
  RETURN_IF_ERROR(WriteAccess(worker_file, access));
  access.set_token(tokens.client);
  return WriteAccess(client_file, access);
}

// Returns the port in the existing access files, or 0.
int ReadPreviousPort(const std::filesystem::path& directory) {
  const v1::Access access = ReadAccess(directory / kClientAccessFile)
                                .value_or(ReadAccess(directory / kWorkerAccessFile).value_or(v1::Access()));
  return HostPort::Parse(access.address(), "").value_or(HostPort()).port;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options) {
  std::unique_ptr<Server> server(new Server(options));
  RETURN_IF_ERROR(server->ParseAddresses());
  RETURN_IF_ERROR(server->Open());
  RETURN_IF_ERROR(server->Listen());
  return server;
}

absl::Status Server::ParseAddresses() {
  if (options_.listen.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(advertised_, HostPort::Parse(options_.listen, "--listen"));
  listen_ = advertised_;
  const bool listens_on_loopback = advertised_.is_loopback();
  advertised_ = {advertised_.is_wildcard() ? GetHostName() : advertised_.host, 0};
  if (const std::string& text = options_.advertise; !text.empty()) {
    const bool has_port = text.contains(':') && !text.ends_with(']');
    ASSIGN_OR_RETURN(advertised_, HostPort::Parse(has_port ? text : text + ":0", "--advertise"));
  }
  if (!options_.metrics.empty()) {
    ASSIGN_OR_RETURN(metrics_address_, HostPort::Parse(options_.metrics, "--metrics"));
  }
  uses_tls_ = !listens_on_loopback || !advertised_.is_loopback() ||
              !options_.secret_files.certificate.empty() ||
              (metrics_address_ && !metrics_address_->is_loopback());
  return absl::OkStatus();
}

absl::Status Server::Open() {
  RETURN_IF_ERROR(store::CheckLocalDisk(directory_));
  RETURN_IF_ERROR(CreatePrivateDirectory(directory_));
  absl::StatusOr<UniqueFd> lock = LockFile(directory_ / kServerLockFile, LOCK_EX | LOCK_NB);
  if (absl::IsUnavailable(lock.status()))
    return absl::FailedPreconditionError("another server is using " + directory_.string());
  ASSIGN_OR_RETURN(lock_, std::move(lock));

  RETURN_IF_ERROR(store::RetryWithReservedSpace(directory_, [&] {
    ASSIGN_OR_RETURN(database_, Database::Open(directory_ / store::kDatabaseFile));
    const absl::Status skipped = database_->Write([](Sql& sql) {
      store::SkipIdsIfCopied(sql, absl::Now());
      return absl::OkStatus();
    });
    return skipped.ok() ? store::RemoveOrphans(*database_, directory_) : skipped;
  }));
  ASSIGN_OR_RETURN(scheduler_, Scheduler::Create(*database_, options_.scheduler));
  const ServiceContext& context = context_.emplace(*database_, *scheduler_, directory_);
  services_.push_back(MakeExperimentService(context));
  services_.push_back(MakeWorkerService(context));
  ASSIGN_OR_RETURN(secrets_, LoadCurrentSecrets());
  if (metrics_address_) {
    ASSIGN_OR_RETURN(metrics_, MetricsPort::Open(*metrics_address_, secrets_, context));
  }
  return absl::OkStatus();
}

absl::StatusOr<Secrets> Server::LoadCurrentSecrets() const {
  return listen_ ? LoadSecrets(directory_, options_.secret_files, uses_tls_, metrics_address_.has_value())
                 : Secrets();
}

absl::Status Server::Tick(absl::Duration time) {
  absl::Status status = scheduler_->Tick(time);
  status.Update(store::CollectGarbage(*database_, directory_, /*seconds=*/0.2));
  store::ReserveDiskSpace(directory_);
  return status;
}

absl::StatusOr<bool> Server::HaveSecretsChanged() const {
  // If the state directory has been deleted, a restart would create an empty one.
  if (!std::filesystem::exists(directory_ / kServerLockFile)) return false;
  ASSIGN_OR_RETURN(const Secrets current, LoadCurrentSecrets());
  return current != secrets_;
}

absl::Status Server::Listen() {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMilliseconds / 2);
  // Without keepalive pings, a peer that disappears during a transfer would tie up a thread and a file for
  // two hours.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 3 * kKeepaliveMilliseconds);
  for (const auto& service : services_) builder.RegisterService(service.get());

  v1::Access socket_access;
  socket_access.set_address(address_ = absl::StrCat(kUnixScheme, (directory_ / "socket").string()));
  ASSIGN_OR_RETURN(socket_, Endpoint::Create(address_));
  Tokens socket_tokens;
  ASSIGN_OR_RETURN(socket_tokens.client, ReadOrGenerateToken(directory_ / kSocketClientAccessFile));
  ASSIGN_OR_RETURN(socket_tokens.worker, ReadOrGenerateToken(directory_ / kSocketWorkerAccessFile));
  builder.AddListeningPort(socket_.target, MakeCredentials(socket_tokens, UDS, nullptr));
  if (listen_) {
    if (listen_->port == 0 && advertised_.port == 0) listen_->port = ReadPreviousPort(directory_);
    address_ = listen_->ToString();
    builder.AddListeningPort(
        address_, MakeCredentials(secrets_.tokens, LOCAL_TCP, uses_tls_ ? &secrets_.identity : nullptr),
        &listen_->port);
  }
  grpc_ = builder.BuildAndStart();
  if (grpc_ == nullptr)
    return absl::FailedPreconditionError("cannot listen on " + address_ +
                                         "; is it in use, or not this machine's?");

  RETURN_IF_ERROR(SaveAccess(directory_ / kSocketClientAccessFile, directory_ / kSocketWorkerAccessFile,
                             socket_tokens, socket_access));
  if (!listen_) return absl::OkStatus();
  address_ = listen_->ToString();
  v1::Access access;
  access.set_address(
      HostPort{advertised_.host, advertised_.port != 0 ? advertised_.port : listen_->port}.ToString());
  access.set_certificate(ExtractFirstCertificate(secrets_.identity.certificate));
  return SaveAccess(directory_ / kClientAccessFile, directory_ / kWorkerAccessFile, secrets_.tokens, access);
}

Server::~Server() {
  if (grpc_ == nullptr) return;
  scheduler_->StopLeasing();
  // The deadline cancels the watch streams, which would not end by themselves. Their clients resume on the
  // next server.
  grpc_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
}

}  // namespace discern
