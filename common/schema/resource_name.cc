#include "common/schema/resource_name.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace discern {

std::string FormatExperimentName(int64_t id) { return absl::StrCat("experiments/", id); }

std::string FormatTrialName(const TrialKey& key) {
  return absl::StrCat(FormatExperimentName(key.experiment), "/trials/", key.number);
}

std::string FormatArtifactName(const ArtifactKey& key) {
  return absl::StrCat(FormatTrialName(key.trial), "/artifacts/", key.file_name);
}

absl::StatusOr<int64_t> ParseExperimentName(std::string_view name) {
  std::string_view digits = name;
  if (int64_t id = 0; absl::ConsumePrefix(&digits, "experiments/") && absl::SimpleAtoi(digits, &id))
    return id;
  return absl::InvalidArgumentError(
      absl::StrCat(QuoteForMessage(name), " is not an experiment's name, such as \"experiments/7\""));
}

absl::StatusOr<TrialKey> ParseTrialName(std::string_view name) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, absl::MaxSplits('/', 3));
  if (TrialKey key; parts.size() == 4 && absl::SimpleAtoi(parts[1], &key.experiment) &&
                    absl::SimpleAtoi(parts[3], &key.number) && key.number > 0 && FormatTrialName(key) == name)
    return key;
  return absl::InvalidArgumentError(
      absl::StrCat(QuoteForMessage(name), " is not a trial's name, such as \"experiments/7/trials/2\""));
}

absl::StatusOr<ArtifactKey> ParseArtifactName(std::string_view name) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, absl::MaxSplits("/artifacts/", 1));
  if (const absl::StatusOr<TrialKey> trial = ParseTrialName(parts[0]); trial.ok() && parts.size() == 2) {
    RETURN_IF_ERROR(CheckFileName(parts[1]));
    return ArtifactKey{*trial, std::string(parts[1])};
  }
  return absl::InvalidArgumentError(absl::StrCat(
      QuoteForMessage(name),
      " is not an artifact's name, such as \"experiments/7/trials/2/artifacts/weights.safetensors\""));
}

absl::Status CheckFileName(std::string_view file_name) {
  constexpr size_t kMaxLength = 100;
  const auto is_lower_or_digit = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c); };
  const auto is_allowed = [&](char c) { return is_lower_or_digit(c) || c == '.' || c == '-' || c == '_'; };
  if (!file_name.empty() && file_name.size() <= kMaxLength && is_lower_or_digit(file_name[0]) &&
      std::ranges::all_of(file_name, is_allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      QuoteForMessage(file_name), " is not allowed as an artifact's file name, which must have 1 to ",
      kMaxLength, " characters from [a-z0-9._-] and start with a letter or digit"));
}

}  // namespace discern
