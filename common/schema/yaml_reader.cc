#include "common/schema/yaml_reader.h"

#include <cmath>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"
#include "common/schema/scalar.h"
#include "common/schema/yaml_text.h"
#include "utf8_validity.h"
#include "yaml-cpp/depthguard.h"

namespace discern {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Value;

// These limits bound YAML aliases, with which a short text can expand to a huge or cyclic value.
constexpr size_t kMaxExpandedBytes = 4 * kMaxSpecBytes;
constexpr int kMaxValueDepth = 12;

std::string AppendToPath(std::string_view path, std::string_view name) {
  return absl::StrCat(path, path.empty() ? "" : ".", name);
}

absl::StatusOr<const FieldDescriptor*> FindField(const google::protobuf::Descriptor& type,
                                                 std::string_view name, std::string_view path) {
  std::vector<std::string> names(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) names[i] = type.field(i)->name();
  ASSIGN_OR_RETURN(const size_t index, FindName(names, name, "field", AppendToPath(path, name)));
  return type.field(static_cast<int>(index));
}

// Stores a grid value, which has no type until it is assigned to a field. `text` becomes a number or a bool
// only if it formats back to the same text, so hex values and large seeds keep their digits.
void SetUntypedScalar(const std::string& text, Value& value) {
  if (double number = 0;
      absl::SimpleAtod(text, &number) && std::isfinite(number) && absl::StrCat(number) == text) {
    value.set_number_value(number);
  } else if (text == "true" || text == "false") {
    value.set_bool_value(text == "true");
  } else {
    value.set_string_value(text);
  }
}

// Quotes the line at `mark`, and adds a hint if `yaml` has invisible characters that cause syntax errors.
std::string DescribeSyntaxError(std::string_view yaml, const YAML::Mark& mark) {
  const std::vector<std::string_view> lines = absl::StrSplit(yaml, '\n');
  if (mark.line < 0 || mark.line >= std::ssize(lines)) return "";
  const std::string_view line = absl::StripSuffix(lines[mark.line], "\r");
  return absl::StrCat(
      " at ", QuoteForMessage(line), yaml.contains("\n\t") ? "; indent with spaces, not tabs" : "",
      yaml.contains("\xc2\xa0") ? "; the text has no-break spaces, which YAML does not take as spaces" : "",
      line.contains('\r') ? "; end lines with LF or CRLF, not CR alone" : "");
}

// Copies YAML nodes into messages, and records the line of each field in `lines`. The `path` parameters are
// the dotted path of the node in the spec.
class SpecReader {
 public:
  explicit SpecReader(FieldLines& lines) : lines_(lines) {}

  // Returns a null node if `yaml` is empty.
  absl::StatusOr<YAML::Node> ParseDocument(std::string_view yaml, const std::string& path) {
    try {
      std::vector<YAML::Node> documents = LoadYamlDocuments(yaml);
      std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
      if (documents.size() <= 1) return documents.empty() ? YAML::Node() : documents[0];
      RecordLine(path, documents[1].Mark());
      return FieldError(path, "a second YAML document starts here; a spec is one document");
    } catch (const YAML::DeepRecursion& error) {
      RecordLine(path, error.mark);
      return FieldError(path, "nested too deeply");
    } catch (const YAML::Exception& error) {
      RecordLine(path, error.mark);
      return FieldError(path,
                        absl::StrCat("invalid YAML: ", EscapeControlCharacters(error.msg, /*max_bytes=*/200),
                                     DescribeSyntaxError(yaml, error.mark)));
    }
  }

  absl::Status ReadMessage(const YAML::Node& node, Message& message, const std::string& path) {
    if (auto* list = google::protobuf::DynamicCastMessage<google::protobuf::ListValue>(&message))
      return ReadUntypedList(node, *list, path);
    if (node.IsNull()) return absl::OkStatus();
    if (node.IsScalar() && !path.empty() && message.GetDescriptor()->real_oneof_decl_count() > 0) {
      // "model: mlp" is short for "model: {mlp: {}}".
      ASSIGN_OR_RETURN(const FieldDescriptor* field,
                       FindField(*message.GetDescriptor(), node.Scalar(), path));
      return ReadField(YAML::Node(), message, *field, AppendToPath(path, field->name()));
    }
    if (!node.IsMap()) return FieldError(path, "needs fields, written as `name: value`");

    std::set<const FieldDescriptor*> seen_fields;
    for (const auto& entry : node) {
      RecordLine(AppendToPath(path, entry.first.Scalar()), entry.first.Mark());
      ASSIGN_OR_RETURN(const FieldDescriptor* field,
                       FindField(*message.GetDescriptor(), entry.first.Scalar(), path));
      const std::string field_path = AppendToPath(path, field->name());
      RecordLine(field_path, entry.first.Mark());
      if (!seen_fields.insert(field).second) return FieldError(field_path, "is given twice");
      if (field->real_containing_oneof() != nullptr && !GetOneofFieldName(message).empty()) {
        return FieldError(field_path, absl::StrCat("cannot be combined with ", GetOneofFieldName(message),
                                                   "; remove one of them"));
      }
      RETURN_IF_ERROR(ReadField(entry.second, message, *field, field_path));
    }
    return absl::OkStatus();
  }

  absl::Status ReadField(const YAML::Node& node, Message& message, const FieldDescriptor& field,
                         const std::string& path) {
    // A null value leaves a field unset, but still selects the case of a oneof, as in "mlp:".
    if (node.IsNull() && field.real_containing_oneof() == nullptr) return absl::OkStatus();
    if (field.is_map()) return ReadMap(node, message, field, path);
    if (!field.is_repeated() || !node.IsSequence()) return ReadValue(node, message, field, path);
    for (const YAML::Node& item : node) RETURN_IF_ERROR(ReadValue(item, message, field, path));
    return absl::OkStatus();
  }

 private:
  void RecordLine(const std::string& path, const YAML::Mark& mark) { lines_[path] = mark.line + 1; }

  // Counts `node` toward kMaxExpandedBytes, and checks that its text is valid UTF-8.
  absl::Status CheckNode(const YAML::Node& node, const std::string& path) {
    expanded_bytes_ += 1 + node.Scalar().size();
    if (expanded_bytes_ > kMaxExpandedBytes) return FieldError(path, "aliases expand past the size limit");
    if (!utf8_range::IsStructurallyValid(node.Scalar())) return FieldError(path, "is not valid UTF-8");
    return absl::OkStatus();
  }

  // Reads the value of a singular `field`, or appends one element to a repeated `field`.
  absl::Status ReadValue(const YAML::Node& node, Message& message, const FieldDescriptor& field,
                         const std::string& path) {
    RETURN_IF_ERROR(CheckNode(node, path));
    if (field.message_type() == nullptr) {
      if (!node.IsScalar()) return FieldError(path, "needs a single value");
      return SetScalar(message, field, node.Scalar(), path);
    }
    const auto& reflection = *message.GetReflection();
    return ReadMessage(node,
                       field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                           : *reflection.MutableMessage(&message, &field),
                       path);
  }

  absl::Status ReadMap(const YAML::Node& node, Message& message, const FieldDescriptor& field,
                       const std::string& path) {
    if (!node.IsMap()) return FieldError(path, "needs entries, written as `key: value`");
    std::set<std::string> seen_keys;
    for (const auto& entry : node) {
      const std::string entry_path = AppendToPath(path, entry.first.Scalar());
      RecordLine(entry_path, entry.first.Mark());
      if (!seen_keys.insert(entry.first.Scalar()).second) return FieldError(entry_path, "is given twice");
      Message& pair = *message.GetReflection()->AddMessage(&message, &field);
      RETURN_IF_ERROR(ReadValue(entry.first, pair, *field.message_type()->map_key(), entry_path));
      RETURN_IF_ERROR(ReadValue(entry.second, pair, *field.message_type()->map_value(), entry_path));
    }
    return absl::OkStatus();
  }

  // Reads the values of a grid. A scalar is short for a list of one value.
  absl::Status ReadUntypedList(const YAML::Node& node, google::protobuf::ListValue& list,
                               const std::string& path) {
    if (node.IsScalar()) return ReadUntypedValue(node, *list.add_values(), path, /*depth=*/0);
    if (!node.IsSequence()) return FieldError(path, "needs a list of values, such as [1, 2]");
    for (const YAML::Node& item : node)
      RETURN_IF_ERROR(ReadUntypedValue(item, *list.add_values(), path, /*depth=*/0));
    return absl::OkStatus();
  }

  absl::Status ReadUntypedValue(const YAML::Node& node, Value& value, const std::string& path, int depth) {
    RETURN_IF_ERROR(CheckNode(node, path));
    if (depth > kMaxValueDepth) return FieldError(path, "nested too deeply");
    if (node.IsScalar()) {
      SetUntypedScalar(node.Scalar(), value);
    } else if (node.IsSequence()) {
      auto& list = *value.mutable_list_value();
      for (const YAML::Node& item : node)
        RETURN_IF_ERROR(ReadUntypedValue(item, *list.add_values(), path, depth + 1));
    } else if (node.IsMap()) {
      auto& fields = *value.mutable_struct_value()->mutable_fields();
      for (const auto& entry : node) {
        RETURN_IF_ERROR(CheckNode(entry.first, path));
        const std::string& key = entry.first.Scalar();
        if (fields.contains(key)) return FieldError(AppendToPath(path, key), "is given twice");
        RETURN_IF_ERROR(ReadUntypedValue(entry.second, fields[key], path, depth + 1));
      }
    } else {
      value.set_null_value(google::protobuf::NULL_VALUE);
    }
    return absl::OkStatus();
  }

  FieldLines& lines_;
  size_t expanded_bytes_ = 0;
};

}  // namespace

absl::Status ReadSpec(std::string_view yaml, v1::Spec& spec, FieldLines& lines) {
  SpecReader reader(lines);
  ASSIGN_OR_RETURN(const YAML::Node root, reader.ParseDocument(yaml, ""));
  return reader.ReadMessage(root, spec, "");
}

absl::StatusOr<FieldChain> FindFields(std::string_view path) {
  FieldChain fields;
  for (const std::string_view name : absl::StrSplit(path, '.')) {
    if (!fields.empty() && (fields.back()->message_type() == nullptr || fields.back()->is_repeated()))
      return FieldError(FormatFieldPath(fields),
                        "has no subfields that a path can name; set its entire value");
    ASSIGN_OR_RETURN(const FieldDescriptor* field,
                     FindField(fields.empty() ? *v1::Spec::descriptor() : *fields.back()->message_type(),
                               name, FormatFieldPath(fields)));
    fields.push_back(field);
  }
  return fields;
}

std::string FormatFieldPath(const FieldChain& fields) {
  std::string path;
  for (const FieldDescriptor* field : fields) path = AppendToPath(path, field->name());
  return path;
}

bool ChangesOneofCase(const FieldChain& fields, const v1::Spec& spec) {
  const Message* message = &spec;
  for (const FieldDescriptor* field : std::span(fields).first(fields.size() - 1)) {
    if (field->real_containing_oneof() != nullptr && !GetOneofFieldName(*message).empty() &&
        GetOneofFieldName(*message) != field->name())
      return true;
    message = &message->GetReflection()->GetMessage(*message, field);
  }
  return false;
}

absl::StatusOr<std::string> SetField(v1::Spec& spec, std::string_view path, std::string_view yaml) {
  ASSIGN_OR_RETURN(const FieldChain fields, FindFields(path));
  std::string canonical_path = FormatFieldPath(fields);
  const FieldDescriptor* field = fields.back();
  Message* message = &spec;
  for (const FieldDescriptor* section : std::span(fields).first(fields.size() - 1))
    message = message->GetReflection()->MutableMessage(message, section);

  FieldLines unused_lines;
  SpecReader reader(unused_lines);
  ASSIGN_OR_RETURN(const YAML::Node value, reader.ParseDocument(yaml, canonical_path));
  message->GetReflection()->ClearField(message, field);
  if (!value.IsNull()) RETURN_IF_ERROR(reader.ReadField(value, *message, *field, canonical_path));
  return canonical_path;
}

}  // namespace discern
