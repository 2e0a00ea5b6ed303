#include "client/input/numpy_file.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/npy.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "yaml-cpp/yaml.h"

namespace discern {
namespace {

// The limit that NumPy's own reader applies.
constexpr size_t kMaxNpyHeaderBytes = 10'000;

// Returns the index in `members` of the array `name`. An exact match goes before one in another letter case.
absl::StatusOr<size_t> FindArray(std::span<const std::string> members, std::string_view name) {
  const std::string member = absl::StrCat(name, ".npy");
  auto found = std::ranges::find(members, member);
  if (found == members.end())
    found = std::ranges::find_if(
        members, [&](const std::string& other) { return absl::EqualsIgnoreCase(other, member); });
  if (found != members.end()) return found - members.begin();
  std::vector<std::string> names;
  for (const std::string& other : members | std::views::take(10))
    names.push_back(QuoteForMessage(absl::StripSuffix(other, ".npy")));
  return absl::InvalidArgumentError(
      absl::StrCat("has no array named ", QuoteForMessage(name), "; it has ", absl::StrJoin(names, ", ")));
}

absl::StatusOr<TypedArray> ExtractArray(const Content& content, std::string_view member,
                                        ExpansionLimit limit) {
  ASSIGN_OR_RETURN(const Content npy, ExtractMember(content, member, limit));
  return ParseNpy(npy);
}

}  // namespace

absl::StatusOr<TypedArray> ParseNpy(const Content& content) {
  absl::Status truncated = absl::InvalidArgumentError(
      content.is_partial ? "is a NumPy file, which cannot be read in part; raise --max-bytes"
                         : "is truncated");
  absl::Status corrupt = absl::InvalidArgumentError("has a corrupt NumPy header");
  std::string_view bytes = content.bytes;
  if (!absl::ConsumePrefix(&bytes, kNpyMagic))
    return absl::InvalidArgumentError("holds no NumPy array; save it with numpy.save or numpy.savez");
  // The major and minor version, and then the header's length: 2 bytes in version 1, and 4 in later ones.
  if (bytes.size() < 6) return truncated;
  const size_t length_size = bytes[0] == 1 ? 2 : 4;
  uint32_t length = 0;
  bytes.copy(reinterpret_cast<char*>(&length), length_size, 2);
  bytes.remove_prefix(2 + length_size);
  if (length > kMaxNpyHeaderBytes) return corrupt;
  if (length > bytes.size()) return truncated;

  TypedArray array = {{content.file, bytes.substr(length)}, nullptr, false, {}};
  std::string code;
  try {
    // The header is a Python dict literal, which is valid YAML once its tuples are turned into lists.
    const YAML::Node header =
        YAML::Load(absl::StrReplaceAll(bytes.substr(0, length), {{"(", "["}, {")", "]"}}));
    code = header["descr"].IsSequence() ? "|record" : header["descr"].as<std::string>();
    array.is_column_major = header["fortran_order"].as<bool>();
    array.shape = header["shape"].as<std::vector<uint64_t>>();
  } catch (const YAML::Exception&) {
    return corrupt;
  }
  array.big_endian = code.starts_with('>');
  code.erase(0, 1);
  const std::span<const ElementType> types = GetElementTypes();
  const auto type = std::ranges::find(types, code == "b1" ? "u1" : code, &ElementType::code);
  if (type == types.end())
    return absl::InvalidArgumentError(
        absl::StrCat("holds ", code == "O" ? "Python objects" : "values of type " + QuoteForMessage(code),
                     "; save integers, bools or floats"));
  array.type = &*type;

  uint64_t size = type->size;
  for (const uint64_t dimension : array.shape) {
    if (__builtin_mul_overflow(size, dimension, &size)) return corrupt;
  }
  if (size > array.content.bytes.size()) return truncated;
  array.is_column_major &=
      size > 0 && std::ranges::count_if(array.shape, [](uint64_t dimension) { return dimension > 1; }) > 1;
  if (array.is_column_major && array.shape.size() > 2)
    return absl::InvalidArgumentError("has more than two dimensions in Fortran order; reshape it to two");
  return array;
}

absl::StatusOr<TypedArray> ReadNpzArray(const Content& content, std::string_view name, ExpansionLimit limit) {
  ASSIGN_OR_RETURN(const std::vector<std::string> members, ListMembers(content));
  if (name.empty() && members.size() == 1) return ExtractArray(content, members[0], limit);
  ASSIGN_OR_RETURN(const size_t index, FindArray(members, name.empty() ? "x" : name));
  return ExtractArray(content, members[index], limit);
}

absl::StatusOr<Values> ReadLabelledNpz(const Content& content, std::string_view class_name,
                                       ExpansionLimit limit) {
  ASSIGN_OR_RETURN(const std::vector<std::string> members, ListMembers(content));
  absl::StatusOr<size_t> class_index = FindArray(members, class_name.empty() ? "y" : class_name);
  absl::StatusOr<size_t> sample_index = FindArray(members, "x");
  const bool is_chosen_by_size = members.size() == 2 && class_name.empty() && !class_index.ok();
  if (is_chosen_by_size) class_index = sample_index.value_or(0) ^ 1;
  RETURN_IF_ERROR(class_index.status());
  if (members.size() == 2) sample_index = *class_index ^ 1;
  RETURN_IF_ERROR(sample_index.status());
  ASSIGN_OR_RETURN(TypedArray samples, ExtractArray(content, members[*sample_index], limit));
  ASSIGN_OR_RETURN(TypedArray classes, ExtractArray(content, members[*class_index], limit));
  if (is_chosen_by_size && classes.GetElementCount() > samples.GetElementCount()) std::swap(samples, classes);
  return MakeLabelledValues(samples, classes);
}

}  // namespace discern
