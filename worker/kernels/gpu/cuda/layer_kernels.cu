#include "worker/kernels/gpu/conv_block_kernels.h"
#include "worker/kernels/gpu/cuda/launch-inl.h"
#include "worker/kernels/gpu/expansion_kernels.h"
#include "worker/kernels/gpu/gemm_convolution_kernels.h"
#include "worker/kernels/gpu/lstm_kernels.h"
#include "worker/kernels/gpu/output_loss_kernels.h"
#include "worker/kernels/gpu/row_kernels.h"

namespace discern {

template void LaunchOnGpu(int64_t, const PackWeightsKernel&, void*);
template void LaunchOnGpu(int64_t, const FoldRunningStatisticsKernel&, void*);
template void LaunchOnGpu(int64_t, const LstmCellForward&, void*);
template void LaunchOnGpu(int64_t, const LstmCellBackward&, void*);
template void LaunchOnGpu(int64_t, const RowMapper<ExpansionKernel>&, void*);
template void LaunchOnGpu(int64_t, const RowMapper<Im2ColKernel<SumSource<>>>&, void*);
template void LaunchOnGpu(int64_t, const RowMapper<Im2ColKernel<BlockOutputSource<>>>&, void*);
template void LaunchOnGpu(int64_t, const RowMapper<Im2ColKernel<ConvolutionGradientSource<>>>&, void*);
template void SumRowsOnGpu(int64_t, int, const BatchStatisticsKernel<>&, float*, void*);
template void SumRowsOnGpu(int64_t, int, const NormGradientKernel<>&, float*, void*);
template void SumRowsOnGpu(int64_t, int, const BiasGradientKernel&, float*, void*);
template void SumRowsOnGpu(int64_t, int, const OutputGradientKernel&, float*, void*);
template void LaunchOnGpu(int64_t, const ItemLossKernel&, void*);
template void SumRowsOnGpu(int64_t, int, const SumWeightGradientsKernel&, float*, void*);

}  // namespace discern
