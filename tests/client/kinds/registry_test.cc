#include <string>
#include <vector>

#include "client/kinds/kind.h"
#include "common/kinds/kind.h"
#include "common/schema/names.h"
#include "tests/support.h"

namespace discern {
namespace {

TEST(ClientKindRegistry, HasOneRowForEachFieldOfSpecKind) {
  const google::protobuf::OneofDescriptor& oneof = *v1::Spec::descriptor()->FindOneofByName("kind");
  std::vector<std::string> field_names;
  field_names.reserve(oneof.field_count());
  for (int i = 0; i < oneof.field_count(); ++i) field_names.emplace_back(oneof.field(i)->name());
  EXPECT_THAT(ListNames(ListClientKinds()), testing::UnorderedElementsAreArray(field_names));
}

TEST(ClientKindRegistry, FindsTheRowOfEachSpec) {
  for (const Kind& kind : ListKinds()) {
    v1::Spec spec;
    v1::Spec::GetReflection()->MutableMessage(&spec, v1::Spec::descriptor()->FindFieldByName(kind.name));
    EXPECT_EQ(GetClientKind(spec).name, kind.name);
    EXPECT_EQ(GetClientKind(spec).test_metric == TestMetric::kMse, kind.task == Task::kRegression)
        << kind.name;
  }
}

TEST(ClientKindRegistry, SpecWithoutKindGetsTheDefaults) {
  const v1::Spec spec;
  const ClientKind& kind = GetClientKind(spec);
  EXPECT_EQ(kind.name, "");
  EXPECT_EQ(kind.test_metric, TestMetric::kAccuracy);
  EXPECT_FALSE(kind.detail_table.has_value());
}

}  // namespace
}  // namespace discern
