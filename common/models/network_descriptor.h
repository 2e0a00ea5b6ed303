#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/data/sample_source.h"
#include "common/models/layer_configs.h"

namespace discern {

// Above the largest network of MIND-Crypt's search space, and within the size of file that a worker may
// upload.
inline constexpr int64_t kMaxWeights = 250'000'000;

// How a sample's bits, each 0 or 1, are ordered for a network.
enum class InputLayout : uint8_t {
  // Word by word, which is the sample's own order.
  kFlat,
  // Bit position by bit position, each with its bit of every word.
  kWordsAsChannels,
};

// One tensor of a network's weights.
struct ParameterSpec {
  enum class Role : uint8_t {
    // Trained, with weight decay.
    kKernel,
    // Trained, without weight decay: a bias, or a batch norm's scale or shift.
    kVector,
    // Not trained: a batch norm's running mean or variance, which the forward pass updates.
    kStatistic,
  };
  enum class Initializer : uint8_t {
    // Every element is `value`.
    kConstant,
    // Uniform from -`value` to `value`.
    kUniform,
    // A random orthogonal matrix, with the last dimension as its columns.
    kOrthogonal,
    // `value` for an LSTM's forget gates, and 0 for the others.
    kForgetGates,
  };

  std::string name;
  std::vector<int64_t> sizes;
  Role role = Role::kKernel;
  Initializer initializer = Initializer::kConstant;
  // The argument of `initializer`.
  double value = 0;
  // The path of the spec field that most affects the tensor's size, for error messages.
  std::string field;

  int64_t element_count() const;
};

// A network's layers and tensors, with no LibTorch: enough to check a model, and for a worker to build it.
// The layers run in the order of the members below, and must be added in that order. In each method, `name`
// is the prefix of the layer's tensor names, which weights files store, and `field` is as in ParameterSpec.
struct NetworkDescriptor {
  template <class Config>
  struct Layer {
    std::string name;
    Config config;
  };

  NetworkDescriptor(const SampleShape& sample, InputLayout input_layout);

  void AddExpansion(ExpansionConfig config);
  // Adds the tensor `name`, of shape [nodes, features], and no layer.
  void AddGridTable(const std::string& name, const GridsConfig& config, const std::string& field);
  // AddLstm and AddConvBlock set the input sizes of `config` from the previous layer's output. A block's
  // output must have at least one position.
  void AddLstm(const std::string& name, LstmConfig config, bool bidirectional, const std::string& field);
  void AddConvBlock(const std::string& name, ConvBlockConfig config, const std::string& field);
  // Flattens the output, then adds one block for each of `widths`, named dense.0, dense.1 and so on. Their
  // other settings are those of `base_config`.
  void AddDenseLayers(std::span<const uint32_t> widths, ConvBlockConfig base_config,
                      const std::string& field);
  // Adds a linear layer with one output, which reads all values of the previous layer.
  void AddOutputLayer(const std::string& name, const std::string& field);
  // For a sample of `part_count` parts, each of which passes through all layers separately. Adds a small
  // network that reads the mean of the parts' features. Its output is added to the sum of their logits.
  void AddPoolingHead(int64_t part_count, const std::string& field);

  // Whether a CPU can run the network in bf16, whose dot product instructions take channels in pairs.
  bool HasEvenChannels() const;
  int64_t CountWeights() const;
  // Fails if the network has more than kMaxWeights weights.
  absl::Status CheckSize() const;

  InputLayout layout;
  // Whether input bits are mapped from 0 and 1 to -1 and 1.
  bool signed_inputs = false;
  std::optional<ExpansionConfig> expansion;
  std::optional<GridsConfig> grids;
  // Each layer has one or two directions.
  std::vector<std::vector<Layer<LstmConfig>>> lstms;
  double lstm_dropout = 0;
  std::vector<Layer<ConvBlockConfig>> conv_blocks;
  // "" if AddOutputLayer was not called.
  std::string output_layer_name;

  std::vector<ParameterSpec> parameters;
  // The initialization of the layers that are added after these are set.
  bool orthogonal_kernels = false;
  double initial_bias = 0;
  // Whether bf16 has too little precision for the network to learn.
  bool needs_float32 = false;

  // The shape of the last layer's output for one sample.
  int64_t positions;
  int64_t channels;
  // The number of intermediate values that a training step stores for one sample, for memory estimates.
  int64_t activation_count_per_sample;

 private:
  void AddKernel(const std::string& name, std::vector<int64_t> sizes, int64_t fan_in,
                 const std::string& field);
};

}  // namespace discern
