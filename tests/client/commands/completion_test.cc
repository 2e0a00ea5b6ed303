#include "client/commands/completion.h"

#include "tests/support.h"

namespace discern {
namespace {

std::vector<std::string> CompleteLine(const std::string& line) {
  const CommandSyntax program = {.name = "discern",
                                 .flags = {{.name = "--state", .value_name = "DIR"}, {.name = "--json"}},
                                 .subcommands = {
                                     {.name = "run",
                                      .flags = {{.name = "--set", .value_name = "PATH=VALUE"}},
                                      .positional_name = "SPEC"},
                                     {.name = "reproduce", .positional_name = "PAPER"},
                                     {.name = "help", .positional_name = "COMMAND"},
                                 }};
  return ListCompletions(program, line);
}

TEST(Completion, ListsCommandsAfterGlobalFlags) {
  EXPECT_THAT(CompleteLine("discern --json r"), testing::ElementsAre("reproduce", "run"));
  // The first "run" is the value of --state.
  EXPECT_THAT(CompleteLine("discern --state run h"), testing::ElementsAre("help"));
}

TEST(Completion, ListsFlagsOfCommandAndProgram) {
  EXPECT_THAT(CompleteLine("discern run --s"), testing::ElementsAre("--set", "--state"));
}

TEST(Completion, ListsValuesByPlaceholder) {
  EXPECT_THAT(CompleteLine("discern reproduce g"), testing::ElementsAre("gohr"));
  EXPECT_THAT(CompleteLine("discern help ru"), testing::ElementsAre("run"));
  EXPECT_THAT(CompleteLine("discern run --set trai"), testing::ElementsAre("training."));
  EXPECT_THAT(CompleteLine("discern run --set training.lea"),
              testing::ElementsAre("training.learning_rate="));
}

TEST(Completion, LeavesFileNamesToTheShell) { EXPECT_THAT(CompleteLine("discern run "), testing::IsEmpty()); }

}  // namespace
}  // namespace discern
