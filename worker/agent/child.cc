#include "worker/agent/child.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "common/base/crypto.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "google/protobuf/util/delimited_message_util.h"

namespace discern {

void SplitCheckpoint(std::string_view content, absl::FunctionRef<void(const v1::ChildMessage&)> send) {
  constexpr size_t kPartBytes = 1 << 20;
  v1::ChildMessage message;
  for (; content.size() > kPartBytes; content.remove_prefix(kPartBytes)) {
    message.set_checkpoint_part(content.substr(0, kPartBytes));
    send(message);
  }
  message.set_checkpoint(content);
  send(message);
}

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const std::vector<std::string>& command) {
  ASSIGN_OR_RETURN(Pipe input, Pipe::Create());
  ASSIGN_OR_RETURN(Pipe messages, Pipe::Create());
  ASSIGN_OR_RETURN(Pipe output, Pipe::Create());
  ASSIGN_OR_RETURN(const Process process, Process::Spawn(command,
                                                         {{input.reader.get(), STDIN_FILENO},
                                                          {output.writer.get(), STDOUT_FILENO},
                                                          {output.writer.get(), STDERR_FILENO},
                                                          {messages.writer.get(), kChildMessageDescriptor}},
                                                         kCurrentExecutable));
  return std::unique_ptr<Child>(
      new Child(process, std::move(input.writer), std::move(messages.reader), std::move(output.reader)));
}

Child::Child(Process process, UniqueFd input, UniqueFd messages, UniqueFd output)
    : process_(process), input_(std::move(input)) {
  reader_ = std::jthread([this, message_pipe = std::move(messages), output_pipe = std::move(output)] {
    std::thread output_reader([&] { ReadOutput(output_pipe.get()); });
    ReadMessages(message_pipe.get());
    output_reader.join();
    const MutexLock lock(mutex_);
    pipes_closed_ = true;
    changed_.notify_all();
  });
}

Child::~Child() {
  process_.SendSignal(SIGKILL);
  process_.Wait();
  const MutexLock lock(mutex_);
  discarding_ = true;
  changed_.notify_all();
}

void Child::Run(v1::Assignment assignment) {
  writer_ = std::jthread([input = std::move(input_), message = std::move(assignment)]() mutable {
    // The write fails only if the child has exited, and its exit status is the better diagnosis.
    std::ignore = google::protobuf::util::SerializeDelimitedToFileDescriptor(message, input.get());
  });
}

void Child::RequestStop() { process_.SendSignal(SIGTERM); }

void Child::EnqueueReport(v1::Report report) {
  MutexLock lock(mutex_);
  while (!discarding_ && update_.reports.size() >= kMaxQueuedReports) changed_.wait(lock);
  update_.reports.push_back(std::move(report));
}

void Child::ReadMessages(int descriptor) {
  google::protobuf::io::FileInputStream stream(descriptor);
  std::string checkpoint;
  Sha256 checkpoint_hash;
  for (v1::ChildMessage message;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&message, &stream, nullptr);
       message.Clear()) {
    if (const v1::Report& report = message.report();
        report.has_metric() || report.has_log() || report.has_first_step()) {
      EnqueueReport(report);
    } else if (message.has_report()) {
      outcome_ = report;
    } else if (message.has_file()) {
      files_.push_back(std::move(*message.mutable_file()));
    } else if (message.has_checkpoint_part() || message.has_checkpoint()) {
      const std::string& part = message.has_checkpoint() ? message.checkpoint() : message.checkpoint_part();
      checkpoint += part;
      checkpoint_hash.Update(part);
    }
    const MutexLock lock(mutex_);
    update_.made_progress = true;
    if (message.has_checkpoint()) {
      update_.checkpoint = std::exchange(checkpoint, {});
      update_.checkpoint_sha256 = std::exchange(checkpoint_hash, Sha256()).Finish();
    }
  }
}

void Child::ReadOutput(int descriptor) {
  std::string line;
  const auto end_line = [&] {
    if (line.empty()) return;
    last_output_ = EscapeControlCharacters(std::exchange(line, ""), kMaxLineBytes);
    v1::Report report;
    report.set_log(last_output_);
    EnqueueReport(std::move(report));
  };
  std::array<char, 4096> buffer;
  for (ssize_t size = 0; (size = read(descriptor, buffer.data(), buffer.size())) > 0;) {
    for (const char c : std::string_view(buffer.data(), size)) {
      if (c == '\n') {
        end_line();
      } else if (line.size() <= kMaxLineBytes) {
        line += c;
      }
    }
  }
  end_line();
}

Child::Update Child::WaitForUpdate(absl::Duration timeout) {
  MutexLock lock(mutex_);
  const bool ended = changed_.wait_for(lock, absl::ToChronoNanoseconds(timeout), [this] {
    mutex_.AssertHeld();
    return pipes_closed_;
  });
  Update update = std::exchange(update_, {});
  changed_.notify_all();
  if (!ended) return update;
  if (outcome_) {
    update.outcome = *std::move(outcome_);
  } else {
    update.outcome = MakeExitReport();
    const int status = process_.Wait();
    const bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    update.crashed_by_itself = update.outcome->has_crash() && !was_killed;
  }
  if (update.outcome->has_result()) update.files = std::move(files_);
  return update;
}

v1::Report Child::MakeExitReport() {
  const int status = process_.Wait();
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  v1::Report outcome;
  if (signal == SIGTERM) {
    // Slurm and systemd signal every process of a job that they stop, and the trial is not at fault.
    outcome.mutable_release();
    return outcome;
  }
  outcome.set_crash(absl::StrCat("the trial's process ", DescribeExit(status),
                                 signal == SIGKILL ? ", possibly because it ran out of memory" : "",
                                 last_output_.empty() ? "" : "; its last output: ", last_output_));
  return outcome;
}

}  // namespace discern
