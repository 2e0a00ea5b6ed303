// The hyperparameters of the Muon optimizer, which its LibTorch and GPU implementations share.
#pragma once

#include <cmath>
#include <cstdint>

namespace discern {

inline constexpr double kMuonMomentum = 0.95;
inline constexpr int kMuonIterations = 5;
// Each Newton-Schulz iteration maps a singular value s to kMuonLinear s + kMuonCubic s^3 + kMuonQuintic s^5.
inline constexpr double kMuonLinear = 3.4445;
inline constexpr double kMuonCubic = -4.7750;
inline constexpr double kMuonQuintic = 2.0315;
// A lower bound on the norm that a matrix is divided by, so that a zero gradient gives no NaN.
inline constexpr double kMuonMinNorm = 1e-7;

// Returns the factor that scales an orthogonalized step, for a matrix whose longer side is `row_count`.
inline double ComputeMuonStepSize(int64_t row_count) { return 0.2 * std::sqrt(row_count); }

}  // namespace discern
