// Generators of real numbers whose next value is a function of the current one. They use only operations that
// IEEE 754 rounds correctly, so a sequence is identical on every machine.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "discern/v1/kinds.pb.h"

namespace discern {

// An iterated map on an opaque 64-bit state. Thread-safe.
class RealMap {
 public:
  virtual ~RealMap() = default;

  // Maps 64 random `bits` to an initial state.
  virtual uint64_t Seed(uint64_t bits) const = 0;
  virtual uint64_t Next(uint64_t state) const = 0;
  // Returns the output for `state`, in [0, 1].
  virtual double Value(uint64_t state) const = 0;
  // The formula, for use inside a sentence.
  virtual std::string Describe() const = 0;
};

// Fills in the defaults of the section's generator and validates it.
absl::Status ResolveRealMap(v1::Regression& section);

std::unique_ptr<RealMap> MakeRealMap(const v1::Regression& resolved);

}  // namespace discern
