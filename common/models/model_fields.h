// Validates and builds the fields that several model sections share. A `Section` is a message such as
// v1::Cnn, and `path` is its path in the spec, for error messages.
#pragma once

#include <initializer_list>
#include <string>

#include "common/base/status.h"
#include "common/models/network_descriptor.h"
#include "common/schema/field_error.h"
#include "discern/v1/model.pb.h"

namespace discern {

inline constexpr uint32_t kMaxLayers = 32;
inline constexpr uint32_t kMaxFilters = 1024;
inline constexpr uint32_t kMaxKernelSize = 127;
inline constexpr uint32_t kMaxWidth = 8192;
inline constexpr double kMaxDropout = 0.95;

static_assert(static_cast<int>(Activation::kRelu) == v1::ACTIVATION_RELU &&
              static_cast<int>(Activation::kLinear) == v1::Activation_MAX);
inline Activation ToActivation(v1::Activation activation) { return static_cast<Activation>(activation); }

// Resolves the list at `path`, which has one size from 1 to `max_size` for each layer. An empty list gets
// `defaults`.
inline absl::Status ResolveLayerSizes(std::string_view path, google::protobuf::RepeatedField<uint32_t>& sizes,
                                      std::initializer_list<uint32_t> defaults,
                                      uint32_t max_size = kMaxWidth) {
  if (sizes.empty()) sizes.Assign(defaults.begin(), defaults.end());
  if (std::cmp_greater(sizes.size(), kMaxLayers))
    return FieldError(path, absl::StrCat("has more than ", kMaxLayers, " layers"));
  for (const uint32_t size : sizes) RETURN_IF_ERROR(CheckRange(path, size, 1, max_size));
  return absl::OkStatus();
}

// Resolves the fields `activation` and `dropout` of `section`.
template <class Section>
absl::Status ResolveActivationAndDropout(Section& section, const std::string& path,
                                         v1::Activation default_activation) {
  if (section.activation() == v1::ACTIVATION_UNSPECIFIED) section.set_activation(default_activation);
  if (!section.has_dropout()) section.set_dropout(0);
  return CheckRange(path + ".dropout", section.dropout(), 0, kMaxDropout);
}

// Resolves the fields `dense`, `dense_layers`, `dense_activation` and `dense_dropout` of `section`. If
// `dense_layers` is set, a single width in `dense` is repeated that many times.
template <class Section>
absl::Status ResolveDenseSection(Section& section, const std::string& path,
                                 std::initializer_list<uint32_t> default_widths,
                                 v1::Activation default_activation) {
  auto& dense = *section.mutable_dense();
  if (section.has_dense_layers()) {
    RETURN_IF_ERROR(CheckRange(path + ".dense_layers", section.dense_layers(), 0, kMaxLayers));
    if (dense.size() > 1 && std::cmp_not_equal(dense.size(), section.dense_layers())) {
      return FieldError(path + ".dense_layers",
                        absl::StrCat("is ", section.dense_layers(), ", and dense has ", dense.size(),
                                     " widths; give dense one width, or one for each layer"));
    }
    const uint32_t width = dense.empty() ? *default_widths.begin() : dense[0];
    while (std::cmp_less(dense.size(), section.dense_layers())) dense.Add(width);
    dense.Truncate(static_cast<int>(section.dense_layers()));
  }
  if (!section.has_dense_layers() || !dense.empty())
    RETURN_IF_ERROR(ResolveLayerSizes(path + ".dense", dense, default_widths));
  if (section.dense_activation() == v1::ACTIVATION_UNSPECIFIED)
    section.set_dense_activation(default_activation);
  if (!section.has_dense_dropout()) section.set_dense_dropout(0);
  return CheckRange(path + ".dense_dropout", section.dense_dropout(), 0, kMaxDropout);
}

// Adds the layers that the resolved `dense` fields of `section` describe, with batch norm if
// `has_batch_norm`.
template <class Section>
void AddDenseSection(const Section& section, const std::string& path, bool has_batch_norm,
                     NetworkDescriptor& descriptor) {
  descriptor.AddDenseLayers(section.dense(),
                            {.has_batch_norm = has_batch_norm,
                             .activation = ToActivation(section.dense_activation()),
                             .dropout = section.dense_dropout()},
                            path + ".dense");
}

// Adds the block "convolutions.`index`". Fails if its pool size exceeds its convolution's output length.
inline absl::Status AddConvPoolLayer(int index, ConvBlockConfig config, const std::string& path,
                                     NetworkDescriptor& descriptor) {
  config.positions = descriptor.positions;
  if (config.pool_size > config.convolved_positions()) {
    return FieldError(path + ".pool_size",
                      absl::StrCat("layer ", index + 1, ": pool_size (", config.pool_size,
                                   ") exceeds the convolution's output length (",
                                   config.convolved_positions(), ") for an input of length ",
                                   config.positions, "; use fewer layers, or smaller pools and strides"));
  }
  descriptor.AddConvBlock(absl::StrCat("convolutions.", index), config, path + ".filters");
  return absl::OkStatus();
}

}  // namespace discern
