// Argument parsing and exit codes for the main functions of the client, the server and the worker.
#pragma once

#include <CLI/CLI.hpp>
#include <iostream>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/version.h"

namespace discern {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitInvalidInput = 2;
inline constexpr int kExitConnectionError = 3;
// 128 + SIGINT, as a shell reports it.
inline constexpr int kExitCancelled = 130;

inline int GetExitCode(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 0;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kFailedPrecondition:
      return kExitInvalidInput;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return kExitConnectionError;
    case absl::StatusCode::kCancelled:
      return kExitCancelled;
    default:
      return kExitFailure;
  }
}

// Parses the arguments with `app` and calls `run`, which returns a Status. Prints any error to standard
// error, and returns the exit code.
template <class Run>
int ParseAndRun(CLI::App& app, int argc, char** argv, const Run& run) {
  app.set_version_flag("--version", std::string(GetCodeVersion()));
  app.get_formatter()->enable_footer_formatting(false);
  absl::Status status;
  try {
    app.parse(argc, argv);
    status = CatchExceptions(run);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    status = absl::InvalidArgumentError(std::string(error.what()) + "; see --help");
  }
  if (!status.ok()) std::cerr << app.get_name() << ": " << EscapeControlCharacters(status.message()) << "\n";
  return GetExitCode(status);
}

}  // namespace discern
