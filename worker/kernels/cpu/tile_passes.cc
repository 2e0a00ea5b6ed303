#include "worker/kernels/cpu/tile_passes.h"

#include <algorithm>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/kernels/cpu/tile_passes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "worker/kernels/cpu/activation-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::cpu::HWY_NAMESPACE {
namespace {

// The height of a block. Its per-column values stay in registers, and it is short enough that reads of narrow
// rows remain nearly sequential.
constexpr int64_t kBandRows = 16;

// Calls visit(io, first column, first row, end row) for blocks of `band_rows` rows and one VectorPair of
// columns that cover `tile`. `io` is a MaskedPairIo.
template <class Visit>
HWY_INLINE void ForEachBlock(TileSize tile, int64_t band_rows, const Visit& visit) {
  for (int64_t row = 0; row < tile.rows; row += band_rows) {
    ForEachVectorPair(tile.columns, [&](auto io, int64_t column) HWY_ATTR {
      visit(io, column, row, std::min(row + band_rows, tile.rows));
    });
  }
}

template <class T>
HWY_FLATTEN void Convert(int64_t count, const float* in, T* out) {
  ForEachVectorPair(count, [=](auto io, int64_t index) HWY_ATTR { io.Put(io.Get(in + index), out + index); });
}

// Calls visit(activation function, scale, shift, io, first column, first index, end index) for blocks that
// cover `tile`. A block's rows are at every tile.columns-th index from the first.
template <class Visit>
HWY_INLINE void ForEachActivationBlock(TileSize tile, NormActivation norm_activation, const Visit& visit) {
  DispatchActivation(norm_activation.activation, [&](auto activation_function) HWY_ATTR {
    ForEachBlock(tile, kBandRows, [&](auto io, int64_t column, int64_t row, int64_t end) HWY_ATTR {
      visit(activation_function, io.Get(norm_activation.norm.scale + column),
            io.Get(norm_activation.norm.shift + column), io, column, row * tile.columns + column,
            end * tile.columns);
    });
  });
}

template <class T>
HWY_FLATTEN void Activate(TileSize tile, const T* z, NormActivation norm_activation, const T* skip, T* y) {
  ForEachActivationBlock(tile, norm_activation,
                         [=](auto activation_function, VectorPair scale, VectorPair shift, auto io, int64_t,
                             int64_t index, int64_t end) HWY_ATTR {
                           for (; index < end; index += tile.columns)
                             StoreWithSkip(
                                 io, activation_function.Forward(MulAdd(io.Get(z + index), scale, shift)),
                                 skip, y, index);
                         });
}

template <class T>
HWY_FLATTEN void AddGradientMoments(TileSize tile, const T* dy, const T* z, NormActivation norm_activation,
                                    MomentSums sums) {
  ForEachActivationBlock(tile, norm_activation,
                         [=](auto activation_function, VectorPair scale, VectorPair shift, auto io,
                             int64_t column, int64_t index, int64_t end) HWY_ATTR {
                           GradientMoments moments = {scale, shift};
                           for (; index < end; index += tile.columns)
                             moments.Accumulate(activation_function, io.Get(dy + index), io.Get(z + index));
                           Accumulate(io, moments.sum, sums.first + column);
                           Accumulate(io, moments.products, sums.second + column);
                         });
}

template <class T>
HWY_FLATTEN void BackpropagateNormActivation(TileSize tile, const T* dy, const T* z,
                                             NormActivation norm_activation, const Affine* correction,
                                             T* dz) {
  ForEachActivationBlock(
      tile, norm_activation,
      [=](auto activation_function, VectorPair scale, VectorPair shift, auto io, int64_t column,
          int64_t index, int64_t end) HWY_ATTR {
        const VectorPair slope = correction != nullptr ? io.Get(correction->scale + column) : MakeZeroPair();
        const VectorPair offset = correction != nullptr ? io.Get(correction->shift + column) : MakeZeroPair();
        for (; index < end; index += tile.columns) {
          const VectorPair value = io.Get(z + index);
          const VectorPair gradient =
              activation_function.Backward(io.Get(dy + index), MulAdd(value, scale, shift));
          io.Put(MulAdd(gradient, scale, MulAdd(value, slope, offset)), dz + index);
        }
      });
}

template <class T>
HWY_FLATTEN void BackpropagateReluNorm(TileSize tile, const T* dy, const T* z, const T* skip, Affine norm,
                                       Affine correction, T* dskip, T* dsum, float* dbias) {
  ForEachBlock(tile, kBandRows, [=](auto io, int64_t column, int64_t row, int64_t end) HWY_ATTR {
    const VectorPair scale = io.Get(norm.scale + column);
    const VectorPair slope = io.Get(correction.scale + column);
    const VectorPair offset = io.Get(correction.shift + column);
    VectorPair total = MakeZeroPair();
    for (int64_t index = row * tile.columns + column; index < end * tile.columns; index += tile.columns) {
      const VectorPair value = io.Get(z + index);
      const VectorPair gradient = MulAdd(io.Get(dy + index), scale, MulAdd(value, slope, offset));
      // Where the ReLU's output was 0, z equals the skip exactly.
      const VectorPair relu_gradient =
          Relu::Backward(gradient, skip != nullptr ? Subtract(value, io.Get(skip + index)) : value);
      if (dskip != nullptr) io.Put(gradient, dskip + index);
      io.Put(relu_gradient, dsum + index);
      total = Add(total, relu_gradient);
    }
    Accumulate(io, total, dbias + column);
  });
}

template <class T>
HWY_FLATTEN void ApplyDropout(int64_t count, Dropout dropout, const T* in, const T* skip, T* out) {
  const hn::RebindToUnsigned<FloatTag> words;
  const auto threshold = hn::Set(words, dropout.threshold());
  const Vector kept_scale = Broadcast(dropout.scale());
  // The vector form of Dropout::IsKept: `kept_scale` for a kept value, and 0 for a dropped one.
  const auto get_mask = [&](int64_t index) HWY_ATTR {
    auto hash = hn::Iota(words, dropout.Advance(index).key);
    hash = hn::Mul(hash ^ hn::ShiftRight<Dropout::kOuterShift>(hash), hn::Set(words, Dropout::kFirstFactor));
    hash = hn::Mul(hash ^ hn::ShiftRight<Dropout::kInnerShift>(hash), hn::Set(words, Dropout::kSecondFactor));
    hash = hash ^ hn::ShiftRight<Dropout::kOuterShift>(hash);
    return hn::IfThenZeroElse(hn::RebindMask(FloatTag(), hn::Lt(hash, threshold)), kept_scale);
  };
  ForEachVectorPair(count, [&](auto io, int64_t index) HWY_ATTR {
    StoreWithSkip(io,
                  MulAdd(io.Get(in + index), {get_mask(index), get_mask(index + kLaneCount)}, MakeZeroPair()),
                  skip, out, index);
  });
}

// Calls visit(index of its first value, index of its pooled value) for each pooling window of the channels
// that start at `channel`.
template <class Visit>
HWY_INLINE void ForEachWindow(const ConvBlockConfig& config, int64_t rows, int64_t channel,
                              const Visit& visit) {
  const int64_t positions = config.convolved_positions();
  const int64_t windows = config.output_positions();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t window = 0; window < windows; ++window) {
      visit((row * positions + window * config.pool_stride) * config.output_channels + channel,
            (row * windows + window) * config.output_channels + channel);
    }
  }
}

template <class T>
HWY_FLATTEN void Pool(const ConvBlockConfig& block_config, int64_t rows, const T* z, const float* scale,
                      T* pooled) {
  const ConvBlockConfig config = block_config;
  ForEachVectorPair(config.output_channels, [&](auto io, int64_t channel) HWY_ATTR {
    // Flipping the sign before and after the maximum gives the minimum where `scale` is negative.
    const VectorPair sign = scale != nullptr ? io.Get(scale + channel) : MakeZeroPair();
    const auto flip_sign = [](Vector value, Vector sign_source) HWY_ATTR {
      return hn::Xor(value, hn::And(sign_source, hn::SignBit(FloatTag())));
    };
    const auto select_larger = [](Vector best, Vector next)
                                   HWY_ATTR { return hn::IfThenElse(hn::Gt(next, best), next, best); };
    ForEachWindow(config, rows, channel, [&](int64_t first, int64_t to) HWY_ATTR {
      VectorPair best = MapPair(flip_sign, io.Get(z + first), sign);
      for (int64_t i = 1; i < config.pool_size; ++i)
        best = MapPair(select_larger, best,
                       MapPair(flip_sign, io.Get(z + first + i * config.output_channels), sign));
      io.Put(MapPair(flip_sign, best, sign), pooled + to);
    });
  });
}

template <class T>
HWY_FLATTEN void Unpool(const ConvBlockConfig& block_config, int64_t rows, const T* z, const T* pooled,
                        const T* dpooled, Affine correction, T* dz) {
  const ConvBlockConfig config = block_config;
  ForEachVectorPair(config.output_channels, [&](auto io, int64_t channel) HWY_ATTR {
    const VectorPair slope = io.Get(correction.scale + channel);
    const VectorPair offset = io.Get(correction.shift + channel);
    for (int64_t index = channel, end = rows * config.convolved_positions() * config.output_channels;
         index < end; index += config.output_channels)
      io.Put(MulAdd(io.Get(z + index), slope, offset), dz + index);
    const auto where_equal = [](Vector value, Vector a, Vector b)
                                 HWY_ATTR { return hn::IfThenElseZero(hn::Eq(a, b), value); };
    ForEachWindow(config, rows, channel, [&](int64_t index, int64_t from) HWY_ATTR {
      const VectorPair best = io.Get(pooled + from);
      // Becomes 0 once it has been routed to the first z that equals `best`.
      VectorPair remaining = io.Get(dpooled + from);
      for (int64_t i = 0; i < config.pool_size; ++i, index += config.output_channels) {
        const VectorPair routed = MapPair(where_equal, remaining, io.Get(z + index), best);
        StoreWithSkip<T>(io, routed, dz, dz, index);
        remaining = Subtract(remaining, routed);
      }
    });
  });
}

template <class T>
HWY_FLATTEN void ApplyExpansion(ExpansionConfig config, int64_t rows, const double* x, T* out) {
  const hn::RebindToUnsigned<FloatTag> words;
  for (int64_t row = 0; row < rows; ++row, out += config.count) {
    // In 0.32 fixed point, multiplication modulo 2^32 discards the integer part of k * x.
    const auto fixed_point = hn::Set(words, static_cast<uint32_t>(static_cast<uint64_t>(x[row] * 0x1p32)));
    const Vector real = Broadcast(static_cast<float>(x[row]));
    const auto compute_values = [&](int64_t k) HWY_ATTR {
      if (!config.fractions) return hn::Iota(FloatTag(), k) * real;
      return hn::ConvertTo(FloatTag(), hn::Mul(hn::Iota(words, k), fixed_point)) * Broadcast(0x1p-32F);
    };
    ForEachVectorPair(config.count, [&](auto io, int64_t index) HWY_ATTR {
      io.Put({compute_values(index + 1), compute_values(index + 1 + kLaneCount)}, out + index);
    });
  }
}

template <class T>
HWY_FLATTEN void Project(TileSize tile, const T* x, const float* weights, float bias, float* out) {
  for (int64_t row = 0; row < tile.rows; ++row, x += tile.columns) {
    VectorPair sum = MakeZeroPair();
    ForEachBlock({1, tile.columns}, 1, [&](auto io, int64_t column, int64_t, int64_t) HWY_ATTR {
      sum = MulAdd(io.Get(x + column), io.Get(weights + column), sum);
    });
    out[row] = bias + hn::ReduceSum(FloatTag(), hn::Add(sum.low, sum.high));
  }
}

template <class T>
HWY_FLATTEN void BackpropagateProjection(TileSize tile, const T* x, const float* weights, const float* dout,
                                         T* dx, float* dweights) {
  ForEachBlock(tile, kBandRows, [=](auto io, int64_t column, int64_t row, int64_t end) HWY_ATTR {
    const VectorPair weight = io.Get(weights + column);
    VectorPair sum = MakeZeroPair();
    for (; row < end; ++row) {
      const int64_t index = row * tile.columns + column;
      const VectorPair gradient = {hn::Set(FloatTag(), dout[row]), hn::Set(FloatTag(), dout[row])};
      io.Put(MulAdd(gradient, weight, MakeZeroPair()), dx + index);
      sum = MulAdd(gradient, io.Get(x + index), sum);
    }
    Accumulate(io, sum, dweights + column);
  });
}

template <class T>
HWY_FLATTEN void GroupRows(TileSize tile, const T* in, float* out) {
  ForEachBlock(tile, kRowsPerGroup<T>, [=](auto io, int64_t column, int64_t row, int64_t end) HWY_ATTR {
    io.Put(io.GetGroup(in + row * tile.columns + column, tile.columns, end - row),
           out + CountRowGroups<T>(row) * ComputePitch(tile.columns) + column);
  });
}

// Transposes a square of kLaneCount vectors, of which load_row(i) provides the first `rows`. Writes its first
// `columns` columns to `out`, `stride` floats apart.
template <class LoadRow>
HWY_INLINE void TransposeSquare(const LoadRow& load_row, int64_t rows, size_t columns, float* out,
                                int64_t stride) {
  Vector square[kLaneCount];
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kLaneCount; ++i) square[i] = i < rows ? load_row(i) : hn::Zero(FloatTag());
  // log2(kLaneCount) perfect shuffles of the rows transpose it.
  HWY_UNROLL(4)
  for (int64_t round = 1; round < kLaneCount; round *= 2) {
    Vector shuffled[kLaneCount];
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kLaneCount / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveWholeLower(FloatTag(), square[i], square[i + kLaneCount / 2]);
      shuffled[2 * i + 1] = hn::InterleaveWholeUpper(FloatTag(), square[i], square[i + kLaneCount / 2]);
    }
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kLaneCount; ++i) square[i] = shuffled[i];
  }
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kLaneCount; ++i) {
    if (std::cmp_greater_equal(i, columns)) break;
    if (rows == kLaneCount) {
      hn::StoreU(square[i], FloatTag(), out + i * stride);
    } else {
      hn::StoreN(square[i], FloatTag(), out + i * stride, rows);
    }
  }
}

HWY_FLATTEN void Transpose(TileSize tile, const float* in, float* out) {
  ForEachBlock(tile, kLaneCount, [=](auto io, int64_t column, int64_t row, int64_t end) HWY_ATTR {
    const auto load_row = [&](int64_t i) HWY_ATTR { return io.Get(in + (row + i) * tile.columns + column); };
    const int64_t pitch = ComputePitch(tile.rows);
    float* to = out + column * pitch + row;
    TransposeSquare([&](int64_t i) HWY_ATTR { return load_row(i).low; }, end - row, io.count, to, pitch);
    TransposeSquare([&](int64_t i) HWY_ATTR { return load_row(i).high; }, end - row, io.high_count(),
                    to + kLaneCount * pitch, pitch);
  });
}

// tile_passes.h documents each function beside its member of TilePasses.
template <class T>
const TilePasses<T>* GetFunctionTable() {
  static constexpr TilePasses<T> kTable = {Convert<T>,
                                           Activate<T>,
                                           AddGradientMoments<T>,
                                           BackpropagateNormActivation<T>,
                                           BackpropagateReluNorm<T>,
                                           ApplyDropout<T>,
                                           Pool<T>,
                                           Unpool<T>,
                                           ApplyExpansion<T>,
                                           Project<T>,
                                           BackpropagateProjection<T>,
                                           GroupRows<T>,
                                           Transpose};
  return &kTable;
}

}  // namespace
}  // namespace discern::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern::cpu {

template <class T>
const TilePasses<T>& GetTilePasses() {
  HWY_EXPORT_T(Tables, GetFunctionTable<T>);
  return *HWY_DYNAMIC_DISPATCH_T(Tables)();
}

template const TilePasses<float>& GetTilePasses();
template const TilePasses<Bf16>& GetTilePasses();

}  // namespace discern::cpu
#endif
