// A Siamese network is tested on one-shot tasks, and classifies pairs by whether they have the same source.

#include "absl/strings/str_format.h"
#include "client/kinds/kind.h"
#include "common/base/text.h"

namespace discern {
namespace {

std::vector<Row> FormatOneShotRows(const v1::Result& result) {
  const v1::OneShot& one_shot = result.one_shot();
  std::vector<Row> rows = {Row{"One-shot", FormatTestAccuracy(result.test(), "task")}};
  if (result.has_validation())
    rows.push_back(
        {"Pairs", absl::StrFormat("accuracy %.4f on training pairs", one_shot.training_accuracy())});
  rows.push_back({"Ties", absl::StrFormat("%.2f%% of tasks; counting them as wins would give %.4f",
                                          100 * result.test().tie_rate(), one_shot.ties_as_wins_accuracy())});
  if (const v1::OneShot::Game& game = one_shot.game(); one_shot.has_game()) {
    rows.push_back({"Pseudo-R", absl::StrCat("advantage ",
                                             FormatWithInterval(game.advantage(), game.advantage_low(),
                                                                game.advantage_high()),
                                             ", ", FormatCount(game.games(), "game"))});
  }
  return rows;
}

std::vector<NamedEstimate> ListTrainingPairEstimates(const v1::Result& result) {
  const double accuracy = result.one_shot().training_accuracy();
  if (accuracy == 0) return {};
  return {NamedEstimate{"training pairs", {accuracy}}};
}

}  // namespace

ClientKind MakeSiameseClientKind() {
  return {
      .name = "siamese",
      // The margin of the contrastive loss is not an audit's security margin.
      .unshared_fields = {"margin"},
      .format_test_rows = FormatOneShotRows,
      .class_names = ClassNames{"Two sources", "One source"},
      .list_training_estimates = ListTrainingPairEstimates,
  };
}

}  // namespace discern
