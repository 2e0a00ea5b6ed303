#include "common/kinds/regression/summary.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "common/kinds/kind.h"

namespace discern {

namespace {

std::string DescribeRegressionVerdict(const v1::Result& result, const std::string& subject) {
  if (result.verdict() == v1::VERDICT_DISTINGUISHED) {
    return absl::StrFormat("The network forecasts %s: %s.", subject, DescribeUnseenScore(result));
  }
  if (result.verdict() == v1::VERDICT_MEMORIZED) {
    return absl::StrFormat(
        "Values of %s repeat, which is itself a break: %.3g%% of test points occurred in training. Nothing "
        "was shown beyond memory: %s.",
        subject, 100 * result.overlap().seen_fraction(), DescribeUnseenScore(result));
  }
  return absl::StrFormat(
      "The network did not forecast %s: %s. The data still allows this network a gain in MSE of up to %.2g, "
      "and says nothing of other attacks.",
      subject, DescribeUnseenScore(result), std::max(0.0, result.fit().unseen_gain_high()));
}

}  // namespace

void SummarizeRegression(v1::Result& result) {
  std::string summary =
      DescribeRegressionVerdict(result, GetKind(result.spec()).describe(result.spec()).subject);
  if (const v1::Fit& fit = result.fit();
      result.verdict() == v1::VERDICT_NOT_DISTINGUISHED && fit.nearest_neighbour_mse() < fit.constant_mse()) {
    absl::StrAppendFormat(&summary, " The nearest neighbour did better than the mean, with an MSE of %.3g.",
                          fit.nearest_neighbour_mse());
  }
  if (result.fit().has_cycle()) {
    absl::StrAppend(&summary, " After ", FormatCount(result.fit().cycle().start(), "step"),
                    ", the training sequence ran into a cycle of ",
                    FormatCount(result.fit().cycle().length(), "value"), ".");
  }
  result.set_summary(summary + DescribeCollapse(result.test(), "The network", "score") +
                     DescribeCaveats(result));
}

}  // namespace discern
