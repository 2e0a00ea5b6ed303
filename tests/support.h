// Matchers and helpers for all C++ tests.
#pragma once

#include <filesystem>
#include <string>

#include "absl/log/check.h"
#include "absl/status/status_matchers.h"
#include "absl/status/statusor.h"
#include "common/base/crypto.h"
#include "common/planning/resolve.h"
#include "common/schema/yaml_reader.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"

#define EXPECT_OK(status) EXPECT_THAT(status, absl_testing::IsOk())
#define ASSERT_OK(status) ASSERT_THAT(status, absl_testing::IsOk())

namespace discern {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Matches a Status or a StatusOr. Abseil's matcher of this name needs a library that conda-forge does not
// build.
inline auto StatusIs(absl::StatusCode code, const testing::Matcher<std::string>& message = testing::_) {
  return testing::Truly([=]<class T>(const T& actual) {
    absl::Status status;
    if constexpr (std::is_same_v<T, absl::Status>) {
      status = actual;
    } else {
      status = actual.status();
    }
    return status.code() == code && message.Matches(std::string(status.message()));
  });
}

inline v1::Spec ParseSpecOrDie(const std::string& yaml) {
  v1::Spec spec;
  FieldLines lines;
  CHECK_OK(ReadSpec(yaml, spec, lines));
  return spec;
}

inline v1::Spec ResolveSpecOrDie(const std::string& yaml) {
  return ResolveSpec(ParseSpecOrDie(yaml)).value();
}

// Runs `check` once for each Highway target that is compiled in and that this CPU supports.
template <class Check>
void ForEachVectorTarget(const Check& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

// Creates an empty directory, and deletes it with its contents on destruction.
class TemporaryDirectory {
 public:
  TemporaryDirectory() { std::filesystem::create_directory(path_); }
  ~TemporaryDirectory() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("discern-test-" + GenerateRandomHex(8));
};

}  // namespace discern
