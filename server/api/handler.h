// Helpers for the handlers of both gRPC services.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "google/protobuf/repeated_ptr_field.h"
#include "grpcpp/support/status.h"

namespace discern {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

// Runs `body`, which returns an absl::Status, and converts its result or exception to a grpc::Status.
template <class Body>
grpc::Status RunHandler(const Body& body) {
  return ToGrpc(CatchExceptions(body));
}

// Parses a page token or a part of a resume token, which is the key of the last item sent. An empty `token`
// gives 0.
inline absl::StatusOr<int64_t> ParseToken(const std::string& token) {
  if (int64_t key = 0; token.empty() || (absl::SimpleAtoi(token, &key) && key >= 0)) return key;
  return absl::InvalidArgumentError(
      "page_token or resume_token is invalid: it must be a token that this server returned");
}

// Fills `page`, a field of `response`, with the page that `request` asks for, and sets `next_page_token` if
// more items follow. `list(last_key, limit)` returns the items after `last_key`, and `get_key` returns an
// item's key. `max_size` is both the default and the largest page size.
template <class Request, class Response, class Item, class List, class GetKey>
absl::Status FillPage(const Request& request, int max_size, Response& response,
                      google::protobuf::RepeatedPtrField<Item>& page, const List& list,
                      const GetKey& get_key) {
  if (request.page_size() < 0) return absl::InvalidArgumentError("page_size is negative");
  const int size = request.page_size() == 0 ? max_size : std::min(request.page_size(), max_size);
  ASSIGN_OR_RETURN(const int64_t last_key, ParseToken(request.page_token()));
  std::vector<Item> items = list(last_key, size + 1);
  if (std::ssize(items) > size) {
    items.resize(size);
    response.set_next_page_token(absl::StrCat(std::invoke(get_key, items.back())));
  }
  for (Item& item : items) page.Add(std::move(item));
  return absl::OkStatus();
}

}  // namespace discern
