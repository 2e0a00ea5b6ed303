#pragma once

#include <bit>
#include <string>

#include "absl/numeric/int128.h"
#include "common/schema/field_error.h"

namespace discern {

// A linear congruential generator. A modulus of 0 stands for 2^64.
struct Lcg {
  uint64_t multiplier;
  uint64_t increment;
  uint64_t modulus;

  // `Section` is a message with the fields `multiplier`, `increment` and `modulus`.
  template <class Section>
  static Lcg FromSection(const Section& section) {
    return {section.multiplier(), section.increment(), section.modulus()};
  }

  // Validates the three fields of `section`, and defaults `increment` to 0.
  template <class Section>
  static absl::Status Resolve(Section& section, const std::string& path) {
    if (!section.has_multiplier()) return FieldError(path + ".multiplier", "is required");
    if (!section.has_modulus()) return FieldError(path + ".modulus", "is required; 0 stands for 2^64");
    if (section.modulus() == 1) return FieldError(path + ".modulus", "must be 2 or more");
    if (!section.has_increment()) section.set_increment(0);
    if (absl::Status valid = CheckRange(path + ".multiplier", section.multiplier(), 1, section.modulus() - 1);
        !valid.ok())
      return valid;
    return CheckRange(path + ".increment", section.increment(), 0, section.modulus() - 1);
  }

  // The modulus as a 128-bit number, in which 2^64 is representable.
  absl::uint128 wide_modulus() const { return absl::uint128(modulus - 1) + 1; }

  // Maps 64 random `bits` to a state. If `increment` is 0, the state 0 is a fixed point and is excluded.
  uint64_t Seed(uint64_t bits) const {
    return static_cast<uint64_t>(increment == 0 ? 1 + bits % (wide_modulus() - 1) : bits % wide_modulus());
  }

  uint64_t Next(uint64_t state) const {
    if ((modulus & (modulus - 1)) == 0) return (state * multiplier + increment) & (modulus - 1);
    return static_cast<uint64_t>((absl::uint128(state) * multiplier + increment) % modulus);
  }

  std::string Describe() const {
    return absl::StrCat("(", multiplier, " s + ", increment, ") mod ", wide_modulus());
  }
};

}  // namespace discern
