// The vector type of the GPU kernels, and the tensor views that load and store it. A vector is 8 adjacent
// channels, which in bf16 is a GPU's widest load.
#pragma once

#include <c10/util/BFloat16.h>

#include <cstdlib>

#include "common/ciphers/word.h"

namespace discern {

inline constexpr int kVectorWidth = 8;

constexpr int RoundUpToVectorWidth(int64_t channels) {
  return static_cast<int>((channels + kVectorWidth - 1) / kVectorWidth * kVectorWidth);
}

template <class T>
struct alignas(16) Vector8 {
  T values[kVectorWidth];

  DISCERN_INLINE T& operator[](int i) { return values[i]; }
  DISCERN_INLINE T operator[](int i) const { return values[i]; }
};
using Float8 = Vector8<float>;

struct Float8Pair {
  Float8 first;
  Float8 second;
};

// Returns function(vectors[i]...) in each lane i.
template <class Function, class... Vectors>
DISCERN_INLINE Float8 MapLanes(const Function& function, const Vectors&... vectors) {
  Float8 result;
  for (int i = 0; i < kVectorWidth; ++i) result[i] = function(vectors[i]...);
  return result;
}

DISCERN_INLINE Float8 operator+(const Float8& a, const Float8& b) {
  return MapLanes([](float x, float y) { return x + y; }, a, b);
}
DISCERN_INLINE Float8 operator-(const Float8& a, const Float8& b) {
  return MapLanes([](float x, float y) { return x - y; }, a, b);
}
DISCERN_INLINE Float8 operator*(const Float8& a, const Float8& b) {
  return MapLanes([](float x, float y) { return x * y; }, a, b);
}
DISCERN_INLINE Float8 operator*(const Float8& a, float factor) {
  return MapLanes([=](float x) { return x * factor; }, a);
}

// Whether the `count` values at `address` can be accessed as one full, aligned vector.
DISCERN_INLINE bool IsAlignedVector(const void* address, int count) {
  return count >= kVectorWidth && reinterpret_cast<uintptr_t>(address) % alignof(Float8) == 0;
}

// A GPU faults on a misaligned vector, so the CPU aborts too when it runs a kernel in a test.
DISCERN_INLINE void CheckAlignment([[maybe_unused]] const void* address) {
#ifndef __CUDA_ARCH__
  if (!IsAlignedVector(address, kVectorWidth)) std::abort();
#endif
}

// Loads a full, aligned vector. If `enabled` is false, `from` is not read and the result is 0.
template <class T>
DISCERN_INLINE Float8 LoadAligned(const T* from, bool enabled = true) {
  Vector8<T> loaded = {};
  if (enabled) {
    CheckAlignment(from);
    loaded = *reinterpret_cast<const Vector8<T>*>(from);
  }
  return MapLanes([](T value) { return static_cast<float>(value); }, loaded);
}

// Stores a full, aligned vector.
template <class T>
DISCERN_INLINE void StoreAligned(const Float8& vector, T* to) {
  Vector8<T> rounded;
  for (int i = 0; i < kVectorWidth; ++i) rounded[i] = vector[i];
  CheckAlignment(to);
  *reinterpret_cast<Vector8<T>*>(to) = rounded;
}

// Loads up to `count` values from any address, and sets the other lanes to 0. `is_aligned` promises that
// IsAlignedVector holds.
template <class T>
DISCERN_INLINE Float8 LoadVector(const T* from, int count, bool is_aligned, bool enabled = true) {
  if (is_aligned || IsAlignedVector(from, count)) return LoadAligned(from, enabled);
  Float8 loaded = {};
  for (int i = 0; i < kVectorWidth; ++i) {
    if (enabled && i < count) loaded[i] = from[i];
  }
  return loaded;
}

// Stores up to `count` values to any address.
template <class T>
DISCERN_INLINE void StoreVector(const Float8& vector, T* to, int count) {
  if (IsAlignedVector(to, count)) return StoreAligned(vector, to);
  for (int i = 0; i < kVectorWidth; ++i) {
    if (i < count) to[i] = vector[i];
  }
}

// The index of a value, or of a vector's first value, in a TensorView.
struct TensorIndex {
  int sample;
  int position;
  int channel;

  DISCERN_INLINE TensorIndex WithPosition(int other_position) const {
    return {sample, other_position, channel};
  }
};

// A non-owning view of [samples, positions, channels] in float32 or bf16, with samples `sample_pitch`
// elements apart. It is absent if `data` is null.
struct TensorView {
  void* data = nullptr;
  bool bf16 = false;
  int sample_pitch = 0;
  int channels = 0;
  // Promises that every vector is full and aligned, so that loads need not check.
  bool is_aligned = false;

  DISCERN_INLINE bool exists() const { return data != nullptr; }
  DISCERN_INLINE int64_t ComputeOffset(TensorIndex index) const {
    // An offset within a sample is below `sample_pitch`, and so fits in an int.
    const int offset = index.position * channels + index.channel;
    return int64_t{index.sample} * sample_pitch + offset;
  }

  // Whether the view is absent, or AsAlignedBf16 is valid for it.
  DISCERN_INLINE bool IsAlignedBf16() const {
    return !exists() || (bf16 && channels % kVectorWidth == 0 && sample_pitch % kVectorWidth == 0 &&
                         IsAlignedVector(data, kVectorWidth));
  }
  // The same view, with its type and alignment known at compile time.
  DISCERN_INLINE TensorView AsAlignedBf16() const { return {data, true, sample_pitch, channels, true}; }

  DISCERN_INLINE Float8 Load(TensorIndex index, bool enabled = true) const {
    const int count = channels - index.channel;
    return bf16 ? LoadVector(static_cast<c10::BFloat16*>(data) + ComputeOffset(index), count, is_aligned,
                             enabled)
                : LoadVector(static_cast<float*>(data) + ComputeOffset(index), count, is_aligned, enabled);
  }
  // Returns 0 if the view is absent. The load is predicated instead of branched around, so that it overlaps
  // with adjacent loads.
  DISCERN_INLINE Float8 LoadOrZero(TensorIndex index) const { return Load(index, exists()); }

  DISCERN_INLINE void Store(TensorIndex index, const Float8& vector) const {
    const int count = channels - index.channel;
    if (bf16) {
      StoreVector(vector, static_cast<c10::BFloat16*>(data) + ComputeOffset(index), count);
    } else {
      StoreVector(vector, static_cast<float*>(data) + ComputeOffset(index), count);
    }
  }

  // Get and Put access a single value.
  DISCERN_INLINE float Get(TensorIndex index) const {
    return bf16 ? static_cast<float>(static_cast<c10::BFloat16*>(data)[ComputeOffset(index)])
                : static_cast<float*>(data)[ComputeOffset(index)];
  }
  DISCERN_INLINE void Put(TensorIndex index, float value) const {
    if (bf16) {
      static_cast<c10::BFloat16*>(data)[ComputeOffset(index)] = value;
    } else {
      static_cast<float*>(data)[ComputeOffset(index)] = value;
    }
  }
};

}  // namespace discern
