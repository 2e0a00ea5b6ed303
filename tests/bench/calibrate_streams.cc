// Usage: calibrate_streams [RUNS [SHAPE...]]
//
// Runs predictions on ChaCha20 streams with seeds 0 to RUNS - 1, and counts small p-values. It fails if any
// stream is MEMORIZED, or if a count is higher than chance allows at a level of 0.001.

#include <algorithm>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/stats/inference.h"
#include "tests/worker/kinds/prediction/uploaded_stream.h"

namespace discern {
namespace {

struct StreamCase {
  std::string_view name;
  SymbolSize size;
  int symbol_count;
  // The symbols are shuffled ranks, so all values are equally frequent.
  bool is_ranked = false;
};

constexpr auto kStreamCases = std::to_array<StreamCase>({
    {"bits", {1, 0}, 64'000},
    {"bytes", {8, 0}, 8000},
    {"words32", {32, 0}, 4000},
    {"range3", MakeRangeSymbolSize(3), 10'000},
    {"range6", MakeRangeSymbolSize(6), 10'000},
    {"range62", MakeRangeSymbolSize(62), 10'000},
    {"range120", MakeRangeSymbolSize(120), 10'000},
    {"range1e6", MakeRangeSymbolSize(1'000'000), 4000},
    {"range13983816", MakeRangeSymbolSize(13'983'816), 4000},
    {"range1e15", MakeRangeSymbolSize(1'000'000'000'000'000), 4000},
    {"ranks", {7, 0}, 8192, true},
});
constexpr std::array kLevels = {0.001, 0.01, 0.05};

Words GenerateStream(const StreamCase& shape, int seed) {
  if (!shape.is_ranked) return GenerateSymbols(shape.size, shape.symbol_count, seed);
  Words symbols = GenerateSymbols({64, 0}, shape.symbol_count, seed);
  Words sorted = symbols;
  std::ranges::sort(sorted);
  for (uint64_t& symbol : symbols)
    symbol =
        ((std::ranges::lower_bound(sorted, symbol) - sorted.begin()) << shape.size.bits) / shape.symbol_count;
  return symbols;
}

// Prints one row, and returns whether its counts are within chance.
bool CalibrateStreamCase(const StreamCase& shape, int run_count) {
  std::array<int, kLevels.size()> counts = {};
  int memorized_count = 0;
  for (int seed = 0; seed < run_count; ++seed) {
    const v1::Result result =
        RunWithoutTraining(UploadWords(GenerateStream(shape, seed), shape.size.bits, shape.size));
    for (size_t i = 0; i < kLevels.size(); ++i)
      counts[i] += result.evidence().distinguished_p_value() < kLevels[i] ? 1 : 0;
    memorized_count += result.verdict() == v1::VERDICT_MEMORIZED ? 1 : 0;
  }
  absl::PrintF("%-14s%9d%11d%11d%11d%11d\n", shape.name, shape.symbol_count, counts[0], counts[1], counts[2],
               memorized_count);
  std::fflush(stdout);
  bool is_calibrated = memorized_count == 0;
  for (size_t i = 0; i < kLevels.size(); ++i)
    is_calibrated &= ComputeBinomialPValue(counts[i], run_count, kLevels[i]) > 0.001;
  return is_calibrated;
}

int RunCalibration(std::span<char*> arguments) {
  int run_count = 1000;
  if (!arguments.empty() && (!absl::SimpleAtoi(arguments[0], &run_count) || run_count < 1)) {
    absl::FPrintF(stderr, "RUNS must be a positive integer, not \"%s\"\n", arguments[0]);
    return 2;
  }
  std::vector<StreamCase> shapes;
  for (size_t i = 1; i < arguments.size(); ++i) {
    const auto shape = std::ranges::find(kStreamCases, std::string_view(arguments[i]), &StreamCase::name);
    if (shape == kStreamCases.end()) {
      absl::FPrintF(stderr, "unknown SHAPE \"%s\"\n", arguments[i]);
      return 2;
    }
    shapes.push_back(*shape);
  }
  if (shapes.empty()) shapes.assign(kStreamCases.begin(), kStreamCases.end());
  absl::PrintF("Shape           symbols  p < 0.001   p < 0.01   p < 0.05  MEMORIZED  of %d runs\n",
               run_count);
  bool is_calibrated = true;
  for (const StreamCase& shape : shapes) is_calibrated &= CalibrateStreamCase(shape, run_count);
  return is_calibrated ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace discern

int main(int argc, char** argv) { return discern::RunCalibration({argv + 1, argv + argc}); }
