#include "common/rpc/channel.h"

#include "common/base/status.h"
#include "common/rpc/certificate.h"
#include "common/rpc/host_port.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace discern {
namespace {

constexpr std::string_view kCertificateMismatch = "its certificate is not the one in the access file";

// Accepts a server whose certificate has the expected public key. Pinning the key needs no certificate
// authority, host name or clock, and lets an operator renew the certificate.
class PinnedKeyVerifier : public grpc::experimental::ExternalCertificateVerifier {
 public:
  explicit PinnedKeyVerifier(std::string public_key) : public_key_(std::move(public_key)) {}

  bool Verify(grpc::experimental::TlsCustomVerificationCheckRequest* request,
              std::function<void(grpc::Status)> /*callback*/, grpc::Status* status) override {
    const bool is_match =
        ExtractPublicKey({request->peer_cert().data(), request->peer_cert().size()}) == public_key_;
    *status = is_match ? grpc::Status::OK
                       : grpc::Status(grpc::StatusCode::UNAUTHENTICATED, std::string(kCertificateMismatch));
    // Tells gRPC that the verification is complete, so it does not wait for the callback.
    return true;
  }

  void Cancel(grpc::experimental::TlsCustomVerificationCheckRequest* /*request*/) override {}

 private:
  const std::string public_key_;
};

std::shared_ptr<grpc::ChannelCredentials> MakeCredentials(const v1::Access& access) {
  if (access.certificate().empty()) return grpc::InsecureChannelCredentials();
  grpc::experimental::TlsChannelCredentialsOptions options;
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(grpc::experimental::ExternalCertificateVerifier::Create<PinnedKeyVerifier>(
      ExtractPublicKey(access.certificate())));
  return grpc::experimental::TlsCredentials(options);
}

// Rejects `access`, which was read from `file`, if its token would cross a network in plain text.
absl::Status CheckTransportSecurity(const v1::Access& access, const std::filesystem::path& file) {
  if (access.address().starts_with(kUnixScheme)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const HostPort address,
                   HostPort::Parse(access.address(), file.string() + ": the address"));
  if (access.certificate().empty() ? address.is_loopback() : !ExtractPublicKey(access.certificate()).empty())
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      file.string() +
      " has no readable certificate, which is required unless the address is loopback; "
      "start the server with --listen or --advertise on that address, and copy its new access file");
}

}  // namespace

absl::Status FromGrpcStatus(const grpc::Status& status) {
  // gRPC reports every failed handshake as UNAVAILABLE, which callers retry, and keeps only the message of
  // the verifier's status. A certificate mismatch is permanent.
  if (status.error_message().contains(kCertificateMismatch))
    return absl::UnauthenticatedError(kCertificateMismatch);
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::StatusOr<Channel> Channel::Create(const std::filesystem::path& access_file) {
  ASSIGN_OR_RETURN(v1::Access access, ReadAccess(access_file));
  RETURN_IF_ERROR(CheckTransportSecurity(access, access_file));
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(access.address());
  if (!endpoint.ok()) return absl::UnavailableError(endpoint.status().message());
  return Channel(std::move(access), *std::move(endpoint));
}

Channel::Channel(v1::Access access, Endpoint endpoint)
    : access_(std::move(access)), endpoint_(std::move(endpoint)) {
  grpc::ChannelArguments arguments;
  // http_proxy would apply to loopback too, and send the token to the proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // The default back-off grows to two minutes, which is much longer than a lease.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  // Do not share a connection with other channels of this process.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A page of 100 large specs can exceed the default limit of 4 MiB.
  arguments.SetMaxReceiveMessageSize(64 << 20);
  transport_ = grpc::CreateCustomChannel(endpoint_.target, MakeCredentials(access_), arguments);
}

CallContext::CallContext(const Channel& channel, absl::Duration timeout, const std::stop_token& stop)
    : cancel_on_stop_(stop, [this] { TryCancel(); }) {
  AddMetadata("authorization", "Bearer " + channel.access().token());
  set_deadline(absl::ToChronoTime(absl::Now() + timeout));
}

}  // namespace discern
