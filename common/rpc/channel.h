#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/rpc/access.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"

namespace discern {

// The interval of a client's keepalive pings during an idle call. The server must permit this rate.
inline constexpr int kKeepaliveMilliseconds = 20'000;

// The default limit on a file that the server receives, and the limit on a trial's input data.
inline constexpr int64_t kMaxUploadBytes = int64_t{1} << 30;

// A connection to the server that an access file names. Thread-safe.
class Channel {
 public:
  // Reads and validates `access_file`. The connection is made by the first call.
  static absl::StatusOr<Channel> Create(const std::filesystem::path& access_file);

  const std::shared_ptr<grpc::Channel>& transport() const { return transport_; }
  const v1::Access& access() const { return access_; }

 private:
  Channel(v1::Access access, Endpoint endpoint);

  v1::Access access_;
  Endpoint endpoint_;
  std::shared_ptr<grpc::Channel> transport_;
};

// The context of one RPC. It sends the channel's token, expires after `timeout`, and is cancelled by `stop`.
class CallContext : public grpc::ClientContext {
 public:
  CallContext(const Channel& channel, absl::Duration timeout, const std::stop_token& stop = {});

 private:
  std::stop_callback<std::function<void()>> cancel_on_stop_;
};

// Keeps the code and message, except that a certificate mismatch becomes UNAUTHENTICATED.
absl::Status FromGrpcStatus(const grpc::Status& status);

// Writes copies of `request` to `stream`, each with the next part of `content` in its field `chunk`, and
// finishes the call. Sends one request even if `content` is empty. Calls `on_chunk` before each write.
template <class Writer, class Request>
grpc::Status SendInChunks(Writer& stream, Request request, std::string_view content,
                          const std::function<void(size_t remaining_bytes)>& on_chunk = nullptr) {
  constexpr size_t kChunkBytes = 1 << 20;
  do {
    request.set_chunk(content.substr(0, kChunkBytes));
    content.remove_prefix(request.chunk().size());
    if (on_chunk != nullptr) on_chunk(content.size());
  } while (stream.Write(request) && !content.empty());
  stream.WritesDone();
  return stream.Finish();
}

// Whether an RPC failed because the server was unreachable or timed out, so that a retry may succeed.
inline bool IsConnectionError(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

}  // namespace discern
