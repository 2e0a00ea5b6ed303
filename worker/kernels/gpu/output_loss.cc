#include "worker/kernels/differentiable_layer.h"
#include "worker/kernels/gpu/gemm_convolution.h"
#include "worker/kernels/gpu/layers.h"
#include "worker/kernels/gpu/output_loss_kernels.h"

namespace discern::gpu {
namespace {

// ComputeOutputLoss for one batch. Its inputs are the features and, unless the loss is contrastive, the
// kernel and the bias. Forward also computes the gradients.
class OutputLoss : public DifferentiableLayer {
 public:
  OutputLoss(std::vector<at::Tensor> inputs, at::Tensor labels, OutputLossOptions options)
      : inputs_(std::move(inputs)), labels_(std::move(labels)), options_(options) {}

  at::Tensor Forward() override {
    const at::Tensor& features = inputs_[0];
    const int64_t rows_per_item = options_.compares_pairs ? 2 : 1;
    const int64_t item_count = features.size(0) / rows_per_item;
    const auto width = static_cast<int>(features.size(1));
    for (const at::Tensor& input : inputs_) gradients_.push_back(input.new_empty(input.sizes()));
    const auto get_floats = [](const std::vector<at::Tensor>& tensors, size_t i) {
      return i < tensors.size() ? tensors[i].data_ptr<float>() : nullptr;
    };
    const bool has_classes = labels_.scalar_type() == at::kByte;
    const at::Tensor workspace = features.new_empty({2, item_count}, at::kFloat);
    const OutputBatch batch = {.options = options_,
                               .item_count = static_cast<int>(item_count),
                               .features = MakeTensorView(features, rows_per_item * width, width).view,
                               .kernel = get_floats(inputs_, 1),
                               .bias = get_floats(inputs_, 2),
                               .classes = has_classes ? labels_.const_data_ptr<uint8_t>() : nullptr,
                               .targets = has_classes ? nullptr : labels_.const_data_ptr<double>(),
                               .losses = workspace.data_ptr<float>(),
                               .score_gradients = workspace.data_ptr<float>() + item_count};
    Launch(features.device(), item_count, ItemLossKernel{batch});
    const at::Tensor loss = workspace.new_empty({});
    SumRows(
        features.device(), item_count, std::max(width, 2),
        OutputGradientKernel{batch, MakeTensorView(gradients_[0], rows_per_item * width, width).view,
                             get_floats(gradients_, 1), get_floats(gradients_, 2), loss.data_ptr<float>()});
    return loss;
  }

  std::vector<at::Tensor> Backward(const at::Tensor& /*dy*/, bool /*needs_input_gradient*/) override {
    return std::move(gradients_);
  }

 private:
  const std::vector<at::Tensor> inputs_;
  const at::Tensor labels_;
  const OutputLossOptions options_;
  std::vector<at::Tensor> gradients_;
};

}  // namespace

at::Tensor ComputeOutputLoss(const at::Tensor& features, const at::Tensor& kernel, const at::Tensor& bias,
                             const at::Tensor& labels, OutputLossOptions options) {
  std::vector<at::Tensor> inputs = {features.contiguous()};
  if (options.loss != OutputLossOptions::Loss::kContrastive) inputs.insert(inputs.end(), {kernel, bias});
  return ApplyWithAutograd(std::make_unique<OutputLoss>(inputs, labels.contiguous(), options), inputs);
}

}  // namespace discern::gpu
