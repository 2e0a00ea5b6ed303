#include "worker/kernels/gpu/cuda/launch-inl.h"
#include "worker/kernels/gpu/elementwise_kernels.h"
#include "worker/kernels/gpu/muon_kernels.h"
#include "worker/kernels/gpu/row_kernels.h"

namespace discern {

template void LaunchOnGpu(int64_t, const StoreValueKernel<uint64_t>&, void*);
template void LaunchOnGpu(int64_t, const StoreValueKernel<StepValues>&, void*);
template void LaunchOnGpu(int64_t, const CopyFloatsKernel&, void*);
template void LaunchOnGpu(int64_t, const DropoutMaskKernel&, void*);
template void LaunchOnGpu(int64_t, const UpdateWeightKernel&, void*);
template void LaunchOnGpu(int64_t, const MuonMomentumKernel&, void*);
template void SumRowsOnGpu(int64_t, int, const ItemSummer<GramKernel>&, float*, void*);
template void SumRowsOnGpu(int64_t, int, const ItemSummer<NormalizeGramKernel>&, float*, void*);
template void SumRowsOnGpu(int64_t, int, const ItemSummer<SquareProductKernel>&, float*, void*);
template void SumRowsOnGpu(int64_t, int, const ItemSummer<MuonStepKernel>&, float*, void*);

}  // namespace discern
