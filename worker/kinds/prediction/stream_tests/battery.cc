#include "worker/kinds/prediction/stream_tests/battery.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <array>

#include "common/kinds/prediction/summary.h"
#include "worker/kinds/prediction/stream_tests/stream_test.h"

namespace discern {
namespace {

struct StreamTestRow {
  std::string_view name;
  StreamTest* run;
};

// If several tests have the same p-value, the summary describes the first of them.
constexpr auto kStreamTests = std::to_array<StreamTestRow>({
    {kBitBiasTestName, TestBitBias},
    {"value counts", TestValueCounts},
    {"frequent word", TestFrequentWord},
    {"longest run", TestLongestRun},
    {"dispersion", TestDispersion},
    {"common factor", TestCommonFactor},
});

}  // namespace

double RunStreamTests(const SymbolStream& stream, const RepeatedRuns& repeats, double alpha,
                      double alpha_fraction, v1::PredictionFindings& findings) {
  // One copy of half the stream means a short period or a repeated file. That is the finding, and would also
  // be the cause of any other: a constant stream is biased and stuck.
  if (2 * repeats.longest.size() >= stream.count()) {
    findings.mutable_bias()->set_p_value(1);
    return 1;
  }
  std::vector<WordView> views = WordView::ListViews(stream);
  std::erase_if(views, [](const WordView& view) { return view.is_multibyte_big_endian(); });
  const std::vector<IndexRange> segments = repeats.ListUnrepeatedSegments(stream.count());
  const FieldCounts bit_counts = CountBitValues(stream, views.back(), segments);
  // Bonferroni's correction, which holds however the tests depend on each other.
  const double correction = kStreamTests.size() / alpha_fraction;
  const StreamTestInput input = {stream, segments, views, bit_counts, alpha / correction};
  *findings.mutable_bias() = FindBias(input);

  std::array<std::optional<StreamTestOutcome>, kStreamTests.size()> outcomes;
  at::parallel_for(0, kStreamTests.size(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) outcomes[index] = kStreamTests[index].run(input);
  });

  double min_p_value = 1;
  for (size_t index = 0; index < outcomes.size(); ++index) {
    const std::optional<StreamTestOutcome>& outcome = outcomes[index];
    if (!outcome) continue;
    v1::PredictionFindings::StreamTest& test = *findings.add_stream_tests();
    test.set_name(kStreamTests[index].name);
    test.set_detail(outcome->detail);
    test.set_p_value(std::min(1.0, outcome->p_value));
    test.set_corrected_p_value(std::min(1.0, outcome->p_value * correction));
    min_p_value = std::min(min_p_value, test.corrected_p_value());
    for (const auto& [defect, length] : outcome->required_lengths) {
      if (length <= stream.count()) continue;
      v1::PredictionFindings::LengthRequirement& requirement = *findings.add_length_requirements();
      requirement.set_defect(defect);
      requirement.set_length(length);
    }
  }
  return min_p_value;
}

}  // namespace discern
