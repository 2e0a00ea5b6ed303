#include "worker/kernels/gpu/cuda/graph_queue.h"

#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <deque>
#include <map>

#include "common/base/status.h"
#include "worker/kernels/gpu/launch.h"

namespace discern {
namespace {

// Enough that the GPU is never idle, and few enough that the host's clock stays close to the GPU's progress.
constexpr int64_t kStepsInFlight = 8;
// cuBLAS creates its plans and workspaces at first use, which is not allowed during a graph capture.
constexpr int kRunsBeforeCapture = 2;

class GraphQueue : public StepQueue {
 public:
  GraphQueue()
      : loss_(at::zeros({}, at::TensorOptions(at::kCUDA))),
        host_losses_(at::zeros({kStepsInFlight}, at::TensorOptions().pinned_memory(true))) {
    // With cudaEventBlockingSync a waiting thread sleeps, and leaves its core to other trials.
    for (int i = 0; i < kStepsInFlight; ++i)
      completion_events_.emplace_back(cudaEventDisableTiming | cudaEventBlockingSync);
  }

  // The GPU may still be writing to host_losses_.
  ~GraphQueue() override { std::ignore = cudaDeviceSynchronize(); }

  void Push(GraphKey key, absl::FunctionRef<at::Tensor()> step) override {
    if (pushed_count_ - completed_count_ == kStepsInFlight) WaitForOldestStep();
    GraphEntry& entry = entries_[key];
    if (entry.run_count < kRunsBeforeCapture) {
      ReleaseGraphs();
      loss_.copy_(step());
    } else {
      if (entry.graph == nullptr) entry.graph = Capture(step);
      entry.graph->replay();
    }
    ++entry.run_count;
    // A kernel that writes the loss to pinned host memory is faster than a transfer.
    const int64_t slot = pushed_count_++ % kStepsInFlight;
    Launch(loss_.device(), 1,
           CopyFloatsKernel{loss_.const_data_ptr<float>(), host_losses_.data_ptr<float>() + slot});
    completion_events_[slot].record();
  }

  void Finish() override {
    while (completed_count_ < pushed_count_) WaitForOldestStep();
  }

 private:
  struct GraphEntry {
    int64_t run_count = 0;
    std::unique_ptr<at::cuda::CUDAGraph> graph;
  };

  // Frees every graph. A step that runs without a graph cannot use their memory pool, and the GPU may not
  // have enough memory for both.
  void ReleaseGraphs() {
    if (!pool_) return;
    Finish();
    for (auto& [key, entry] : entries_) entry.graph.reset();
    pool_.reset();
    c10::cuda::CUDACachingAllocator::emptyCache();
  }

  // Captures `step` as a graph without running it.
  std::unique_ptr<at::cuda::CUDAGraph> Capture(absl::FunctionRef<at::Tensor()> step) {
    // A graph cannot use the blocks that earlier steps left in the allocator's cache, so free them.
    c10::cuda::device_synchronize();
    c10::cuda::CUDACachingAllocator::emptyCache();
    auto graph = std::make_unique<at::cuda::CUDAGraph>();
    if (!pool_) pool_ = at::cuda::graph_pool_handle();
    graph->capture_begin(*pool_);
    try {
      loss_.copy_(step());
    } catch (...) {
      // An unfinished capture would make all later CUDA calls fail.
      CatchExceptions([&] { return graph->capture_end(), absl::OkStatus(); }).IgnoreError();
      throw;
    }
    graph->capture_end();
    return graph;
  }

  void WaitForOldestStep() {
    const int64_t slot = completed_count_++ % kStepsInFlight;
    completion_events_[slot].synchronize();
    AddLoss(host_losses_.const_data_ptr<float>()[slot]);
  }

  // The graphs can share one memory pool, since no allocation in it outlives a step.
  std::optional<at::cuda::MempoolId_t> pool_;
  const at::Tensor loss_;
  const at::Tensor host_losses_;
  std::deque<at::cuda::CUDAEvent> completion_events_;
  std::map<GraphKey, GraphEntry> entries_;
  int64_t pushed_count_ = 0;
  int64_t completed_count_ = 0;
};

}  // namespace

std::unique_ptr<StepQueue> MakeGraphQueue() { return std::make_unique<GraphQueue>(); }

}  // namespace discern
