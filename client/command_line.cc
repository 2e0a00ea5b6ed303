// Declares each command's flags and help text, and binds them to its options in commands/commands.h.

#include "client/command_line.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>
#include <span>

#include "client/commands/commands.h"
#include "client/commands/completion.h"
#include "common/base/command_line.h"
#include "common/schema/names.h"

namespace discern {
namespace {

constexpr const char* kFooter = R"(Examples:
  discern audit speck32/64
  discern predict output.bin
  discern run examples/differential.yaml
  discern run examples/differential.yaml --set differential.rounds=6
  discern --access client.access submit sweep.yaml
  discern metrics 7 --format csv

Run `discern help COMMAND` for the flags of a command.
Without --access, discern starts or joins a local service, which exits when it is idle.

Exit codes:
  0    The command succeeded, whatever the verdict
  1    The experiment failed or was cancelled
  2    The usage or the input is invalid
  3    The server is unreachable or denied access
  130  Ctrl-C detached the client)";

// Arguments and flags that several commands have.

template <class Value>
void AddPositional(CLI::App& command, const std::string& name, Value& value, const std::string& description) {
  command.add_option(name, value, description)->type_name("")->required();
}

void AddExperimentId(CLI::App& command, std::string& id) {
  AddPositional(command, "ID", id, "The experiment's id, as `discern list` shows it");
}

void AddExperimentOrTrialId(CLI::App& command, std::string& id) {
  AddPositional(command, "ID", id, "The experiment's id, or ID/TRIAL for one of its trials");
}

void AddExperimentIds(CLI::App& command, std::vector<std::string>& ids) {
  AddPositional(command, "ID", ids, "The ids of one or more experiments");
}

void AddModelId(CLI::App& command, std::string& id) {
  AddPositional(command, "ID", id,
                "The experiment that trained the model, or ID/TRIAL for a trial of a sweep");
}

void AddOverrideFlag(CLI::App& command, std::vector<std::string>& overrides) {
  command.add_option("--set", overrides, "Override a field of the spec with a YAML value (repeatable)")
      ->type_name("PATH=VALUE")
      ->allow_extra_args(false);
}

void AddPluginFlag(CLI::App& command, std::vector<std::filesystem::path>& plugin_files) {
  command.add_option("--plugin", plugin_files, "Load a cipher from a shared library (repeatable)")
      ->type_name("FILE.so")
      ->allow_extra_args(false);
}

void AddSpecArguments(CLI::App& command, SpecSource& spec) {
  AddPositional(command, "SPEC", spec.path, "A YAML or JSON file, or - for standard input");
  AddOverrideFlag(command, spec.overrides);
  AddPluginFlag(command, spec.plugin_files);
}

void AddPriorityFlag(CLI::App& command, int& priority) {
  command.add_option("--priority", priority, "Queued trials with a higher priority start first")
      ->capture_default_str();
}

void AddFormatFlag(CLI::App& command, TableFormat& format) {
  const auto set_format = [&format](const std::string& name) {
    format = static_cast<TableFormat>(std::ranges::find(kTableFormatNames, name) - kTableFormatNames.begin());
  };
  // The transform replaces the value with its spelling in kTableFormatNames.
  command.add_option_function<std::string>("--format", set_format, "The output format")
      ->type_name("FORMAT")
      ->transform(CLI::IsMember(kTableFormatNames, CLI::ignore_case))
      ->default_str(kTableFormatNames[static_cast<size_t>(format)]);
}

void AddOutputFlag(CLI::App& command, std::filesystem::path& path, const std::string& value_name,
                   const std::string& description) {
  command.add_option("--out", path, description)->type_name(value_name)->required();
}

// The arguments and flags of each options struct.

void BindOptions(CLI::App& command, RunOptions& options) {
  AddSpecArguments(command, options.spec);
  AddPriorityFlag(command, options.priority);
}

void BindOptions(CLI::App& command, AuditOptions& options) {
  AddPositional(command, "CIPHER", options.cipher, "A cipher from `discern catalog`, or that of a plug-in");
  command.add_option("--seconds", options.max_seconds, "The time budget in seconds (default: 300)")
      ->type_name("N");
  command
      .add_option("--difference", options.differences,
                  "Use this input difference instead of searching for one (repeatable)")
      ->type_name("HEX")
      ->allow_extra_args(false);
  command.add_flag("--related-key", options.related_key, "Also search for key differences");
  AddOverrideFlag(command, options.overrides);
  AddPluginFlag(command, options.plugin_files);
  AddPriorityFlag(command, options.priority);
}

void BindOptions(CLI::App& command, PredictOptions& options) {
  AddPositional(command, "FILE", options.data_path, "A binary, text or NumPy file, or - for standard input");
  const auto add_file_field = [&](const std::string& flag, const std::string& field_name,
                                  const std::string& value_name, const std::string& description) {
    command.add_option(flag, options.file_fields[field_name], description)->type_name(value_name);
  };
  add_file_field("--format", "format", "FILE_FORMAT",
                 "The file's format: binary, symbols, bits, numbers, hex, octal, base64 and others (default: "
                 "detected from the content)");
  add_file_field("--bits", "bits", "N", "The number of bits in a symbol, all of which are tested");
  add_file_field("--range", "range", "LOW..HIGH",
                 "The expected range of the values, such as 1..6 or 0..100/5");
  add_file_field("--alphabet", "alphabet", "CHARS", "The expected characters, such as a-z0-9");
  add_file_field(
      "--distribution", "distribution", "NAME",
      "The expected distribution: choice is uniform over the values that occur, and any tests only "
      "for independence");
  add_file_field("--rows", "rows", "NAME", "How each row was generated: list, shuffles, draws or sorted");
  add_file_field("--type", "type", "TYPE", "The element type of a binary file, such as int16 or float64");
  command.add_flag("--big-endian", options.big_endian, "Read multi-byte words as big-endian");
  add_file_field("--column", "column", "NAME", "The column or array to read");
  add_file_field("--max-bytes", "max_bytes", "N",
                 "The maximum number of bytes to read (default: all of a file, or 256 MiB of a pipe)");
  command
      .add_option("--seconds", options.max_seconds,
                  "The network's training time in seconds (default: up to 60)")
      ->type_name("N");
  AddOverrideFlag(command, options.overrides);
  AddPriorityFlag(command, options.priority);
}

void BindOptions(CLI::App& command, EvaluateOptions& options) {
  AddModelId(command, options.model_id);
  AddSpecArguments(command, options.spec);
  AddPriorityFlag(command, options.priority);
}

void BindOptions(CLI::App& command, ScoreOptions& options) {
  AddModelId(command, options.model_id);
  AddPositional(command, "FILE", options.samples_path, "A .npy file, or a .npz file with an array named x");
  AddOutputFlag(command, options.output_path, "FILE.npy", "The output file");
  AddPriorityFlag(command, options.priority);
}

void BindOptions(CLI::App& command, ReproduceOptions& options) {
  AddPositional(command, "PAPER", options.paper_name, "siamese, mind-crypt, forecast or gohr");
  command.add_flag("--full", options.use_full_budget, "Use the paper's full training budget");
  command.add_flag("--print", options.print_only, "Print the budget and the specs without running them");
  command.add_option("--part", options.part_name, "Run only this part, and the parts that it starts from")
      ->type_name("NAME");
  AddOverrideFlag(command, options.overrides);
  AddFormatFlag(command, options.format);
  AddPriorityFlag(command, options.priority);
}

void BindOptions(CLI::App& command, ExperimentOptions& options) { AddExperimentId(command, options.id); }

void BindOptions(CLI::App& command, GetOptions& options) { AddExperimentOrTrialId(command, options.id); }

void BindOptions(CLI::App& command, DownloadOptions& options) {
  AddExperimentOrTrialId(command, options.id);
  AddOutputFlag(command, options.output_directory, "DIR", "The output directory");
}

void BindOptions(CLI::App& command, ListOptions& options) {
  AddFormatFlag(command, options.format);
  command.add_option("--limit", options.limit, "The maximum number of experiments (default: all)")
      ->check(CLI::PositiveNumber);
  command
      .add_option("--state", options.state,
                  "Filter by state. To select a state directory, put --state before the command")
      ->type_name("STATE");
  command.add_option("--kind", options.kind, "Filter by experiment kind")->type_name("KIND");
  command.add_option("--cipher", options.cipher, "Filter by cipher")->type_name("CIPHER");
  command.add_option("--verdict", options.verdict, "Filter by verdict")->type_name("VERDICT");
  command.add_option("--label", options.label, "Filter by label or name")->type_name("TEXT");
}

void BindOptions(CLI::App& command, MetricsOptions& options) {
  AddExperimentId(command, options.id);
  AddFormatFlag(command, options.format);
}

void BindOptions(CLI::App& command, DrainOptions& options) {
  AddPositional(command, "WORKER", options.worker_name,
                "Any slot of the worker, as `discern workers` shows it");
}

void BindOptions(CLI::App& command, TableOptions& options) {
  AddExperimentIds(command, options.ids);
  AddFormatFlag(command, options.format);
  command.add_flag("--trials", options.lists_trials,
                   "Print a row for each trial, instead of each grid point");
}

void BindOptions(CLI::App& command, ReportOptions& options) {
  AddExperimentIds(command, options.ids);
  AddOutputFlag(command, options.output_path, "FILE.html", "The output file");
}

void BindOptions(CLI::App& command, TensorBoardOptions& options) {
  AddExperimentIds(command, options.ids);
  AddOutputFlag(command, options.output_directory, "DIR", "The output directory");
}

void BindOptions(CLI::App& command, CheckOptions& options) { AddSpecArguments(command, options.spec); }

void BindOptions(CLI::App& command, GenerateOptions& options) {
  AddSpecArguments(command, options.spec);
  AddOutputFlag(command, options.output_path, "FILE.npz",
                "The output file, or - to write a generator's raw bytes to standard output");
  command
      .add_option("--samples", options.sample_count,
                  "The number of samples. Optional only with --out -, whose output is then unlimited")
      ->type_name("N");
}

// Returns the listed flags, the first positional argument and the subcommands of `command`.
CommandSyntax GetCommandSyntax(const CLI::App& command) {
  CommandSyntax syntax = {.name = command.get_name()};
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional()) {
      if (syntax.positional_name.empty()) syntax.positional_name = option->get_name();
    } else if (!option->get_group().empty()) {
      const bool takes_value = option->get_items_expected_max() > 0;
      syntax.flags.push_back({"--" + option->get_lnames().at(0), takes_value ? option->get_type_name() : ""});
    }
  }
  for (const CLI::App* subcommand : command.get_subcommands({}))
    syntax.subcommands.push_back(GetCommandSyntax(*subcommand));
  return syntax;
}

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1)->fallthrough();
    app_.footer(kFooter);
    AddGlobalFlags();
    // In the order of --help.
    AddCommand("run", ExecuteRun, "Submit a spec, show its progress and print the result",
               "spec.yaml --set differential.rounds=6 --set 'model={mlp: {widths: [256, 64]}}'");
    AddCommand("submit", ExecuteSubmit, "Submit a spec and print its id, without waiting",
               "spec.yaml --priority 10");
    AddCommand("audit", ExecuteAudit,
               "Find how many rounds of a cipher a network can distinguish from random",
               "speck32/64 --seconds 60");
    AddCommand("predict", ExecutePredict, "Test whether the data in a file or a pipe is predictable",
               "output.bin");
    AddCommand("evaluate", ExecuteEvaluate, "Test a trained model on a spec, without more training",
               "7 spec.yaml --set differential.rounds=6");
    AddCommand("score", ExecuteScore, "Write a trained model's score for each sample of a file",
               "7 samples.npz --out scores.npy");
    AddCommand("watch", ExecuteWatch, "Show an experiment's progress, then print the result", "7");
    AddCommand("get", ExecuteGet, "Print the state and result of an experiment or a trial", "7 --json");
    AddCommand("list", ExecuteList, "List experiments, newest first",
               "--cipher speck32/64 --verdict distinguished");
    AddCommand("metrics", ExecuteMetrics, "Print the loss, validation scores and speed over time",
               "7 --format csv > curve.csv");
    AddCommand("table", ExecuteTable, "Print results as a table, with repeats summarised",
               "7 8 --format latex");
    AddCommand("report", ExecuteReport, "Write verdicts, tables and plots to one HTML file",
               "7 8 --out report.html");
    AddCommand("tensorboard", ExecuteTensorBoard, "Write metrics as TensorBoard event files", "7 --out runs");
    AddCommand("reproduce", ExecuteReproduce, "Run a paper's experiments and compare with its results",
               "gohr");
    AddCommand("logs", ExecuteLogs, "Print an experiment's log", "7");
    AddCommand("cancel", ExecuteCancel, "Stop an experiment's unfinished trials", "7");
    AddCommand("retry", ExecuteRetry, "Requeue an experiment's failed and cancelled trials", "7");
    AddCommand("delete", ExecuteDelete, "Permanently delete a finished experiment and its files", "7");
    AddCommand("download", ExecuteDownload, "Save the best weights and the spec that reproduces them",
               "7 --out model");
    AddAction("workers", [this] { return ExecuteWorkers(global_); }, "List the server's workers", "");
    AddCommand("drain", ExecuteDrain, "Tell a worker to finish its trials and exit",
               "workers/3f2a9c0b71de-1");
    AddCommand("check", ExecuteCheck, "Validate a spec and print it with its defaults", "spec.yaml");
    AddCommand("generate", ExecuteGenerate,
               "Write a spec's first training samples as NumPy arrays, or a generator's raw bytes",
               "spec.yaml --samples 1e6 --out samples.npz");
    AddAction(
        "catalog", [this] { return ExecuteCatalog(global_); },
        "List the experiment kinds, models, modes, generators and ciphers", "");
    AddAction(
        "header", [this] { return ExecuteHeader(global_); }, "Print the C header for cipher plug-ins",
        "> discern_cipher.h");
    AddCompletionCommand();
    AddHelpCommand();
  }

  int Run(int argc, char** argv) {
    // For an unknown command, CLI11 would report only that a subcommand is required.
    if (const std::optional<std::string> word = FindCommandWord(std::span(argv, argc))) {
      if (const absl::Status status = CheckCommandName(*word); !status.ok()) {
        std::cerr << app_.get_name() << ": " << EscapeControlCharacters(status.message()) << "\n";
        return GetExitCode(status);
      }
    }
    return ParseAndRun(app_, argc, argv, [this] {
      ApplyEnvironmentDefaults();
      RETURN_IF_ERROR(selected_action_());
      return std::cout.flush() ? absl::OkStatus() : absl::DataLossError("cannot write to standard output");
    });
  }

 private:
  using Action = std::function<absl::Status()>;

  void AddGlobalFlags() {
    CLI::Option* access = app_.add_option("--access", global_.server.access_file,
                                          "The client.access file of a server (default: $DISCERN_ACCESS)");
    access->type_name("FILE");
    app_.add_option("--state", global_.server.state_directory,
                    "The local service's state directory (default: $DISCERN_STATE)")
        ->type_name("DIR")
        ->excludes(access);
    app_.add_flag("--json", global_.json, "Print the output as one JSON value");
  }

  // Adds a command with no arguments so far. `action` runs after the whole command line is parsed.
  CLI::App& AddAction(const std::string& name, const Action& action, const std::string& description,
                      const std::string& example_arguments) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.footer("Example:\n  discern " + name + " " + example_arguments);
    command.callback([this, action] { selected_action_ = action; });
    return command;
  }

  // Adds a command with the arguments that BindOptions declares for `Options`.
  template <class Options>
  void AddCommand(const std::string& name, absl::Status (*execute)(const GlobalOptions&, const Options&),
                  const std::string& description, const std::string& example_arguments) {
    const auto options = std::make_shared<Options>();
    const Action action = [this, execute, options] { return execute(global_, *options); };
    BindOptions(AddAction(name, action, description, example_arguments), *options);
  }

  void AddCompletionCommand() {
    CLI::App& command = AddAction(
        "completion", [this] { return PrintCompletion(); }, "Print the completion script for a shell",
        "bash >> ~/.bashrc");
    command.add_option("SHELL", completion_shell_, "The shell's name")
        ->type_name("")
        ->check(CLI::IsMember(kShellNames));
    // The scripts pass this flag. The empty group hides it from --help.
    command.add_option("--line", completion_line_)->group("");
  }

  absl::Status PrintCompletion() const {
    if (completion_line_) {
      for (const std::string& word : ListCompletions(GetCommandSyntax(app_), *completion_line_))
        std::cout << word << "\n";
      return absl::OkStatus();
    }
    if (completion_shell_.empty()) return absl::InvalidArgumentError("name a shell: bash, zsh or fish");
    std::cout << GetCompletionScript(completion_shell_);
    return absl::OkStatus();
  }

  void AddHelpCommand() {
    AddAction(
        "help", [this] { return PrintHelp(); }, "Print the help of a command, or this list", "audit")
        .add_option("COMMAND", help_topic_, "The command to describe")
        ->type_name("");
  }

  absl::Status PrintHelp() {
    // While a parsed subcommand is recorded, App::help() describes that one, which is `help` itself.
    app_.clear();
    if (help_topic_.empty()) {
      std::cout << app_.help();
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(CheckCommandName(help_topic_));
    std::cout << app_.get_subcommand(help_topic_)->help(app_.get_name());
    return absl::OkStatus();
  }

  // Returns the first of `arguments`, after the program's name, that is neither a global flag nor the value
  // of one. Returns nothing if another flag, such as --help, comes first.
  static std::optional<std::string> FindCommandWord(std::span<char* const> arguments) {
    for (size_t i = 1; i < arguments.size(); ++i) {
      const std::string_view word = arguments[i];
      if (!word.starts_with('-')) return std::string(word);
      if (word == "--access" || word == "--state") {
        ++i;
      } else if (word != "--json" && !word.starts_with("--access=") && !word.starts_with("--state=")) {
        break;
      }
    }
    return std::nullopt;
  }

  // Returns INVALID_ARGUMENT unless `word` is a command. The message suggests a command with a similar name.
  absl::Status CheckCommandName(const std::string& word) const {
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::contains(names, word)) return absl::OkStatus();
    // FindName ignores letter case and punctuation, which CLI11 does not.
    ASSIGN_OR_RETURN(const size_t index, FindName(names, word, "command", ""));
    return absl::InvalidArgumentError(
        absl::StrCat("unknown command ", QuoteForMessage(word), "; did you mean \"", names[index], "\"?"));
  }

  // The variables apply only if neither --access nor --state is given.
  void ApplyEnvironmentDefaults() {
    ServerOptions& server = global_.server;
    if (!server.access_file.empty() || !server.state_directory.empty()) return;
    if (const char* access = std::getenv("DISCERN_ACCESS")) server.access_file = access;
    if (const char* state = std::getenv("DISCERN_STATE")) server.state_directory = state;
  }

  CLI::App app_{"Can a neural network tell this cipher from random?", "discern"};
  GlobalOptions global_;
  std::string completion_shell_;
  std::optional<std::string> completion_line_;
  std::string help_topic_;
  Action selected_action_;
};

}  // namespace

int RunCommandLine(int argc, char** argv) { return CommandLine().Run(argc, argv); }

}  // namespace discern
