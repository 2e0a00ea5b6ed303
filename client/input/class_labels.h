#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace discern {

// The two classes of a labelled set, in the order of their first rows.
class ClassLabels {
 public:
  // Returns the index of the class `text`, which is 0 or 1. A number is the same class in any spelling, and a
  // name in any letter case. An error's message completes "line 5 has ...".
  absl::StatusOr<int> FindOrAdd(std::string_view text);
  absl::StatusOr<int> FindOrAdd(double number);

  // The index of the class that counts as 1: the larger number, or the name that does not mean "random".
  // Appends a sentence to `note` unless the classes are 0 and 1.
  absl::StatusOr<int> ChoosePositiveIndex(std::string& note) const;

 private:
  struct Label {
    std::string text;
    std::string normalized_text;
    // NaN for a name.
    double number;
  };

  absl::StatusOr<int> FindOrAdd(Label label);

  std::vector<Label> labels_;
};

}  // namespace discern
