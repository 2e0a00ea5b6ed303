#include "server/api/token_check.h"

#include "common/base/crypto.h"

namespace discern {
namespace {

class TokenCheck : public grpc::AuthMetadataProcessor {
 public:
  explicit TokenCheck(Tokens tokens) : tokens_(std::move(tokens)) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* /*context*/,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    const auto get_header = [&](const char* key) {
      const auto found = metadata.find(key);
      return found == metadata.end() ? std::string_view()
                                     : std::string_view(found->second.data(), found->second.size());
    };
    const std::string_view method = get_header(":path");
    if (method.starts_with("/grpc.health.v1.Health/")) return grpc::Status::OK;

    const bool is_client = AreSecretsEqual(get_header("authorization"), "Bearer " + tokens_.client);
    const bool is_worker = AreSecretsEqual(get_header("authorization"), "Bearer " + tokens_.worker);
    if (!is_client && !is_worker) return {grpc::StatusCode::UNAUTHENTICATED, "the token is missing or wrong"};
    if (is_worker == method.starts_with("/discern.v1.WorkerService/")) return grpc::Status::OK;
    return {grpc::StatusCode::PERMISSION_DENIED,
            is_worker ? "this needs the token of client.access" : "this needs the token of worker.access"};
  }

 private:
  const Tokens tokens_;
};

}  // namespace

std::shared_ptr<grpc::AuthMetadataProcessor> MakeTokenCheck(Tokens tokens) {
  return std::make_shared<TokenCheck>(std::move(tokens));
}

}  // namespace discern
