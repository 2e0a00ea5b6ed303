#pragma once

#include <exception>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Abseil provides these macros only from its May 2026 release, and the CUDA environment's LibTorch requires
// an earlier release.
#define RETURN_IF_ERROR(expression)                                            \
  do {                                                                         \
    if (absl::Status failure_ = (expression); !failure_.ok()) return failure_; \
  } while (false)

#define DISCERN_CONCAT_INNER(a, b) a##b
#define DISCERN_CONCAT(a, b) DISCERN_CONCAT_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define DISCERN_ASSIGN_OR_RETURN(holder, target, expression) \
  auto holder = (expression);                                \
  if (!holder.ok()) return holder.status();                  \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  DISCERN_ASSIGN_OR_RETURN(DISCERN_CONCAT(status_or_, __LINE__), target, expression)

namespace discern {

// Calls `body`, which returns a Status or a StatusOr, and converts an exception to an INTERNAL error.
template <class Body>
auto CatchExceptions(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

}  // namespace discern
