#include "client/commands/completion.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_split.h"
#include "client/output/table.h"
#include "client/papers/paper.h"
#include "common/ciphers/cipher.h"
#include "common/kinds/kind.h"
#include "common/schema/names.h"
#include "common/schema/yaml_reader.h"

namespace discern {
namespace {

using Candidates = std::vector<std::string>;

// Returns the paths of the fields in the spec section that `prefix` names up to its last dot. The path of a
// subsection ends with ".", and that of any other field with "=".
Candidates ListFieldPaths(const std::string& prefix) {
  const std::string section = prefix.substr(0, prefix.rfind('.') + 1);
  const google::protobuf::Descriptor* type = v1::Spec::descriptor();
  if (!section.empty()) {
    const absl::StatusOr<FieldChain> fields = FindFields(section.substr(0, section.size() - 1));
    type = fields.ok() ? fields->back()->message_type() : nullptr;
  }
  Candidates paths;
  for (int i = 0; type != nullptr && i < type->field_count(); ++i) {
    const auto& field = *type->field(i);
    paths.push_back(absl::StrCat(section, field.name(),
                                 field.message_type() != nullptr && !field.is_repeated() ? "." : "="));
  }
  return paths;
}

// Returns the possible values of an argument whose placeholder is `value_name`.
Candidates ListValueCandidates(const CommandSyntax& program, const std::string& value_name,
                               const std::string& prefix) {
  // The placeholder of a flag with a validator has a suffix, as in "FORMAT:{table,csv}".
  if (value_name.starts_with("FORMAT")) return kTableFormatNames;
  if (value_name == "FILE_FORMAT") return ListNames(v1::DataFile::Format_descriptor());
  if (value_name == "COMMAND") return ListNames(std::span(program.subcommands));
  if (value_name == "SHELL") return kShellNames;
  if (value_name == "PAPER") return ListPaperNames();
  if (value_name == "PATH=VALUE") return ListFieldPaths(prefix);
  if (value_name == "KIND") return ListNames(ListKinds());
  if (value_name == "CIPHER") return ListNames(ListCiphers());
  if (value_name == "STATE") return ListNames(v1::State_descriptor());
  if (value_name == "VERDICT") return ListNames(v1::Verdict_descriptor());
  return {};
}

// Returns null if no element of `items` has the name `word`.
template <class Item>
const Item* FindSyntax(const std::vector<Item>& items, const std::string& word) {
  const auto item = std::ranges::find(items, word, &Item::name);
  return item != items.end() ? &*item : nullptr;
}

struct CursorContext {
  // The program itself, if no command has been named.
  const CommandSyntax* command;
  // The flag whose value is at the cursor, or null.
  const FlagSyntax* pending_flag = nullptr;
};

// `words` are the complete words before the cursor, from the program's name.
CursorContext ParseCompleteWords(const CommandSyntax& program, std::span<const std::string> words) {
  CursorContext context = {&program};
  for (size_t i = 1; i < words.size(); ++i) {
    if (std::exchange(context.pending_flag, nullptr) != nullptr) continue;
    if (words[i].starts_with("--")) {
      const FlagSyntax* flag = FindSyntax(context.command->flags, words[i]);
      if (flag == nullptr) flag = FindSyntax(program.flags, words[i]);
      if (flag != nullptr && !flag->value_name.empty()) context.pending_flag = flag;
    } else if (const CommandSyntax* subcommand = FindSyntax(context.command->subcommands, words[i])) {
      context.command = subcommand;
    }
  }
  return context;
}

// The result may have duplicates, and words that do not start with `prefix`.
Candidates ListCandidates(const CommandSyntax& program, const CursorContext& context,
                          const std::string& prefix) {
  if (context.pending_flag != nullptr)
    return ListValueCandidates(program, context.pending_flag->value_name, prefix);
  if (prefix.starts_with('-')) {
    Candidates flag_names = ListNames(std::span(program.flags));
    for (const FlagSyntax& flag : context.command->flags) flag_names.push_back(flag.name);
    return flag_names;
  }
  return ListValueCandidates(
      program, context.command == &program ? "COMMAND" : context.command->positional_name, prefix);
}

}  // namespace

std::string GetCompletionScript(const std::string& shell) {
  if (shell == "fish") return "complete -c discern -a '(discern completion --line=(commandline -cp))'\n";
  if (shell == "zsh") {
    return R"sh(_discern() {
  local -a found=(${(f)"$(discern completion --line="${words[1,CURRENT]}")"})
  (($#found)) || { _files; return; }
  compadd -S '' -- ${(M)found:#*[.=]}
  compadd -- ${found:#*[.=]}
}
compdef _discern discern
)sh";
  }
  return R"sh(_discern() {
  mapfile -t COMPREPLY < <(discern completion --line="${COMP_LINE:0:COMP_POINT}")
  [[ ${COMPREPLY[0]} != *[.=] ]] || compopt -o nospace
}
complete -o default -F _discern discern
)sh";
}

Candidates ListCompletions(const CommandSyntax& program, const std::string& line) {
  std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
  if (words.empty() || line.ends_with(' ')) words.emplace_back();
  const std::string& prefix = words.back();
  const CursorContext context = ParseCompleteWords(program, std::span(words).first(words.size() - 1));
  Candidates candidates = ListCandidates(program, context, prefix);
  std::erase_if(candidates, [&](const std::string& word) { return !word.starts_with(prefix); });
  std::ranges::sort(candidates);
  candidates.erase(std::ranges::unique(candidates).begin(), candidates.end());
  return candidates;
}

}  // namespace discern
