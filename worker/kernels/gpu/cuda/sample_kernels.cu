#include "worker/kernels/gpu/cuda/launch-inl.h"
#include "worker/kernels/gpu/row_kernels.h"
#include "worker/kernels/gpu/sample_kernels.h"

namespace discern {

template void LaunchOnGpu(int64_t, const RunCircuitKernel&, void*);
template void LaunchOnGpu(int64_t, const InsertFingerprintsKernel&, void*);
template void LaunchOnGpu(int64_t, const ProbeFingerprintsKernel&, void*);
template void LaunchOnGpu(int64_t, const RowMapper<UnpackSamplesKernel>&, void*);

}  // namespace discern
