#include "common/data/real_map.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "common/data/lcg.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"

namespace discern {
namespace {

// A map whose state is the bit pattern of its value, a double.
class FloatingPointMap : public RealMap {
 public:
  uint64_t Seed(uint64_t bits) const final {
    return std::bit_cast<uint64_t>(static_cast<double>(bits >> 11) * 0x1p-53);
  }
  uint64_t Next(uint64_t state) const final { return std::bit_cast<uint64_t>(Step(Value(state))); }
  double Value(uint64_t state) const final { return std::bit_cast<double>(state); }

 private:
  virtual double Step(double x) const = 0;
};

// Replaces std::pow, whose last bit differs between C libraries. A chaotic map amplifies that difference
// within a few steps.
double ComputePower(double base, double exponent) {
  const int integer_part = static_cast<int>(std::abs(exponent));
  double power = 1;
  for (int i = 0; i < integer_part; ++i) power *= base;
  // Binary digit k of `fraction` contributes the factor base^(2^-k), which is k square roots.
  for (double fraction = std::abs(exponent) - integer_part; fraction > 0 && base != 1;) {
    base = std::sqrt(base);
    fraction *= 2;
    if (fraction < 1) continue;
    power *= base;
    fraction -= 1;
  }
  return exponent < 0 ? 1 / power : power;
}

class PowerMap : public FloatingPointMap {
 public:
  explicit PowerMap(const v1::Regression& section)
      : offset_(section.power_map().offset()), exponent_(section.power_map().exponent()) {}

  static absl::Status Resolve(v1::Regression& section) {
    v1::Regression::PowerMap& map = *section.mutable_power_map();
    if (!map.has_offset()) map.set_offset(std::numbers::pi);
    if (!map.has_exponent()) map.set_exponent(5);
    RETURN_IF_ERROR(CheckRange("regression.power_map.offset", map.offset(), -1e15, 1e15));
    RETURN_IF_ERROR(CheckRange("regression.power_map.exponent", map.exponent(), -1000, 1000));
    if (map.offset() < 0 && map.exponent() != std::floor(map.exponent())) {
      return FieldError("regression.power_map.offset",
                        "must not be negative unless the exponent is an integer");
    }
    if (const double midpoint_power = std::abs(ComputePower(map.offset() + 0.5, map.exponent()));
        map.exponent() > 0 && midpoint_power >= 0x1p52) {
      return FieldError(
          "regression.power_map.exponent",
          absl::StrCat("takes 0.5 + offset to ", midpoint_power, ", where a double has no fraction left"));
    }
    return absl::OkStatus();
  }

  std::string Describe() const override { return absl::StrCat("frac((x + ", offset_, ")^", exponent_, ")"); }

 private:
  double Step(double x) const override {
    const double power = ComputePower(x + offset_, exponent_);
    // A non-finite power maps to 0, as 1/0 does in the Gauss map.
    return std::isfinite(power) ? power - std::floor(power) : 0;
  }

  const double offset_;
  const double exponent_;
};

class LogisticMap : public FloatingPointMap {
 public:
  explicit LogisticMap(const v1::Regression& section) : rate_(section.logistic_map().rate()) {}

  static absl::Status Resolve(v1::Regression& section) {
    if (!section.logistic_map().has_rate()) section.mutable_logistic_map()->set_rate(4);
    return CheckRange("regression.logistic_map.rate", section.logistic_map().rate(), 0, 4);
  }

  std::string Describe() const override { return absl::StrCat("the logistic map with rate ", rate_); }

 private:
  double Step(double x) const override { return std::min(rate_ * x * (1 - x), 1.0); }

  const double rate_;
};

class LcgMap : public RealMap {
 public:
  explicit LcgMap(const v1::Regression& section) : lcg_(Lcg::FromSection(section.lcg())) {}

  static absl::Status Resolve(v1::Regression& section) {
    return Lcg::Resolve(*section.mutable_lcg(), "regression.lcg");
  }

  uint64_t Seed(uint64_t bits) const override { return lcg_.Seed(bits); }
  uint64_t Next(uint64_t state) const override { return lcg_.Next(state); }
  double Value(uint64_t state) const override { return static_cast<double>(state) / modulus_; }
  std::string Describe() const override { return "the LCG " + lcg_.Describe(); }

 private:
  const Lcg lcg_;
  const double modulus_ = static_cast<double>(lcg_.wide_modulus());
};

struct RealMapFamily {
  // Its field in the Regression message.
  std::string_view name;
  absl::Status (*resolve)(v1::Regression& section);
  std::unique_ptr<RealMap> (*make)(const v1::Regression& section);
};

// Makes the table row for `Map`, a function that a regression iterates on the reals from 0 to 1.
template <class Map>
constexpr RealMapFamily MakeRealMapFamily(std::string_view name) {
  return {name, Map::Resolve, [](const v1::Regression& section) -> std::unique_ptr<RealMap> {
            return std::make_unique<Map>(section);
          }};
}

constexpr RealMapFamily kRealMapFamilies[] = {MakeRealMapFamily<PowerMap>("power_map"),
                                              MakeRealMapFamily<LcgMap>("lcg"),
                                              MakeRealMapFamily<LogisticMap>("logistic_map")};

const RealMapFamily& GetRealMapFamily(const v1::Regression& section) {
  return *FindByName<RealMapFamily>(kRealMapFamilies, GetOneofFieldName(section), "generator", "regression")
              .value();
}

}  // namespace

absl::Status ResolveRealMap(v1::Regression& section) {
  if (GetOneofFieldName(section).empty()) section.mutable_power_map();
  return GetRealMapFamily(section).resolve(section);
}

std::unique_ptr<RealMap> MakeRealMap(const v1::Regression& resolved) {
  return GetRealMapFamily(resolved).make(resolved);
}

}  // namespace discern
