// The vector types that the CPU kernels share. Like all of Highway's -inl.h files, it is included once for
// each target.
#if defined(DISCERN_WORKER_KERNELS_CPU_VECTOR_PAIR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef DISCERN_WORKER_KERNELS_CPU_VECTOR_PAIR_INL_H_
#undef DISCERN_WORKER_KERNELS_CPU_VECTOR_PAIR_INL_H_
#else
#define DISCERN_WORKER_KERNELS_CPU_VECTOR_PAIR_INL_H_
#endif

#include <algorithm>

#include "hwy/highway.h"
#include "worker/kernels/cpu/tile_passes.h"

HWY_BEFORE_NAMESPACE();
namespace discern::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Bf16Tag = hn::Repartition<Bf16, FloatTag>;
using Vector = hn::Vec<FloatTag>;
inline constexpr int64_t kLaneCount = hn::MaxLanes(FloatTag());

// Two float vectors, which hold as many values as one bf16 vector. A pass processes this many columns at a
// time.
struct VectorPair {
  Vector low;
  Vector high;
};

HWY_INLINE VectorPair MakeZeroPair() { return {hn::Zero(FloatTag()), hn::Zero(FloatTag())}; }
HWY_INLINE VectorPair Add(VectorPair a, VectorPair b) {
  return {hn::Add(a.low, b.low), hn::Add(a.high, b.high)};
}
HWY_INLINE VectorPair Subtract(VectorPair a, VectorPair b) {
  return {hn::Sub(a.low, b.low), hn::Sub(a.high, b.high)};
}
// Applies `function` to the `low` vectors of `pairs`, and to their `high` vectors.
template <class Function, class... Pairs>
HWY_INLINE VectorPair MapPair(const Function& function, Pairs... pairs) {
  return {function(pairs.low...), function(pairs.high...)};
}

HWY_INLINE VectorPair MulAdd(VectorPair a, VectorPair b, VectorPair c) {
  return {hn::MulAdd(a.low, b.low, c.low), hn::MulAdd(a.high, b.high, c.high)};
}

// Loads and stores one vector of columns, converting between float and the type in memory. Unless kIsFull,
// only the first `count` columns exist, as at the end of a row.
template <bool kIsFull>
struct MaskedIo {
  size_t count;

  template <class Tag, class T>
  HWY_INLINE auto Load(Tag tag, const T* from) const {
    return kIsFull ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
  }
  template <class Tag, class T>
  HWY_INLINE void Store(hn::Vec<Tag> value, Tag tag, T* to) const {
    if constexpr (kIsFull) {
      hn::StoreU(value, tag, to);
    } else {
      hn::StoreN(value, tag, to, count);
    }
  }

  HWY_INLINE Vector Get(const float* from) const { return Load(FloatTag(), from); }
  HWY_INLINE Vector Get(const Bf16* from) const {
    return hn::PromoteTo(FloatTag(), Load(hn::Half<Bf16Tag>(), from));
  }
  HWY_INLINE void Put(Vector value, float* to) const { Store(value, FloatTag(), to); }
  HWY_INLINE void Put(Vector value, Bf16* to) const {
    Store(hn::DemoteTo(hn::Half<Bf16Tag>(), value), hn::Half<Bf16Tag>(), to);
  }
};

// Loads and stores the `count` columns of a VectorPair. If kUsesHigh is false, they all fit in `low`. kIsFull
// says that the last vector in use is full.
template <bool kIsFull, bool kUsesHigh = true>
struct MaskedPairIo {
  static constexpr bool kHasHigh = kUsesHigh;

  size_t count;

  HWY_INLINE size_t high_count() const { return kUsesHigh ? count - kLaneCount : 0; }

  template <class T>
  HWY_INLINE VectorPair Get(const T* from) const {
    return {MaskedIo<kIsFull || kUsesHigh>{count}.Get(from),
            kUsesHigh ? MaskedIo<kIsFull>{high_count()}.Get(from + kLaneCount) : hn::Zero(FloatTag())};
  }
  template <class T>
  HWY_INLINE void Put(VectorPair value, T* to) const {
    if constexpr (kUsesHigh && std::is_same_v<T, Bf16>) {
      MaskedIo<kIsFull>{count}.Store(hn::OrderedDemote2To(Bf16Tag(), value.low, value.high), Bf16Tag(), to);
    } else {
      MaskedIo<kIsFull || kUsesHigh>{count}.Put(value.low, to);
      if (kUsesHigh) MaskedIo<kIsFull>{high_count()}.Put(value.high, to + kLaneCount);
    }
  }

  // Loads a row group (see kRowsPerGroup), with each column's values in one 32-bit lane. The rows are
  // `stride` elements apart, and those beyond `rows` read as 0.
  HWY_INLINE VectorPair GetGroup(const float* from, int64_t /*stride*/, int64_t /*rows*/) const {
    return Get(from);
  }
  HWY_INLINE VectorPair GetGroup(const Bf16* from, int64_t stride, int64_t rows) const {
    const hn::RebindToUnsigned<Bf16Tag> bits;
    const auto load_row = [&](const Bf16* address) HWY_ATTR {
      return hn::BitCast(bits, MaskedIo<(kIsFull && kUsesHigh)>{count}.Load(Bf16Tag(), address));
    };
    const auto first = load_row(from);
    const auto second = rows > 1 ? load_row(from + stride) : hn::Zero(bits);
    return {hn::BitCast(FloatTag(), hn::InterleaveWholeLower(bits, first, second)),
            hn::BitCast(FloatTag(), hn::InterleaveWholeUpper(bits, first, second))};
  }
};

// Calls visit(io, first column) for each VectorPair of a row of `columns`. `io` is a MaskedPairIo.
template <class Visit>
HWY_INLINE void ForEachVectorPair(int64_t columns, const Visit& visit) {
  int64_t column = 0;
  for (; column + 2 * kLaneCount <= columns; column += 2 * kLaneCount)
    visit(MaskedPairIo<true>{2 * kLaneCount}, column);
  const auto remaining_columns = static_cast<size_t>(columns - column);
  if (remaining_columns > kLaneCount) {
    visit(MaskedPairIo<false>{remaining_columns}, column);
  } else if (remaining_columns == kLaneCount) {
    visit(MaskedPairIo<true, false>{kLaneCount}, column);
  } else if (remaining_columns > 0) {
    visit(MaskedPairIo<false, false>{remaining_columns}, column);
  }
}

// Adds `value` to the floats at `sum`.
HWY_INLINE void Accumulate(auto io, VectorPair value, float* sum) { io.Put(Add(value, io.Get(sum)), sum); }

}  // namespace discern::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
