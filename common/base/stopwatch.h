#pragma once

#include <chrono>

namespace discern {

// Measures the time since construction on a monotonic clock.
class Stopwatch {
 public:
  double GetElapsedSeconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Expires `timeout_seconds` after construction.
class Deadline {
 public:
  explicit Deadline(double timeout_seconds) : timeout_seconds_(timeout_seconds) {}

  bool HasPassed() const { return stopwatch_.GetElapsedSeconds() > timeout_seconds_; }

 private:
  Stopwatch stopwatch_;
  double timeout_seconds_;
};

}  // namespace discern
