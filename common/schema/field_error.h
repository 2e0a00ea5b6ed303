// Errors about one field of a spec. The message is "path: problem". The path is also a payload, so that a
// client can add the field's line number.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace discern {

// Returns INVALID_ARGUMENT. With an empty `path`, the message is only `problem`.
absl::Status FieldError(std::string_view path, std::string_view problem);

// Returns a FieldError about `path` with the message of `cause` after `prefix`, and its other payloads.
absl::Status WrapFieldError(const absl::Status& cause, std::string_view path, std::string_view prefix = "");

// Returns the error for a cipher that is neither built in nor one of the spec's plug-ins: `lookup_error`,
// from FindName, with advice on plug-ins appended.
absl::Status MakeUnknownCipherError(const absl::Status& lookup_error);

// Whether `status` comes from MakeUnknownCipherError. A client then searches the workers' plug-ins.
bool IsUnknownCipherError(const absl::Status& status);

// Returns the `path` of a FieldError, or "" for any other status.
std::string GetErrorPath(const absl::Status& status);

// Whether `path` is `section` or a field inside it.
inline bool IsPathWithin(std::string_view path, std::string_view section) {
  return absl::StrCat(path, ".").starts_with(absl::StrCat(section, "."));
}

// Returns a FieldError about `path` if `value` is NaN or outside [min_value, max_value].
template <class T>
absl::Status CheckRange(std::string_view path, T value, std::type_identity_t<T> min_value,
                        std::type_identity_t<T> max_value) {
  if (value >= min_value && value <= max_value) return absl::OkStatus();
  const auto format_number = [](T number) {
    return std::is_integral_v<T> ? FormatWithSeparators(number) : absl::StrCat(number);
  };
  return FieldError(path, absl::StrCat("must be from ", format_number(min_value), " to ",
                                       format_number(max_value), ", not ", format_number(value)));
}

}  // namespace discern
