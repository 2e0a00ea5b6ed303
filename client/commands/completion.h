// Shell completion. The shell's script only passes the command line to `discern completion --line`, so it
// needs no update when commands or flags change.
#pragma once

#include <string>
#include <vector>

namespace discern {

inline const std::vector<std::string> kShellNames = {"bash", "zsh", "fish"};

struct FlagSyntax {
  // With its dashes, as in "--format".
  std::string name;
  // The placeholder that --help shows, such as "CIPHER". Empty if the flag takes no value.
  std::string value_name = {};
};

// What completion needs to know about the program or one of its commands.
struct CommandSyntax {
  std::string name;
  std::vector<FlagSyntax> flags = {};
  // The placeholder of the first positional argument, or "".
  std::string positional_name = {};
  std::vector<CommandSyntax> subcommands = {};
};

// `shell` must be one of kShellNames.
std::string GetCompletionScript(const std::string& shell);

// Returns the sorted completions of the last word of `line`, a command line up to the cursor. If there are
// none, the shell completes file names.
std::vector<std::string> ListCompletions(const CommandSyntax& program, const std::string& line);

}  // namespace discern
