#include "worker/kernels/differentiable_layer.h"

#include <torch/csrc/autograd/custom_function.h>

namespace discern {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Owns the layer from the forward pass to the backward pass, in a form that AutogradContext can store.
struct SavedLayer : torch::CustomClassHolder {
  std::unique_ptr<DifferentiableLayer> layer;
};

// NOLINTBEGIN(readability-identifier-naming): `forward` and `backward` are LibTorch's names.
class FusedLayer : public torch::autograd::Function<FusedLayer> {
 public:
  static at::Tensor forward(AutogradContext* context, at::TensorList /*inputs*/,
                            const c10::intrusive_ptr<SavedLayer>& saved) {
    context->saved_data["layer"] = c10::IValue::make_capsule(saved);
    return saved->layer->Forward();
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const std::unique_ptr<DifferentiableLayer> layer = std::move(
        c10::static_intrusive_pointer_cast<SavedLayer>(context->saved_data["layer"].toCapsule())->layer);
    TORCH_CHECK(layer != nullptr, "a fused layer can be differentiated only once");
    variable_list result = layer->Backward(gradients[0].contiguous(), context->needs_input_grad(0));
    // `saved` has no gradient.
    result.emplace_back();
    return result;
  }
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

at::Tensor ApplyWithAutograd(std::unique_ptr<DifferentiableLayer> layer, at::TensorList inputs) {
  const auto saved = c10::make_intrusive<SavedLayer>();
  saved->layer = std::move(layer);
  return FusedLayer::apply(inputs, saved);
}

}  // namespace discern
