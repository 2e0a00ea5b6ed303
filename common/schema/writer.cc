#include "common/schema/writer.h"

#include <algorithm>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/base/unicode.h"
#include "common/schema/names.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/text_format.h"
#include "yaml-cpp/yaml.h"

namespace discern {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

YAML::Node MakeMessageNode(const Message& message);

// Converts element `index` of a repeated `field`, or with an `index` of -1 the value of a singular `field`.
YAML::Node MakeValueNode(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (field->message_type() != nullptr) {
    return MakeMessageNode(index < 0 ? reflection.GetMessage(message, field)
                                     : reflection.GetRepeatedMessage(message, field, index));
  }
  if (field->enum_type() != nullptr) {
    return YAML::Node(GetShortName(index < 0 ? *reflection.GetEnum(message, field)
                                             : *reflection.GetRepeatedEnum(message, field, index)));
  }
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    return YAML::Node(index < 0 ? reflection.GetString(message, field)
                                : reflection.GetRepeatedString(message, field, index));
  }
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(message, field, index, &text);
  return YAML::Node(text);
}

YAML::Node MakeFieldNode(const Message& message, const FieldDescriptor* field) {
  if (!field->is_repeated()) return MakeValueNode(message, field, -1);
  YAML::Node node;
  for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
    const YAML::Node item = MakeValueNode(message, field, i);
    if (field->is_map()) {
      node[item["key"].Scalar()] = item["value"];
    } else {
      node.push_back(item);
      node.SetStyle(YAML::EmitterStyle::Flow);
    }
  }
  return node;
}

std::vector<const FieldDescriptor*> ListSetFields(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  // List scalars and oneof cases, such as the experiment kind, before the sections that depend on them.
  std::ranges::stable_partition(fields, [](const FieldDescriptor* field) {
    return field->real_containing_oneof() != nullptr || field->message_type() == nullptr;
  });
  return fields;
}

YAML::Node MakeMessageNode(const Message& message) {
  if (message.GetDescriptor() == google::protobuf::ListValue::descriptor())
    return YAML::Load(ToJson(message));
  const std::vector<const FieldDescriptor*> fields = ListSetFields(message);
  YAML::Node node(YAML::NodeType::Map);
  if (fields.empty()) node.SetStyle(YAML::EmitterStyle::Flow);
  for (const FieldDescriptor* field : fields)
    node[std::string(field->name())] = MakeFieldNode(message, field);
  return node;
}

}  // namespace

std::string ToJson(const Message& message) {
  google::protobuf::json::PrintOptions options;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  std::string json;
  CHECK_OK(google::protobuf::json::MessageToJsonString(message, &json, options));
  return EscapeJsonControls(json);
}

std::string ToYaml(const Message& spec) {
  const YAML::Node node = MakeMessageNode(spec);
  std::string yaml = YAML::Dump(node) + "\n";
  if (EscapeJsonControls(yaml) == yaml) return yaml;
  // yaml-cpp escapes bidirectional controls only if it escapes all non-ASCII characters.
  YAML::Emitter emitter;
  emitter.SetOutputCharset(YAML::EscapeNonAscii);
  emitter << node;
  return std::string(emitter.c_str()) + "\n";
}

std::vector<FieldValue> ListFieldValues(const Message& message, const std::string& path) {
  const std::string prefix = path.empty() ? "" : path + ".";
  std::vector<FieldValue> values;
  for (const FieldDescriptor* field : ListSetFields(message)) {
    if (const auto* oneof = field->real_containing_oneof()) {
      const bool has_only_oneof_fields = oneof->field_count() == message.GetDescriptor()->field_count();
      values.emplace_back(has_only_oneof_fields ? path : absl::StrCat(prefix, oneof->name()), field->name());
    }
    const std::string field_path = absl::StrCat(prefix, field->name());
    if (field->message_type() != nullptr && !field->is_repeated()) {
      std::ranges::move(ListFieldValues(message.GetReflection()->GetMessage(message, field), field_path),
                        std::back_inserter(values));
    } else {
      const YAML::Node node = MakeFieldNode(message, field);
      values.emplace_back(field_path, node.IsScalar() ? node.Scalar() : YAML::Dump(node));
    }
  }
  return values;
}

}  // namespace discern
