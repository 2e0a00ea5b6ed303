// Thread-local scratch buffers, which never move between cores' caches, and the functions that pack a kernel
// into them.
#pragma once

#include <array>

#include "hwy/aligned_allocator.h"
#include "worker/kernels/cpu/tile_convolution.h"

namespace discern::cpu {

// Identifies one of a thread's buffers. Data that is in use at the same time needs different buffers.
enum class BufferId : uint8_t {
  kInput,
  kOtherInput,
  kConvolved,
  kPooled,
  kUndropped,
  kGradient,
  kGrouped,
  kGroupedInput,
  kKernel,
  kPacked,
  kCount
};

// Returns this thread's buffer `id`, with at least `size` bytes of unspecified content. A later call with the
// same `id` may invalidate the pointer.
inline uint8_t* GetThreadBytes(BufferId id, size_t size) {
  thread_local std::array<hwy::AlignedVector<uint8_t>, static_cast<size_t>(BufferId::kCount)> buffers;
  hwy::AlignedVector<uint8_t>& buffer = buffers[static_cast<size_t>(id)];
  if (buffer.size() < size) buffer.resize(size);
  return buffer.data();
}

template <class T>
T* GetThreadBuffer(BufferId id, int64_t size) {
  return reinterpret_cast<T*>(GetThreadBytes(id, size * sizeof(T)));
}

// Returns a buffer for a matrix of `rows` and `columns` in the layout of TilePasses::group_rows.
template <class T>
float* GetGroupedBuffer(BufferId id, int64_t rows, int64_t columns) {
  return GetThreadBuffer<float>(id, CountRowGroups<T>(rows) * ComputePitch(columns));
}

// Returns the size of PackKernel's output in 32-bit words.
template <class T>
int64_t CountPackedWords(const ConvolutionShape& shape) {
  return shape.kernel_size * CountRowGroups<T>(shape.input_channels) * ComputePitch(shape.output_channels);
}

// Returns `count` floats as T: `values` itself, or a rounded copy in a thread buffer.
template <class T>
const T* ConvertWeights(const float* values, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    return values;
  } else {
    T* converted = GetThreadBuffer<T>(BufferId::kKernel, count);
    GetTilePasses<T>().convert(count, values, converted);
    return converted;
  }
}

// Writes `kernel`, which is [kernel_size][input_channels][output_channels], to `packed` in the layout of
// TilePasses::group_rows, and returns `packed`. The default is a thread buffer, since each thread packs its
// own copy faster than it can read another core's.
template <class T>
const float* PackKernel(const ConvolutionShape& shape, const float* kernel, float* packed = nullptr) {
  if (packed == nullptr) packed = GetThreadBuffer<float>(BufferId::kPacked, CountPackedWords<T>(shape));
  GetTilePasses<T>().group_rows({shape.kernel_size * shape.input_channels, shape.output_channels},
                                ConvertWeights<T>(kernel, shape.weight_count()), packed);
  return packed;
}

// Packs the kernel of the backward convolution `reversed` into a thread buffer. `kernel` is that of the
// forward convolution.
template <class T>
const float* PackReversedKernel(const ConvolutionShape& reversed, const float* kernel) {
  float* packed = GetThreadBuffer<float>(BufferId::kPacked, CountPackedWords<T>(reversed));
  const T* values = ConvertWeights<T>(kernel, reversed.weight_count());
  // Adjacent forward output channels become a row group, so they are transposed together as one word.
  for (int64_t kernel_index = 0; kernel_index < reversed.kernel_size; ++kernel_index) {
    GetTilePasses<T>().transpose(
        {reversed.output_channels, CountRowGroups<T>(reversed.input_channels)},
        reinterpret_cast<const float*>(values +
                                       kernel_index * reversed.input_channels * reversed.output_channels),
        packed + (reversed.kernel_size - 1 - kernel_index) *
                     (CountPackedWords<T>(reversed) / reversed.kernel_size));
  }
  return packed;
}

}  // namespace discern::cpu
