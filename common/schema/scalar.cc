#include "common/schema/scalar.h"

#include <cmath>
#include <limits>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"

namespace discern {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

absl::StatusOr<double> ParseDouble(std::string_view text, std::string_view path) {
  double value = 0;
  if (absl::SimpleAtod(absl::StrReplaceAll(text, {{"_", ""}}), &value) && std::isfinite(value)) return value;
  return FieldError(
      path, absl::StrCat(QuoteForMessage(text), " is not a number; write it like 0.001, 1e7 or 10_000_000"));
}

absl::StatusOr<bool> ParseBool(std::string_view text, std::string_view path) {
  if (bool value = false; absl::SimpleAtob(text, &value)) return value;
  return FieldError(path, absl::StrCat(QuoteForMessage(text), " is neither true nor false"));
}

absl::StatusOr<int> ParseEnum(const google::protobuf::EnumDescriptor& type, std::string_view text,
                              std::string_view path) {
  for (int i = 0; i < type.value_count(); ++i) {
    // Accept the full name too, such as LOSS_MSE, since JSON output has it.
    if (absl::EqualsIgnoreCase(type.value(i)->name(), text)) return type.value(i)->number();
  }
  ASSIGN_OR_RETURN(const size_t index, FindName(ListNames(&type), text, "value", path));
  // ListNames omits the first value, UNSPECIFIED.
  return type.value(static_cast<int>(index) + 1)->number();
}

}  // namespace

template <class T>
absl::StatusOr<T> ParseCount(std::string_view text, std::string_view path) {
  const std::string digits = absl::StrReplaceAll(text, {{"_", ""}});
  T count = 0;
  if (absl::StartsWithIgnoreCase(digits, "0x") ? absl::SimpleHexAtoi(digits, &count)
                                               : absl::SimpleAtoi(digits, &count)) {
    return count;
  }
  ASSIGN_OR_RETURN(const double value, ParseDouble(text, path));
  // Above 2^53, a double cannot represent every integer.
  const double max_value = std::min(0x1p53, static_cast<double>(std::numeric_limits<T>::max()));
  if (value > max_value) return FieldError(path, absl::StrCat(QuoteForMessage(text), " is too large"));
  if (value < 0 || value != std::floor(value)) {
    return FieldError(path, absl::StrCat(QuoteForMessage(text), " is not a whole number of 0 or more"));
  }
  return static_cast<T>(value);
}

template absl::StatusOr<uint64_t> ParseCount(std::string_view text, std::string_view path);

absl::Status SetScalar(Message& message, const FieldDescriptor& field, std::string_view text,
                       std::string_view path) {
  // Stores a valid `value` with `set`, or with `add` if the field is repeated.
  const auto store = [&]<class T>(const absl::StatusOr<T>& value,
                                  void (Reflection::*set)(Message*, const FieldDescriptor*, T) const,
                                  void (Reflection::*add)(Message*, const FieldDescriptor*, T) const) {
    if (value.ok()) (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field, *value);
    return value.status();
  };
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return store(absl::StatusOr<std::string>(text), &Reflection::SetString, &Reflection::AddString);
    case FieldDescriptor::CPPTYPE_UINT32:
      return store(ParseCount<uint32_t>(text, path), &Reflection::SetUInt32, &Reflection::AddUInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return store(ParseCount<uint64_t>(text, path), &Reflection::SetUInt64, &Reflection::AddUInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return store(ParseDouble(text, path), &Reflection::SetDouble, &Reflection::AddDouble);
    case FieldDescriptor::CPPTYPE_BOOL:
      return store(ParseBool(text, path), &Reflection::SetBool, &Reflection::AddBool);
    case FieldDescriptor::CPPTYPE_ENUM:
      return store(ParseEnum(*field.enum_type(), text, path), &Reflection::SetEnumValue,
                   &Reflection::AddEnumValue);
    default:
      LOG(FATAL) << "specs have no reader for the type of " << field.full_name();
  }
}

}  // namespace discern
