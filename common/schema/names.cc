#include "common/schema/names.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

// NormalizeName truncates its input to this length, which bounds the cost of an edit distance.
constexpr size_t kMaxNameLength = 64;
constexpr size_t kMaxNamesListed = 32;

// Returns the number of insertions, deletions, substitutions and transpositions of adjacent characters that
// turn `a` into `b` (the optimal string alignment distance).
size_t ComputeEditDistance(std::string_view a, std::string_view b) {
  // distances[i][j] is the distance between the first i characters of `a` and the first j of `b`.
  std::vector distances(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) distances[i][0] = i;
  for (size_t j = 0; j <= b.size(); ++j) distances[0][j] = j;
  for (size_t i = 1; i <= a.size(); ++i) {
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t substitution_cost = a[i - 1] == b[j - 1] ? 0 : 1;
      distances[i][j] = std::min(
          {distances[i - 1][j] + 1, distances[i][j - 1] + 1, distances[i - 1][j - 1] + substitution_cost});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        distances[i][j] = std::min(distances[i][j], distances[i - 2][j - 2] + 1);
    }
  }
  return distances.back().back();
}

// Returns the name to suggest for the normalized `query`, or null if none is similar. A name is similar if it
// starts with `query`, or is within one edit for every three characters. The first case takes precedence, so
// that "speck64" suggests speck64/96 and not speck32/64. Ties go to the smaller distance, then the first
// name.
const std::string* FindSimilarName(std::span<const std::string> names, std::string_view query) {
  constexpr size_t kMinPrefixLength = 3;
  constexpr size_t kCharactersPerEdit = 3;
  const std::string* best_name = nullptr;
  std::pair<bool, size_t> best_rank;
  for (const std::string& name : names) {
    const std::string normalized_name = NormalizeName(name);
    const bool is_completion = query.size() >= kMinPrefixLength && normalized_name.starts_with(query);
    const size_t distance = ComputeEditDistance(normalized_name, query);
    const size_t max_distance = std::max(normalized_name.size(), query.size()) / kCharactersPerEdit;
    if (!is_completion && distance > max_distance) continue;
    if (const std::pair rank(!is_completion, distance); best_name == nullptr || rank < best_rank) {
      best_name = &name;
      best_rank = rank;
    }
  }
  return best_name;
}

}  // namespace

std::string NormalizeName(std::string_view name) {
  // "+" and "*" are significant: xorshift128+ and xorshift128 are different generators.
  std::string normalized = absl::StrReplaceAll(absl::AsciiStrToLower(name.substr(0, kMaxNameLength)),
                                               {{"+", "plus"}, {"*", "star"}});
  std::erase_if(normalized, [](char c) { return absl::ascii_ispunct(c) || c == ' '; });
  return normalized;
}

absl::StatusOr<size_t> FindName(std::span<const std::string> names, std::string_view query,
                                std::string_view noun, std::string_view path) {
  const std::string normalized_query = NormalizeName(query);
  if (const auto match = std::ranges::find(names, normalized_query, NormalizeName); match != names.end())
    return match - names.begin();

  std::string problem = absl::StrCat("unknown ", noun, " ", QuoteForMessage(query));
  if (const std::string* suggestion = FindSimilarName(names, normalized_query))
    absl::StrAppend(&problem, "; did you mean \"", *suggestion, "\"?");
  if (names.empty()) {
    absl::StrAppend(&problem, " (no ", noun, " is valid here)");
  } else if (names.size() <= kMaxNamesListed) {
    absl::StrAppend(&problem, " (valid: ", absl::StrJoin(names, ", "), ")");
  }
  return FieldError(path, problem);
}

std::vector<std::string> ListNames(const google::protobuf::EnumDescriptor* type) {
  std::vector<std::string> names;
  for (int i = 1; i < type->value_count(); ++i) names.push_back(GetShortName(*type->value(i)));
  return names;
}

std::string_view GetOneofFieldName(const google::protobuf::Message& message) {
  const auto* field =
      message.GetReflection()->GetOneofFieldDescriptor(message, message.GetDescriptor()->real_oneof_decl(0));
  return field != nullptr ? field->name() : "";
}

void ForEachString(const google::protobuf::Message& message,
                   absl::FunctionRef<void(const std::string&)> visit) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    const bool is_repeated = field->is_repeated();
    for (int i = 0; i < (is_repeated ? reflection.FieldSize(message, field) : 1); ++i) {
      if (field->message_type() != nullptr)
        ForEachString(is_repeated ? reflection.GetRepeatedMessage(message, field, i)
                                  : reflection.GetMessage(message, field),
                      visit);
      if (field->cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_STRING)
        visit(is_repeated ? reflection.GetRepeatedString(message, field, i)
                          : reflection.GetString(message, field));
    }
  }
}

std::string GetShortName(const google::protobuf::EnumValueDescriptor& value) {
  // Every enum's first value is its common prefix followed by UNSPECIFIED.
  const size_t prefix_length = value.type()->value(0)->name().size() - std::string_view("UNSPECIFIED").size();
  return absl::AsciiStrToLower(value.name().substr(prefix_length));
}

}  // namespace discern
