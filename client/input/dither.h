#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "common/ciphers/random.h"

namespace discern {

// Pseudo-random bits that spread a coarse value evenly over finer symbols. They are a hash of the latest
// values, and not of the index, so that a repeated block of values still gives a repeated block of symbols.
class Dither {
 public:
  // `min_entropy` is that of one value, in bits. The hash covers enough values that it does not recur by
  // chance.
  explicit Dither(double min_entropy) {
    if (min_entropy * kMaxWindowSize < kContextBits) return;
    window_.resize(static_cast<size_t>(std::ceil(kContextBits / min_entropy)));
    for (size_t i = 0; i < window_.size(); ++i) oldest_weight_ *= kMultiplier;
  }

  // Adds a value to the context.
  void Update(uint64_t value) {
    const uint64_t term = Mix64(value + kMultiplier);
    hash_ = hash_ * kMultiplier + term;
    if (!window_.empty()) {
      hash_ -= oldest_weight_ * std::exchange(window_[next_], term);
      if (++next_ == window_.size()) next_ = 0;
    }
    state_ = Mix64(hash_);
  }

  // Returns 64 more bits for the current context.
  uint64_t GenerateBits() { return Mix64(state_ += kMultiplier); }
  double GenerateFraction() { return static_cast<double>(GenerateBits() >> 11) * 0x1p-53; }

 private:
  static constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
  static constexpr double kContextBits = 80;
  // If more values would be needed, the hash covers all so far.
  static constexpr double kMaxWindowSize = 1 << 16;

  std::vector<uint64_t> window_;
  size_t next_ = 0;
  uint64_t oldest_weight_ = 1;
  uint64_t hash_ = 0;
  uint64_t state_ = 0;
};

}  // namespace discern
