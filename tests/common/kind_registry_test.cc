#include <string>
#include <vector>

#include "common/kinds/kind.h"
#include "tests/support.h"

namespace discern {
namespace {

TEST(KindRegistry, HasOneRowForEachFieldOfSpecKind) {
  const google::protobuf::OneofDescriptor* oneof = v1::Spec::descriptor()->FindOneofByName("kind");
  ASSERT_NE(oneof, nullptr);
  std::vector<std::string> field_names;
  field_names.reserve(oneof->field_count());
  for (int i = 0; i < oneof->field_count(); ++i) field_names.emplace_back(oneof->field(i)->name());
  std::vector<std::string> row_names;
  for (const Kind& kind : ListKinds()) row_names.emplace_back(kind.name);
  EXPECT_THAT(row_names, testing::UnorderedElementsAreArray(field_names));
}

TEST(KindRegistry, EachRowHasTheRequiredMembers) {
  for (const Kind& kind : ListKinds()) {
    SCOPED_TRACE(std::string(kind.name));
    EXPECT_FALSE(kind.description.empty());
    EXPECT_TRUE(kind.resolve != nullptr);
    EXPECT_TRUE(kind.describe != nullptr);
    EXPECT_EQ(kind.get_shape == nullptr, kind.task == Task::kScoring);
    EXPECT_NE(v1::Model::descriptor()->FindFieldByName(kind.default_model), nullptr);
  }
}

}  // namespace
}  // namespace discern
