#include "client/output/path_redaction.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"

namespace discern {
namespace {

// Returns the fewest trailing components of `path` that no other element of `all_paths` ends with. `path`
// must be absolute and in `all_paths`.
std::string FindUniqueSuffix(const std::string& path, const std::set<std::string>& all_paths) {
  for (size_t slash = path.rfind('/'); slash > 0; slash = path.rfind('/', slash - 1)) {
    const std::string suffix = path.substr(slash);
    const auto has_suffix = [&](const std::string& other) { return ("/" + other).ends_with(suffix); };
    if (std::ranges::count_if(all_paths, has_suffix) == 1) return suffix.substr(1);
  }
  return path.substr(1);
}

void ReplaceInStrings(const std::map<std::string, std::string>& replacements,
                      google::protobuf::Message& message) {
  using google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool is_string = field->type() == FieldDescriptor::TYPE_STRING;
    if (!is_string && field->message_type() == nullptr) continue;
    if (field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        if (is_string) {
          reflection.SetRepeatedString(
              &message, field, i,
              absl::StrReplaceAll(reflection.GetRepeatedString(message, field, i), replacements));
        } else {
          ReplaceInStrings(replacements, *reflection.MutableRepeatedMessage(&message, field, i));
        }
      }
    } else if (is_string) {
      reflection.SetString(&message, field,
                           absl::StrReplaceAll(reflection.GetString(message, field), replacements));
    } else {
      ReplaceInStrings(replacements, *reflection.MutableMessage(&message, field));
    }
  }
}

}  // namespace

void RedactAbsolutePaths(std::span<v1::Experiment> experiments) {
  std::set<std::string> paths;
  for (const v1::Experiment& experiment : experiments) {
    for (const v1::Upload& upload : experiment.spec().uploads()) paths.insert(upload.file().path());
  }
  if (paths.empty()) return;
  // Other paths map to themselves, so that an absolute path that is their suffix is not replaced inside them.
  // A path such as "/64" names no directory, and could match unrelated text.
  std::map<std::string, std::string> replacements;
  for (const std::string& path : paths)
    replacements[path] = path.starts_with('/') && path.rfind('/') > 0 ? FindUniqueSuffix(path, paths) : path;
  for (v1::Experiment& experiment : experiments) ReplaceInStrings(replacements, experiment);
}

}  // namespace discern
