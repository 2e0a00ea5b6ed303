// Runs trials with default settings on labelled sets whose labels are independent of their rows, and prints
// each one's p-values for DISTINGUISHED and MEMORIZED on a line. Each seed has a data set of its own.

#include <ATen/Parallel.h>

#include <iostream>

#include "absl/strings/numbers.h"
#include "tests/worker/kinds/classification/labelled_trial.h"

int main(int argc, char** argv) {
  double positive_fraction = 0;
  uint64_t first_seed = 0;
  uint64_t trial_count = 0;
  if (argc != 4 || !absl::SimpleAtod(argv[1], &positive_fraction) ||
      !absl::SimpleAtoi(argv[2], &first_seed) || !absl::SimpleAtoi(argv[3], &trial_count)) {
    std::cerr << "usage: labelled_nulls POSITIVE_FRACTION FIRST_SEED TRIAL_COUNT\n";
    return 2;
  }
  at::set_num_threads(1);
  for (uint64_t seed = first_seed; seed < first_seed + trial_count; ++seed) {
    std::mt19937_64 random(seed);
    const discern::LabelledTrial trial(discern::GenerateLabelledRows(500, 32, positive_fraction, random),
                                       absl::StrCat("seed: ", seed));
    const discern::v1::Evidence& evidence = trial.result.evidence();
    std::cout << evidence.distinguished_p_value() << " " << evidence.memorized_p_value() << "\n";
  }
}
