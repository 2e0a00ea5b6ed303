#include "common/models/network_descriptor.h"

#include <cmath>
#include <numeric>

#include "absl/strings/str_join.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

using Role = ParameterSpec::Role;
using Initializer = ParameterSpec::Initializer;

}  // namespace

int64_t ParameterSpec::element_count() const {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

NetworkDescriptor::NetworkDescriptor(const SampleShape& sample, InputLayout input_layout)
    : layout(input_layout),
      positions(sample.is_real ? 1
                               : sample.word_bits * (layout == InputLayout::kFlat ? sample.input_words : 1)),
      channels(layout == InputLayout::kFlat ? 1 : sample.input_words),
      activation_count_per_sample(positions * channels) {}

void NetworkDescriptor::AddKernel(const std::string& name, std::vector<int64_t> sizes, int64_t fan_in,
                                  const std::string& field) {
  // The bound 1 / sqrt(fan_in) is PyTorch's default.
  parameters.push_back({name + ".kernel", std::move(sizes), Role::kKernel,
                        orthogonal_kernels ? Initializer::kOrthogonal : Initializer::kUniform,
                        std::sqrt(1 / static_cast<double>(fan_in)), field});
}

void NetworkDescriptor::AddExpansion(ExpansionConfig config) {
  expansion = config;
  channels = config.count;
  activation_count_per_sample += channels;
}

void NetworkDescriptor::AddGridTable(const std::string& name, const GridsConfig& config,
                                     const std::string& field) {
  const int64_t node_count = std::reduce(config.cells.begin(), config.cells.end(), std::ssize(config.cells));
  // The initial values are near 0, so that a node which no training point reaches has no effect.
  parameters.push_back(
      {name, {node_count, GridsConfig::kFeatureCount}, Role::kKernel, Initializer::kUniform, 1e-4, field});
  activation_count_per_sample += 2 * std::ssize(config.cells) * GridsConfig::kFeatureCount;
}

void NetworkDescriptor::AddLstm(const std::string& name, LstmConfig config, bool bidirectional,
                                const std::string& field) {
  config.steps = positions;
  config.input_channels = channels;
  auto& directions = lstms.emplace_back();
  directions.push_back({name + ".forwards", config});
  config.is_reversed = true;
  if (bidirectional) directions.push_back({name + ".backwards", config});
  for (const auto& direction : directions) {
    AddKernel(direction.name, {config.input_channels + config.cells, 4 * config.cells}, config.cells, field);
    // A forget gate bias of 1 lets gradients reach the first time steps early in training (Gers et al.,
    // 2000).
    parameters.push_back(
        {direction.name + ".bias", {4 * config.cells}, Role::kVector, Initializer::kForgetGates, 1, field});
    activation_count_per_sample += config.steps * (2 * config.input_channels + 10 * config.cells);
  }
  positions = config.returns_sequence ? config.steps : 1;
  channels = config.cells * std::ssize(directions);
}

void NetworkDescriptor::AddConvBlock(const std::string& name, ConvBlockConfig config,
                                     const std::string& field) {
  config.positions = positions;
  config.input_channels = channels;
  conv_blocks.push_back({name, config});
  AddKernel(name, {config.kernel_size, config.input_channels, config.output_channels},
            config.kernel_size * config.input_channels, field);
  const auto add_vector = [&](const char* suffix, Role role, double value) {
    parameters.push_back(
        {name + suffix, {config.output_channels}, role, Initializer::kConstant, value, field});
  };
  if (config.has_batch_norm) {
    add_vector(".scale", Role::kVector, 1);
    add_vector(".shift", Role::kVector, 0);
    add_vector(".running_mean", Role::kStatistic, 0);
    add_vector(".running_variance", Role::kStatistic, 1);
  }
  if (!config.has_batch_norm || config.has_bias_before_norm())
    add_vector(".bias", Role::kVector, initial_bias);
  positions = config.output_positions();
  channels = config.output_channels;
  activation_count_per_sample += (config.convolved_positions() + positions) * channels;
}

void NetworkDescriptor::AddDenseLayers(std::span<const uint32_t> widths, ConvBlockConfig base_config,
                                       const std::string& field) {
  channels *= std::exchange(positions, 1);
  for (size_t i = 0; i < widths.size(); ++i) {
    base_config.output_channels = widths[i];
    AddConvBlock(absl::StrCat("dense.", i), base_config, field);
  }
}

void NetworkDescriptor::AddOutputLayer(const std::string& name, const std::string& field) {
  output_layer_name = name;
  AddKernel(name, {positions * channels, 1}, positions * channels, field);
  parameters.push_back({name + ".bias", {1}, Role::kVector, Initializer::kConstant, initial_bias, field});
  activation_count_per_sample += positions * channels;
}

void NetworkDescriptor::AddPoolingHead(int64_t part_count, const std::string& field) {
  constexpr int64_t kHiddenWidth = 64;
  AddKernel("joint.hidden", {positions * channels, kHiddenWidth}, positions * channels, field);
  parameters.push_back(
      {"joint.hidden.bias", {kHiddenWidth}, Role::kVector, Initializer::kConstant, 0, field});
  // This kernel starts at 0, so that the initial output is the sum of the parts' logits.
  parameters.push_back(
      {"joint.output.kernel", {kHiddenWidth}, Role::kKernel, Initializer::kConstant, 0, field});
  activation_count_per_sample *= part_count;
}

bool NetworkDescriptor::HasEvenChannels() const {
  return std::ranges::all_of(conv_blocks,
                             [](const auto& block) { return block.config.output_channels % 2 == 0; }) &&
         std::ranges::all_of(lstms, [](const auto& layer) {
           return layer[0].config.input_channels % 2 == 0 && layer[0].config.cells % 2 == 0;
         });
}

int64_t NetworkDescriptor::CountWeights() const {
  return std::transform_reduce(parameters.begin(), parameters.end(), int64_t{0}, std::plus(),
                               std::mem_fn(&ParameterSpec::element_count));
}

absl::Status NetworkDescriptor::CheckSize() const {
  if (CountWeights() <= kMaxWeights) return absl::OkStatus();
  const ParameterSpec& largest = *std::ranges::max_element(parameters, {}, &ParameterSpec::element_count);
  return FieldError(largest.field, absl::StrCat("the network would have ",
                                                FormatCount(CountWeights(), "weight"), ", and the limit is ",
                                                FormatWithSeparators(kMaxWeights), "; its largest tensor, ",
                                                largest.name, ", is ", absl::StrJoin(largest.sizes, " x ")));
}

}  // namespace discern
