#include "common/kinds/kind.h"

#include "absl/log/check.h"
#include "common/schema/names.h"

namespace discern {

const Kind* FindKind(const v1::Spec& spec) {
  const auto kind = std::ranges::find(ListKinds(), GetOneofFieldName(spec), &Kind::name);
  return kind != ListKinds().end() ? &*kind : nullptr;
}

const Kind& GetKind(const v1::Spec& spec) {
  const Kind* kind = FindKind(spec);
  CHECK(kind != nullptr) << "the spec has no kind";
  return *kind;
}

std::vector<FileReference> ListFiles(const v1::Spec& spec) {
  const Kind* kind = FindKind(spec);
  if (kind == nullptr || kind->list_files == nullptr) return {};
  return kind->list_files(spec);
}

std::string GetInputData(const v1::Spec& spec) {
  const Kind* kind = FindKind(spec);
  return kind != nullptr && kind->get_input_data != nullptr ? kind->get_input_data(spec) : "";
}

}  // namespace discern
