#include "worker/runtime/allocator.h"

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "common/base/mutex.h"
#include "common/base/text.h"

namespace discern {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kMinAlignment = 64;

class CachingAllocator : public c10::Allocator {
 public:
  static CachingAllocator& GetInstance() {
    static absl::NoDestructor<CachingAllocator> allocator;
    return *allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    // Round up to one of eight size classes per power of two, so that batches of similar sizes reuse the same
    // blocks.
    const size_t granularity = std::max<size_t>(kMinAlignment, std::bit_floor(bytes) / 8);
    void* data = AllocateBlock(std::max(granularity, (bytes + granularity - 1) / granularity * granularity));
    return {data, data, raw_deleter(), c10::Device(c10::kCPU)};
  }

  // oneDNN frees its buffers by address alone, without a DataPtr.
  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* data) { GetInstance().FreeBlock(data); };
  }

  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }

 private:
  void* AllocateBlock(size_t size) {
    {
      const MutexLock lock(mutex_);
      if (std::vector<void*>& blocks = free_blocks_by_size_[size]; !blocks.empty()) {
        void* block = blocks.back();
        blocks.pop_back();
        return block;
      }
    }
    void* data = nullptr;
    if (posix_memalign(&data, size >= kHugePageBytes ? kHugePageBytes : kMinAlignment, size) != 0) {
      throw std::runtime_error("out of memory for a tensor of " + FormatCount(size, "byte"));
    }
    if (size >= kHugePageBytes) madvise(data, size, MADV_HUGEPAGE);
    const MutexLock lock(mutex_);
    block_sizes_[data] = size;
    return data;
  }

  void FreeBlock(void* block) {
    if (block == nullptr) return;
    const MutexLock lock(mutex_);
    free_blocks_by_size_[block_sizes_.at(block)].push_back(block);
  }

  Mutex mutex_;
  absl::flat_hash_map<void*, size_t> block_sizes_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<size_t, std::vector<void*>> free_blocks_by_size_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void UseCachingAllocator() { c10::SetCPUAllocator(&CachingAllocator::GetInstance()); }

}  // namespace discern
