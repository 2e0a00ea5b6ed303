// Name lookup that ignores letter case and punctuation, and the names of enum values and oneof cases.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "common/base/status.h"
#include "google/protobuf/message.h"

namespace discern {

// Returns the form in which names are compared: lower case, without punctuation or spaces.
std::string NormalizeName(std::string_view name);

// Returns the index of `query` in `names`. Otherwise returns a FieldError about `path`, "unknown <noun> ...",
// which suggests a name if one is similar to `query`, and lists `names` unless there are too many.
absl::StatusOr<size_t> FindName(std::span<const std::string> names, std::string_view query,
                                std::string_view noun, std::string_view path);

// Returns the `name` of each row of `table`.
template <class Row>
std::vector<std::string> ListNames(std::span<const Row> table) {
  std::vector<std::string> names;
  for (const Row& row : table) names.emplace_back(row.name);
  return names;
}

// Returns the short names of an enum's values, except the first, which is UNSPECIFIED.
std::vector<std::string> ListNames(const google::protobuf::EnumDescriptor* type);

// Returns the row of `table` whose `name` matches `query`. Fails as FindName does.
template <class Row>
absl::StatusOr<const Row*> FindByName(std::span<const Row> table, std::string_view query,
                                      std::string_view noun, std::string_view path) {
  if (const auto exact = std::ranges::find(table, query, &Row::name); exact != table.end()) return &*exact;
  ASSIGN_OR_RETURN(const size_t index, FindName(ListNames(table), query, noun, path));
  return &table[index];
}

// Returns the name of the field that is set in the message's first oneof, or "".
std::string_view GetOneofFieldName(const google::protobuf::Message& message);

// Calls `visit` with every string and bytes value in `message` and in its nested messages.
void ForEachString(const google::protobuf::Message& message,
                   absl::FunctionRef<void(const std::string&)> visit);

// Returns an enum value as it is written in a spec: "cross_entropy" for LOSS_CROSS_ENTROPY.
std::string GetShortName(const google::protobuf::EnumValueDescriptor& value);

template <class Enum>
std::string GetShortName(Enum value) {
  const auto* descriptor = google::protobuf::GetEnumDescriptor<Enum>()->FindValueByNumber(value);
  return descriptor != nullptr ? GetShortName(*descriptor) : "unknown";
}

// Returns the short name in upper case: "RUNNING" for STATE_RUNNING.
template <class Enum>
std::string GetUpperCaseName(Enum value) {
  return absl::AsciiStrToUpper(GetShortName(value));
}

}  // namespace discern
