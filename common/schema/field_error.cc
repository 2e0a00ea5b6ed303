#include "common/schema/field_error.h"

#include "absl/strings/cord.h"

namespace discern {
namespace {

constexpr std::string_view kPathPayload = "discern/field_path";
constexpr std::string_view kUnknownCipherPayload = "discern/unknown_cipher";

}  // namespace

absl::Status FieldError(std::string_view path, std::string_view problem) {
  absl::Status status = absl::InvalidArgumentError(
      path.empty() ? std::string(problem)
                   : absl::StrCat(EscapeControlCharacters(path, /*max_bytes=*/200), ": ", problem));
  status.SetPayload(kPathPayload, absl::Cord(path));
  return status;
}

absl::Status WrapFieldError(const absl::Status& cause, std::string_view path, std::string_view prefix) {
  absl::Status status = FieldError(path, absl::StrCat(prefix, cause.message()));
  cause.ForEachPayload([&](std::string_view type, const absl::Cord& payload) {
    if (type != kPathPayload) status.SetPayload(type, payload);
  });
  return status;
}

absl::Status MakeUnknownCipherError(const absl::Status& lookup_error) {
  constexpr std::string_view kAdvice =
      " (`discern catalog` lists the valid names; for a cipher of your own, give its library with --plugin)";
  absl::Status error = absl::InvalidArgumentError(absl::StrCat(lookup_error.message(), kAdvice));
  error.SetPayload(kPathPayload, absl::Cord(GetErrorPath(lookup_error)));
  error.SetPayload(kUnknownCipherPayload, absl::Cord());
  return error;
}

bool IsUnknownCipherError(const absl::Status& status) {
  return status.GetPayload(kUnknownCipherPayload).has_value();
}

std::string GetErrorPath(const absl::Status& status) {
  return std::string(status.GetPayload(kPathPayload).value_or(absl::Cord()));
}

}  // namespace discern
