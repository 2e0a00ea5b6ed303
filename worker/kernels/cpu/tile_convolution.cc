#include "worker/kernels/cpu/tile_convolution.h"

#include <span>

#include "hwy/cache_control.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/kernels/cpu/tile_convolution.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "worker/kernels/cpu/activation-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::cpu::HWY_NAMESPACE {
namespace {

// The heights of register blocks. A short block's accumulators take half of the vector registers. With only
// 16 registers, that barely hides the latency of a multiply-add, so most blocks are then tall.
constexpr int64_t kShortRows = HWY_REGISTERS >= 32 ? 8 : 4;
constexpr int64_t kTallRows = std::max<int64_t>(kShortRows, 6);

constexpr int64_t DivideRoundingUp(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }

// Returns how many tall blocks to use for `rows`. Short blocks cover the remainder, and replace the last tall
// block if the remainder would fill at most half of a short one.
constexpr int64_t CountTallBlocks(int64_t rows) {
  if (kTallRows == kShortRows) return 0;
  const int64_t max_tall_blocks = (rows + 1) / kTallRows;
  const int64_t remaining_rows = rows - max_tall_blocks * kTallRows;
  return max_tall_blocks > 0 && remaining_rows > 0 && remaining_rows <= kShortRows / 2 ? max_tall_blocks - 1
                                                                                       : max_tall_blocks;
}

constexpr int64_t CountBlocks(int64_t rows) {
  return CountTallBlocks(rows) + DivideRoundingUp(rows - CountTallBlocks(rows) * kTallRows, kShortRows);
}

// Calls visit(height, first row) for blocks that cover `rows`. `height` is a std::integral_constant.
template <class Visit>
HWY_INLINE void ForEachBlock(int64_t rows, const Visit& visit) {
  int64_t row = 0;
  if constexpr (kTallRows != kShortRows) {
    for (const int64_t end = CountTallBlocks(rows) * kTallRows; row < end; row += kTallRows)
      visit(std::integral_constant<int64_t, kTallRows>(), row);
  }
  for (; row < rows; row += kShortRows) visit(std::integral_constant<int64_t, kShortRows>(), row);
}

// Matrix products address their operands in 32-bit words, each a float or a pair of bf16.
template <class T>
const float* AsWords(const T* values) {
  return reinterpret_cast<const float*>(values);
}

// Returns sum + a * b. With Bf16, each lane adds the dot product of two pairs.
template <class T>
HWY_INLINE Vector MulAddWords(Vector a, Vector b, Vector sum) {
  if constexpr (kRowsPerGroup<T> == 1) return hn::MulAdd(a, b, sum);
#if HWY_NATIVE_DOT_BF16
  Vector unused = hn::Zero(FloatTag());
  return hn::ReorderWidenMulAccumulate(FloatTag(), hn::BitCast(Bf16Tag(), a), hn::BitCast(Bf16Tag(), b), sum,
                                       unused);
#else
  return hn::Add(sum,
                 hn::WidenMulPairwiseAdd(FloatTag(), hn::BitCast(Bf16Tag(), a), hn::BitCast(Bf16Tag(), b)));
#endif
}

// Consecutive terms of a dot product: their count, and their stride in each operand.
struct TermRun {
  int64_t count;
  int64_t a_step;
  int64_t b_step;
};

// The accumulators of a matrix product a * b, for up to kBlockRows rows and one VectorPair of columns.
template <class T, int64_t kBlockRows>
class AccumulatorBlock {
 public:
  // Rows beyond `rows` repeat the last one, so that the loop in AddProducts has no branch.
  HWY_INLINE AccumulatorBlock(int64_t rows, int64_t a_row_step) : row_count_(rows) {
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kBlockRows; ++i) a_offsets_[i] = std::min(i, rows - 1) * a_row_step;
    Clear();
  }

  HWY_INLINE void Clear() {
    HWY_UNROLL(8)
    for (VectorPair& sum : sums_) sum = MakeZeroPair();
  }

  // The inner loop of every convolution. It also issues one prefetch per term.
  template <class Io>
  HWY_INLINE void AddProducts(Io io, const float* a, const float* b, TermRun terms, Prefetcher& prefetcher) {
    Prefetcher::PrefetchCursor cursor = prefetcher.TakeCursor(terms.count);
    for (int64_t term = 0; term < terms.count; ++term, a += terms.a_step, b += terms.b_step) {
      cursor.PrefetchNext();
      const VectorPair right = io.Get(b);
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kBlockRows; ++i) {
        float word = 0;
        hwy::CopyBytes<sizeof(word)>(a + a_offsets_[i], &word);
        const Vector left = hn::Set(FloatTag(), word);
        sums_[i].low = MulAddWords<T>(left, right.low, sums_[i].low);
        if (Io::kHasHigh) sums_[i].high = MulAddWords<T>(left, right.high, sums_[i].high);
      }
    }
  }

  // Calls visit(offset, sum) for each row, with offsets `stride` apart.
  template <class Visit>
  HWY_INLINE void ForEachRow(int64_t offset, int64_t stride, const Visit& visit) const {
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kBlockRows; ++i) {
      if (i < row_count_) visit(offset + i * stride, sums_[i]);
    }
  }

 private:
  int64_t row_count_;
  int64_t a_offsets_[kBlockRows];
  VectorPair sums_[kBlockRows];
};

// Computes `convolution` one AccumulatorBlock at a time, and calls epilogue(io, channel, for_each_row) for
// each. for_each_row(visit) calls visit(offset in the output, sum) for each row of the block. The output
// channels are split into groups of `channels`. No block spans two groups, and `channel` is relative to its
// group.
template <class T, class Epilogue>
HWY_INLINE void Convolve(const Convolution<T>& convolution, int64_t channels, Prefetcher& prefetcher,
                         const Epilogue& epilogue) {
  const std::span<const ConvolutionShape::Run> runs = convolution.shape.runs_by_output;
  const int64_t positions = convolution.shape.output_positions;
  const int64_t output_channels = convolution.shape.output_channels;
  const int64_t input_words = CountRowGroups<T>(convolution.shape.input_channels);
  const int64_t row_words = convolution.shape.input_positions * input_words;
  const int64_t pitch = ComputePitch(output_channels);
  prefetcher.SetTermCount(convolution.shape.term_count * input_words * output_channels / channels *
                          DivideRoundingUp(channels, 2 * kLaneCount) * CountBlocks(convolution.rows));
  for (int64_t first = 0; first < output_channels; first += channels) {
    ForEachVectorPair(channels, [&](auto io, int64_t channel) HWY_ATTR {
      ForEachBlock(convolution.rows, [&](auto height, int64_t row) HWY_ATTR {
        auto run = runs.begin();
        AccumulatorBlock<T, height()> block(convolution.rows - row, row_words);
        for (int64_t position = 0; position < positions; ++position) {
          block.Clear();
          for (; run != runs.end() && run->output == position; ++run) {
            block.AddProducts(io, AsWords(convolution.x) + row * row_words + run->input * input_words,
                              convolution.packed + run->kernel_index * input_words * pitch + first + channel,
                              {run->count * input_words, 1, pitch}, prefetcher);
          }
          epilogue(io, channel, [&](const auto& visit) HWY_ATTR {
            block.ForEachRow((row * positions + position) * output_channels + first + channel,
                             positions * output_channels, visit);
          });
        }
      });
    });
  }
}

template <class T>
HWY_FLATTEN void ConvolveWithSkip(const Convolution<T>& convolution, const T* skip, T* y,
                                  Prefetcher& prefetcher) {
  Convolve(convolution, convolution.shape.output_channels, prefetcher,
           [=](auto io, int64_t /*channel*/, const auto& for_each_row) HWY_ATTR {
             for_each_row([&](int64_t offset, VectorPair value)
                              HWY_ATTR { StoreWithSkip(io, value, skip, y, offset); });
           });
}

template <class T>
HWY_FLATTEN void ConvolveRelu(const Convolution<T>& convolution, Affine norm, const T* skip, T* y) {
  Prefetcher empty_prefetcher;
  Convolve(convolution, convolution.shape.output_channels, empty_prefetcher,
           [=](auto io, int64_t channel, const auto& for_each_row) HWY_ATTR {
             const VectorPair scale = io.Get(norm.scale + channel);
             const VectorPair shift = io.Get(norm.shift + channel);
             for_each_row([&](int64_t offset, VectorPair z) HWY_ATTR {
               StoreWithSkip(io, Relu::Forward(MulAdd(z, scale, shift)), skip, y, offset);
             });
           });
}

// Implements convolve_with_moments or, if kAppliesRelu, convolve_relu_with_moments.
template <class T, bool kAppliesRelu>
HWY_FLATTEN void StoreWithMoments(const Convolution<T>& convolution, const float* bias, const T* skip, T* z,
                                  const float* pivot, MomentSums sums, Prefetcher& prefetcher) {
  Convolve(convolution, convolution.shape.output_channels, prefetcher,
           [=](auto io, int64_t channel, const auto& for_each_row) HWY_ATTR {
             VectorPair sum = MakeZeroPair();
             VectorPair squares = MakeZeroPair();
             const VectorPair pivot_values =
                 std::is_same_v<T, float> ? io.Get(pivot + channel) : MakeZeroPair();
             const VectorPair shift = kAppliesRelu ? io.Get(bias + channel) : MakeZeroPair();
             for_each_row([&](int64_t offset, VectorPair value) HWY_ATTR {
               value = kAppliesRelu ? StoreWithSkip(io, Relu::Forward(Add(value, shift)), skip, z, offset)
                                    : StoreWithSkip<T>(io, value, nullptr, z, offset);
               if (std::is_same_v<T, float>) value = Subtract(value, pivot_values);
               sum = Add(sum, value);
               squares = MulAdd(value, value, squares);
             });
             Accumulate(io, sum, sums.first + channel);
             Accumulate(io, squares, sums.second + channel);
           });
}

template <class T>
void ConvolveWithMoments(const Convolution<T>& convolution, T* z, const float* pivot, MomentSums sums,
                         Prefetcher& prefetcher) {
  StoreWithMoments<T, false>(convolution, nullptr, nullptr, z, pivot, sums, prefetcher);
}

template <class T>
HWY_FLATTEN void ConvolveWithGradientMoments(const Convolution<T>& convolution, const T* skip, T* dx,
                                             const PreviousBlock<T>& previous, Prefetcher& prefetcher) {
  Convolve(convolution, previous.channels, prefetcher,
           [=](auto io, int64_t channel, const auto& for_each_row) HWY_ATTR {
             GradientMoments moments = {io.Get(previous.norm.scale + channel),
                                        io.Get(previous.norm.shift + channel)};
             for_each_row([&](int64_t offset, VectorPair value) HWY_ATTR {
               moments.Accumulate(Relu(), StoreWithSkip(io, value, skip, dx, offset),
                                  io.Get(previous.z + offset));
             });
             Accumulate(io, moments.sum, previous.sums.first + channel);
             Accumulate(io, moments.products, previous.sums.second + channel);
           });
}

template <class T>
HWY_FLATTEN void AddKernelGradient(const ConvolutionShape& shape, int64_t rows, const float* x,
                                   const float* dz, float* gradient, Prefetcher& prefetcher) {
  const int64_t input_channels = shape.input_channels;
  const int64_t output_channels = shape.output_channels;
  const bool is_large = shape.is_large();
  const TermRun samples = {CountRowGroups<T>(rows), ComputePitch(shape.input_columns()),
                           ComputePitch(shape.output_columns())};
  prefetcher.SetTermCount(DivideRoundingUp(output_channels, 2 * kLaneCount) * shape.term_count *
                          samples.count * CountBlocks(input_channels));
  ForEachVectorPair(output_channels, [&](auto io, int64_t output) HWY_ATTR {
    for (const ConvolutionShape::Run run : shape.runs_by_kernel_index) {
      const TermRun positions = {run.count, shape.stride * input_channels, output_channels};
      // The sum is over samples and positions. The dimension with more terms is the inner loop.
      const auto [outer, inner] =
          positions.count > samples.count ? std::pair(samples, positions) : std::pair(positions, samples);
      ForEachBlock(input_channels, [&](auto height, int64_t input) HWY_ATTR {
        AccumulatorBlock<T, height()> block(input_channels - input, 1);
        const int64_t block_offset = (run.kernel_index * input_channels + input) * output_channels + output;

        if (is_large)
          block.ForEachRow(block_offset, output_channels, [&](int64_t offset, VectorPair /*sum*/) HWY_ATTR {
            hwy::Prefetch(gradient + offset);
            hwy::Prefetch(gradient + offset + kLaneCount);
          });
        for (int64_t i = 0; i < outer.count; ++i) {
          block.AddProducts(io, x + run.input * input_channels + input + i * outer.a_step,
                            dz + run.output * output_channels + output + i * outer.b_step, inner, prefetcher);
        }
        block.ForEachRow(block_offset, output_channels, [&](int64_t offset, VectorPair sum) HWY_ATTR {
          Accumulate(io, sum, gradient + offset);
        });
      });
    }
  });
}

// tile_convolution.h documents each function beside its member of TileConvolutions.
template <class T>
const TileConvolutions<T>* GetFunctionTable() {
  static constexpr TileConvolutions<T> kTable = {ConvolveWithSkip<T>,
                                                 ConvolveRelu<T>,
                                                 ConvolveWithMoments<T>,
                                                 StoreWithMoments<T, true>,
                                                 ConvolveWithGradientMoments<T>,
                                                 AddKernelGradient<T>};
  return &kTable;
}

}  // namespace
}  // namespace discern::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern::cpu {

template <class T>
const TileConvolutions<T>& GetTileConvolutions() {
  HWY_EXPORT_T(Tables, GetFunctionTable<T>);
  return *HWY_DYNAMIC_DISPATCH_T(Tables)();
}

template const TileConvolutions<float>& GetTileConvolutions();
template const TileConvolutions<Bf16>& GetTileConvolutions();

}  // namespace discern::cpu
#endif
