#pragma once

namespace discern {

// Parses the arguments of `discern`, runs the command that they name, and prints any error on standard error.
// Returns the process's exit code.
int RunCommandLine(int argc, char** argv);

}  // namespace discern
