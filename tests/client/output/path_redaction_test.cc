#include "client/output/path_redaction.h"

#include <string>
#include <vector>

#include "tests/support.h"

namespace discern {
namespace {

// Returns the redacted form of each of `paths`, when each is the upload of a separate experiment.
std::vector<std::string> RedactUploadPaths(const std::vector<std::string>& paths) {
  std::vector<v1::Experiment> experiments;
  for (const std::string& path : paths)
    experiments.emplace_back().mutable_spec()->add_uploads()->mutable_file()->set_path(path);
  RedactAbsolutePaths(experiments);
  std::vector<std::string> redacted_paths;
  redacted_paths.reserve(experiments.size());
  for (const v1::Experiment& experiment : experiments)
    redacted_paths.push_back(experiment.spec().uploads(0).file().path());
  return redacted_paths;
}

TEST(PathRedaction, KeepsOnlyTheFileName) {
  EXPECT_THAT(RedactUploadPaths({"/home/alice/out.bin"}), testing::ElementsAre("out.bin"));
}

TEST(PathRedaction, KeepsTheDirectoriesThatDistinguishFiles) {
  EXPECT_THAT(RedactUploadPaths({"/home/alice/old/out.bin", "/home/alice/new/out.bin"}),
              testing::ElementsAre("old/out.bin", "new/out.bin"));
}

TEST(PathRedaction, LeavesRelativePathsUnchanged) {
  EXPECT_THAT(RedactUploadPaths({"x/data/out.bin", "/home/alice/out.bin"}),
              testing::ElementsAre("x/data/out.bin", "alice/out.bin"));
}

TEST(PathRedaction, ReplacesThePathInOtherStrings) {
  v1::Experiment experiment;
  experiment.mutable_spec()->add_uploads()->mutable_file()->set_path("/home/alice/out.bin");
  experiment.add_trials()->set_error("/home/alice/out.bin is too short");
  RedactAbsolutePaths({&experiment, 1});
  EXPECT_EQ(experiment.trials(0).error(), "out.bin is too short");
}

}  // namespace
}  // namespace discern
