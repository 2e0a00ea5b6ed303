#include "absl/log/initialize.h"
#include "client/command_line.h"
#include "common/ciphers/plugin/inspect.h"

int main(int argc, char** argv) {
  discern::MaybeRunPluginInspector(argc, argv);
  absl::InitializeLog();
  return discern::RunCommandLine(argc, argv);
}
