#pragma once

#include <span>

namespace discern {

// The scripts of migrations/, in order. A database's `user_version` is the number that have been applied to
// it.
std::span<const char* const> Migrations();

}  // namespace discern
