// The papers that `discern reproduce` runs. Each is a YAML file in this directory, with the keys `name`,
// `title`, `scaled_down`, `remarks` and `parts`. A part has these keys:
//
//   name, about        Its name for --part, and a description.
//   spec               The base spec, which several parts may share through a YAML anchor.
//   set                Overrides by field path, as for --set.
//   full               Further overrides, which only --full applies.
//   starts_from        "PART/TRIAL", the earlier part whose weights it starts from.
//   published, published_samples, expected
//                      See PaperPart.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "client/output/table.h"
#include "client/service/spec_file.h"

namespace discern {

// One experiment of a paper.
struct PaperPart {
  std::string name;
  // One sentence.
  std::string description;
  LoadedSpec loaded;
  // The earlier part whose weights this one starts from, and that part's trial number. Both may be "".
  std::string ancestor_name;
  std::string ancestor_trial;
  // For each metric ("accuracy", "unseen accuracy" or "mse"), the paper's value at each grid point. The
  // values are strings, because their digits give the paper's rounding.
  std::map<std::string, std::vector<std::string>> published;
  // The test sample count of a published accuracy, or 0 if it is unknown.
  double published_samples = 0;
  // The verdict that a control experiment must get, or "".
  std::string expected_verdict;
};

struct Paper {
  std::string name;
  std::string title;
  // How the default budget differs from the paper's.
  std::string scaled_down;
  // Caveats on the comparison, which apply at any budget.
  std::string remarks;
  // A part comes after its ancestor.
  std::vector<PaperPart> parts;
};

// The content of each YAML file. The build generates this function.
std::span<const char* const> ListPaperFiles();

std::vector<std::string> ListPaperNames();

// Loads all parts, or if `part_name` is not empty, that part and its ancestors. `overrides` apply to each
// part, after the paper's own. Returns INVALID_ARGUMENT for an unknown name or an invalid override.
absl::StatusOr<Paper> LoadPaper(std::string_view name, std::string_view part_name, bool use_full_budget,
                                std::span<const std::string> overrides);

// Returns a text such as "7 experiments of up to 64 trials in all, with about 1.2e+09 training samples".
std::string DescribeBudget(std::span<const PaperPart> parts);

// Appends a record for each published metric at each grid point of `part`, with the value that `experiment`
// measured and whether the two agree. A control is compared with its expected verdict.
void AppendComparisonRecords(const PaperPart& part, const v1::Experiment& experiment, Records& records);

}  // namespace discern
