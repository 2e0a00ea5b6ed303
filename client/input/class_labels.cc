#include "client/input/class_labels.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/input/notation.h"
#include "common/base/text.h"

namespace discern {
namespace {

constexpr std::array kNegativeClassNames = {"random", "rand", "fake", "false", "no", "negative", "noise"};

}  // namespace

absl::StatusOr<int> ClassLabels::FindOrAdd(std::string_view text) {
  for (size_t i = 0; i < labels_.size(); ++i) {
    if (labels_[i].text == text) return static_cast<int>(i);
  }
  if (text.empty() || IsMissingValue(text))
    return absl::InvalidArgumentError(QuoteForMessage(text) + " in place of a class");
  return FindOrAdd(Label{std::string(text), absl::AsciiStrToLower(text), ParseNumber(text).value_or(NAN)});
}

absl::StatusOr<int> ClassLabels::FindOrAdd(double number) {
  for (size_t i = 0; i < labels_.size(); ++i) {
    if (labels_[i].number == number) return static_cast<int>(i);
  }
  return FindOrAdd(absl::StrCat(number));
}

absl::StatusOr<int> ClassLabels::FindOrAdd(Label label) {
  for (size_t i = 0; i < labels_.size(); ++i) {
    if (labels_[i].normalized_text == label.normalized_text || labels_[i].number == label.number)
      return static_cast<int>(i);
  }
  if (labels_.size() == 2)
    return absl::InvalidArgumentError(absl::StrCat(
        "a third class, ", QuoteForMessage(label.text), ", after ", QuoteForMessage(labels_[0].text), " and ",
        QuoteForMessage(labels_[1].text), "; keep the rows of two classes, or name the class with `column`"));
  labels_.push_back(std::move(label));
  return static_cast<int>(labels_.size()) - 1;
}

absl::StatusOr<int> ClassLabels::ChoosePositiveIndex(std::string& note) const {
  if (labels_.size() < 2)
    return absl::InvalidArgumentError("has rows of only one class; name the class with `column`");
  const auto get_sort_key = [](const Label& label) {
    return std::tuple(std::isnan(label.number) ? 0 : label.number,
                      !std::ranges::contains(kNegativeClassNames, label.normalized_text),
                      label.normalized_text);
  };
  const int positive = get_sort_key(labels_[0]) < get_sort_key(labels_[1]) ? 1 : 0;
  if (labels_[positive].number != 1 || labels_[1 - positive].number != 0)
    absl::StrAppend(&note, " Class 1 is ", QuoteForMessage(labels_[positive].text), ", and class 0 is ",
                    QuoteForMessage(labels_[1 - positive].text), ".");
  return positive;
}

}  // namespace discern
