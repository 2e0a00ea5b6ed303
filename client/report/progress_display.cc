#include "client/report/progress_display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace discern {
namespace {

constexpr int kProgressBarWidth = 16;
constexpr int kMaxLiveTableRows = 16;
constexpr double kSecondsBetweenLines = 2;
constexpr double kSecondsBetweenRedraws = 0.1;

bool CanRedraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// Returns 24 rows of 80 columns if the size is unknown.
winsize GetTerminalSize() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size : winsize{24, 80, 0, 0};
}

// Returns the ANSI sequence that moves the cursor up `line_count` lines, and clears the screen from the start
// of that line.
std::string MakeEraseSequence(size_t line_count) {
  return (line_count > 0 ? absl::StrCat("\x1b[", line_count, "A") : "") + "\r\x1b[J";
}

std::string FormatProgressBar(double fraction_done) {
  const auto filled_width = static_cast<size_t>(fraction_done * kProgressBarWidth);
  return "[" + std::string(filled_width, '#') + std::string(kProgressBarWidth - filled_width, '.') + "]";
}

}  // namespace

ProgressDisplay::ProgressDisplay(const v1::Experiment& experiment, LiveTable::GetTrial get_trial)
    : is_terminal_(CanRedraw()), tracker_(experiment), live_table_(std::move(get_trial)) {}

ProgressDisplay::~ProgressDisplay() {
  if (is_terminal_) std::cerr << MakeEraseSequence(table_line_count_);
}

void ProgressDisplay::Update(const v1::WatchExperimentResponse& response) {
  for (const v1::Event& event : response.events()) {
    live_table_.ApplyEvent(event);
    if (tracker_.ApplyEvent(event)) is_output_due_ = true;
  }
  if (tracker_.is_finished()) return;
  const double min_interval = is_terminal_ ? kSecondsBetweenRedraws : kSecondsBetweenLines;
  if (!std::exchange(is_output_due_, false) && since_last_output_.GetElapsedSeconds() < min_interval) return;
  if (is_terminal_) {
    RedrawTerminal();
  } else {
    std::cerr << tracker_.FormatStatusLine() + "\n";
  }
  since_last_output_ = Stopwatch();
}

void ProgressDisplay::RedrawTerminal() {
  const winsize size = GetTerminalSize();
  // Output that scrolls or wraps could not be erased. The table's header, the bar and one spare line take
  // three rows, and a truncated line ends with three dots before a spare column.
  const int max_table_rows =
      tracker_.trial_count() > 1 ? std::clamp(size.ws_row - 3, 0, kMaxLiveTableRows) : 0;
  const int max_line_length = std::max(size.ws_col - 4, 1);
  std::vector<std::string> lines = live_table_.FormatLines(max_table_rows);
  std::string output = MakeEraseSequence(std::exchange(table_line_count_, lines.size()));
  lines.push_back(FormatProgressBar(tracker_.ComputeFractionDone()) + " " + tracker_.FormatStatusLine());
  for (const std::string& line : lines)
    output += EscapeControlCharacters(line, max_line_length) + (&line != &lines.back() ? "\n" : "");
  std::cerr << output;
}

}  // namespace discern
