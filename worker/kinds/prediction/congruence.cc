// Marsaglia, "Random number generators", Journal of Modern Applied Statistical Methods, 2003: if t[i] is the
// difference of two consecutive outputs of an LCG, then t[i] t[i + 2] - t[i + 1]^2 is a multiple of its
// modulus.

#include <boost/integer/extended_euclidean.hpp>
#include <boost/multiprecision/cpp_int.hpp>

#include "common/data/lcg.h"
#include "worker/kinds/prediction/predictor.h"

namespace discern {
namespace {

using Int256 = boost::multiprecision::int256_t;

// The parameters are recovered from this many differences, at the end of the training words.
constexpr uint64_t kLcgDifferenceCount = 48;

// Returns the non-negative residue of `value`.
Int256 ReduceModulo(const Int256& value, const Int256& modulus) {
  return (value % modulus + modulus) % modulus;
}

// Solves differences[i + 1] = a x differences[i] (mod `modulus`) for a. No single difference need be
// invertible: the extended Euclidean algorithm finds a linear combination of them that equals 1, and the same
// combination of their successors is a.
Int256 FindLcgMultiplier(std::span<const Int256> differences, const Int256& modulus) {
  Int256 divisor = modulus;
  Int256 multiple = 0;
  for (size_t i = 0; i + 1 < differences.size(); ++i) {
    const Int256 difference = ReduceModulo(differences[i], modulus);
    if (difference == 0) continue;
    const auto bezout = boost::integer::extended_euclidean(divisor, difference);
    divisor = bezout.gcd;
    multiple = ReduceModulo(bezout.x * multiple + bezout.y * differences[i + 1], modulus);
  }
  return multiple;
}

}  // namespace

std::vector<Predictor> FitCongruence(const WordView& view, uint64_t training_words) {
  if (view.bits() < 8 || training_words <= kLcgDifferenceCount) return {};
  std::vector<Int256> differences;
  // If all differences have a common factor, as RANDU's do, they determine only the modulus divided by that
  // factor.
  Int256 common_factor = 0;
  for (uint64_t i = training_words - kLcgDifferenceCount; i < training_words; ++i)
    common_factor = gcd(common_factor, differences.emplace_back(Int256(view[i]) - view[i - 1]));
  if (common_factor == 0) return {};
  for (Int256& difference : differences) difference /= common_factor;
  Int256 reduced_modulus = 0;
  for (size_t i = 0; i + 2 < differences.size(); ++i)
    reduced_modulus =
        gcd(reduced_modulus, differences[i] * differences[i + 2] - differences[i + 1] * differences[i + 1]);
  const Int256 modulus = reduced_modulus * common_factor;
  if (reduced_modulus < 2 || modulus > Int256(1) << view.bits()) return {};

  const Int256 multiplier = FindLcgMultiplier(differences, reduced_modulus);
  const Int256 increment =
      ReduceModulo(view[training_words - 1] - multiplier * view[training_words - 2], modulus);
  const Lcg lcg = {static_cast<uint64_t>(multiplier), static_cast<uint64_t>(increment),
                   static_cast<uint64_t>(modulus & UINT64_MAX)};
  return {
      {"linear congruence", lcg.Describe(), [&view, lcg](uint64_t first, std::span<uint64_t> predictions) {
         for (uint64_t& prediction : predictions) prediction = lcg.Next(view[first++ - 1]);
       }}};
}

}  // namespace discern
