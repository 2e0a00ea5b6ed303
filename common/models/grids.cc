// Learned grids of many resolutions, after Müller et al., "Instant Neural Graphics Primitives" (2022).

#include <bit>

#include "common/models/architecture.h"
#include "common/models/model_fields.h"

namespace discern {
namespace {

constexpr uint32_t kMaxGridCells = 1 << 22;
constexpr uint32_t kTypicalGridCells = 1 << 16;

// Returns the default `finest`: a power of two with at least 2 training points in each cell. Above
// kTypicalGridCells it requires 32 in each cell, because a finer grid then costs more time than it gains.
uint32_t ChooseFinestCellCount(uint32_t point_count) {
  return std::bit_floor(std::clamp(point_count / 2, 1U, std::max(kTypicalGridCells, point_count / 32)));
}

absl::Status ResolveGrids(v1::Spec& spec) {
  v1::Grids& grids = *spec.mutable_model()->mutable_grids();
  // The defaults depend on the number of distinct training points. This model reads only reals, which only a
  // regression provides. `training.samples` is no substitute: a spec can set it to any value, and a time
  // budget leaves it unset.
  const uint32_t point_count = spec.regression().sequence_length();
  if (!grids.has_finest())
    grids.set_finest(std::max(ChooseFinestCellCount(point_count), std::min(grids.coarsest(), kMaxGridCells)));
  if (!grids.has_coarsest()) grids.set_coarsest(std::min(64U, grids.finest()));
  RETURN_IF_ERROR(CheckRange("model.grids.finest", grids.finest(), 1, kMaxGridCells));
  RETURN_IF_ERROR(CheckRange("model.grids.coarsest", grids.coarsest(), 1, grids.finest()));

  v1::Training& training = *spec.mutable_training();
  if (!training.has_learning_rate()) training.set_learning_rate(0.01);
  // A step updates every grid node, so the batch size grows with `finest` to keep the cost per sample
  // constant.
  const uint32_t max_batch_size = 4000 * std::max(grids.finest() / kTypicalGridCells, 1U);
  if (!training.has_batch_size()) training.set_batch_size(std::clamp(point_count / 25, 100U, max_batch_size));
  if (!training.has_weight_decay()) training.set_weight_decay(0);
  return ResolveLayerSizes("model.grids.dense", *grids.mutable_dense(), {64});
}

absl::StatusOr<NetworkDescriptor> BuildGrids(const v1::Model& model, const SampleShape& shape) {
  const v1::Grids& grids = model.grids();
  GridsConfig levels;
  for (int64_t cells = grids.coarsest(); cells <= grids.finest(); cells *= 2) levels.cells.push_back(cells);
  NetworkDescriptor descriptor(shape, InputLayout::kFlat);
  descriptor.needs_float32 = true;
  descriptor.AddGridTable("grids", levels, "model.grids.finest");
  // The output layer, "circle", gives a point on a circle, where the values 0 and 1 coincide. The coarse
  // table "guide" learns the value directly, and resolves that ambiguity.
  descriptor.AddGridTable("guide", {{levels.cells[0]}}, "model.grids.coarsest");
  descriptor.channels = std::ssize(levels.cells) * GridsConfig::kFeatureCount;
  descriptor.grids = std::move(levels);
  descriptor.AddDenseLayers(grids.dense(), {.has_batch_norm = false}, "model.grids.dense");
  descriptor.AddConvBlock("circle",
                          {.output_channels = 2, .has_batch_norm = false, .activation = Activation::kLinear},
                          "model.grids.dense");
  return descriptor;
}

}  // namespace

Architecture MakeGridsArchitecture() {
  return {.name = "grids",
          .description = "Learned grids of many resolutions, with an output on a circle",
          .reads_bits = false,
          .reads_reals = true,
          .resolve = ResolveGrids,
          .build = BuildGrids};
}

}  // namespace discern
