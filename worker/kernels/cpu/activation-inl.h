// The activation functions on vectors. Like all of Highway's -inl.h files, it is included once for each
// target.
#if defined(DISCERN_WORKER_KERNELS_CPU_ACTIVATION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef DISCERN_WORKER_KERNELS_CPU_ACTIVATION_INL_H_
#undef DISCERN_WORKER_KERNELS_CPU_ACTIVATION_INL_H_
#else
#define DISCERN_WORKER_KERNELS_CPU_ACTIVATION_INL_H_
#endif

#include <numbers>

#include "common/models/layer_configs.h"
#include "worker/kernels/cpu/vector_pair-inl.h"
#include "worker/kernels/selu.h"

HWY_BEFORE_NAMESPACE();
namespace discern::cpu::HWY_NAMESPACE {

// An activation function's value and derivative at one input.
struct ActivationResult {
  Vector value;
  Vector derivative;
};

HWY_INLINE Vector Broadcast(float value) { return hn::Set(FloatTag(), value); }

// Returns e^(rate * x), to about six digits. Highway's Exp takes twice as long, and turns NaN into 0, which
// would hide that training has diverged.
HWY_INLINE Vector ComputeExp(Vector x, float rate = 1) {
  const Vector power = x * Broadcast(rate * std::numbers::log2e_v<float>);
  const Vector integer_part = hn::Round(power);
  const Vector fraction = power - integer_part;
  // A polynomial approximation of 2^fraction, which is exact at 0.
  Vector sum = Broadcast(1.3266972e-3F);
  for (const float coefficient : {9.6754597e-3F, 5.5507426e-2F, 2.4022122e-1F, 6.9314695e-1F, 1.0F})
    sum = hn::MulAdd(sum, fraction, Broadcast(coefficient));
  return hn::MulByFloorPow2(sum, integer_part);
}

// Evaluates the sigmoid at rate * x. The derivative is with respect to that product.
HWY_INLINE ActivationResult EvaluateSigmoid(Vector x, float rate = 1) {
  const Vector value = Broadcast(1) / (Broadcast(1) + ComputeExp(x, -rate));
  return {value, hn::NegMulAdd(value, value, value)};
}

HWY_INLINE ActivationResult EvaluateScaledElu(Vector x, float alpha, float scale) {
  const auto is_positive = hn::Gt(x, Broadcast(0));
  const Vector exponential = ComputeExp(x) * Broadcast(alpha * scale);
  return {hn::IfThenElse(is_positive, x * Broadcast(scale), exponential - Broadcast(alpha * scale)),
          hn::IfThenElse(is_positive, Broadcast(scale), exponential)};
}

HWY_INLINE ActivationResult EvaluateActivation(Activation activation, Vector x) {
  switch (activation) {
    case Activation::kRelu:
      return {hn::IfThenZeroElse(hn::Le(x, Broadcast(0)), x),
              hn::IfThenZeroElse(hn::Le(x, Broadcast(0)), Broadcast(1))};
    case Activation::kElu:
      return EvaluateScaledElu(x, 1, 1);
    case Activation::kSelu:
      return EvaluateScaledElu(x, kSeluAlpha, kSeluScale);
    case Activation::kSoftsign: {
      const Vector reciprocal = Broadcast(1) / (Broadcast(1) + hn::Abs(x));
      return {x * reciprocal, reciprocal * reciprocal};
    }
    case Activation::kTanh: {
      const ActivationResult sigmoid = EvaluateSigmoid(x, 2);
      return {hn::MulSub(sigmoid.value, Broadcast(2), Broadcast(1)), sigmoid.derivative * Broadcast(4)};
    }
    case Activation::kSigmoid:
      return EvaluateSigmoid(x);
    case Activation::kLinear:
      break;
  }
  return {x, Broadcast(1)};
}

// A pass takes its activation function as a DynamicActivation, a Relu or an Identity. Forward(x) returns the
// value, and Backward(dy, x) returns the gradient of x, given the gradient `dy` of the value.
struct DynamicActivation {
  Activation activation;

  HWY_INLINE VectorPair Forward(VectorPair x) const {
    return {EvaluateActivation(activation, x.low).value, EvaluateActivation(activation, x.high).value};
  }
  HWY_INLINE VectorPair Backward(VectorPair dy, VectorPair x) const {
    return {dy.low * EvaluateActivation(activation, x.low).derivative,
            dy.high * EvaluateActivation(activation, x.high).derivative};
  }
};

// ReLU is so cheap that DynamicActivation's branch for each vector would be measurable.
struct Relu {
  // NaN is propagated, so that divergence reaches the loss.
  HWY_INLINE static VectorPair Backward(VectorPair dy, VectorPair x) {
    return {hn::IfThenZeroElse(hn::Le(x.low, Broadcast(0)), dy.low),
            hn::IfThenZeroElse(hn::Le(x.high, Broadcast(0)), dy.high)};
  }
  HWY_INLINE static VectorPair Forward(VectorPair x) { return Backward(x, x); }
};

struct Identity {
  HWY_INLINE static VectorPair Backward(VectorPair dy, VectorPair /*x*/) { return dy; }
  HWY_INLINE static VectorPair Forward(VectorPair x) { return x; }
};

// Calls `visit` with the fastest of Identity, Relu and DynamicActivation that implements `activation`.
template <class Visit>
HWY_INLINE void DispatchActivation(Activation activation, const Visit& visit) {
  if (activation == Activation::kLinear) return visit(Identity());
  if (activation == Activation::kRelu) return visit(Relu());
  visit(DynamicActivation{activation});
}

// Accumulates the sums of g and g z for batch norm's backward pass, where g is the gradient of the norm's
// output, z * scale + shift.
struct GradientMoments {
  VectorPair scale;
  VectorPair shift;
  VectorPair sum = MakeZeroPair();
  VectorPair products = MakeZeroPair();

  HWY_INLINE void Accumulate(auto activation_function, VectorPair dy, VectorPair z) {
    const VectorPair gradient = activation_function.Backward(dy, MulAdd(z, scale, shift));
    sum = Add(sum, gradient);
    products = MulAdd(gradient, z, products);
  }
};

// Adds skip[index] to `value` unless `skip` is null, stores the sum at out[index], and returns it.
template <class T>
HWY_INLINE VectorPair StoreWithSkip(auto io, VectorPair value, const T* skip, T* out, int64_t index) {
  if (skip != nullptr) value = Add(value, io.Get(skip + index));
  io.Put(value, out + index);
  return value;
}

}  // namespace discern::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
