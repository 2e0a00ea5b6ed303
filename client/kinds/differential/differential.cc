#include "client/kinds/differential/differential.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "client/kinds/kind.h"

namespace discern {
namespace {

std::string FormatBitBiasBaseline(const v1::Baselines& baselines) {
  std::string text = absl::StrFormat("accuracy %.4f", baselines.bit_bias().accuracy());
  if (!baselines.biased_bits().empty()) {
    absl::StrAppendFormat(&text, "; bit %d of the difference is 1 with probability %.4f",
                          baselines.biased_bits(0).bit(), baselines.biased_bits(0).probability());
  }
  return text;
}

std::string FormatDifferenceTableBaseline(const v1::Baselines& baselines) {
  std::string text = absl::StrFormat("accuracy %.4f", baselines.difference_table().accuracy());
  if (!baselines.frequent_differences().empty()) {
    absl::StrAppendFormat(&text, "; the difference %s has probability 2^%.1f",
                          baselines.frequent_differences(0).difference(),
                          std::log2(baselines.frequent_differences(0).probability()));
  }
  return text;
}

}  // namespace

std::vector<Row> FormatDifferentialRows(const v1::Result& result) {
  std::vector<Row> rows = FormatClassifierRows(result);
  if (const v1::Accuracy& summed = result.summed_pairs(); result.has_summed_pairs()) {
    const std::string accuracy =
        FormatWithInterval(summed.accuracy(), summed.accuracy_low(), summed.accuracy_high());
    rows.insert(rows.begin() + 1, Row{"Summed", accuracy + " for the single pairs' log-odds"});
  }
  if (result.has_baselines()) {
    rows.push_back({"Bit bias", FormatBitBiasBaseline(result.baselines())});
    rows.push_back({"Sampled table", FormatDifferenceTableBaseline(result.baselines())});
  }
  return rows;
}

ClientKind MakeDifferentialClientKind() {
  return {.name = "differential", .format_test_rows = FormatDifferentialRows};
}

}  // namespace discern
