// Tests of the agent with a real server and a scripted child process. The name in a trial's spec selects the
// script.

#include "worker/agent/agent.h"

#include <unistd.h>

#include <csignal>

#include "common/base/stopwatch.h"
#include "common/planning/requirements.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "server/server.h"
#include "server/store/events.h"
#include "tests/support.h"
#include "worker/agent/child.h"
#include "worker/agent/slots.h"

namespace discern {
namespace {

volatile std::sig_atomic_t stop_requested = 0;

void Send(const v1::ChildMessage& message) {
  google::protobuf::util::SerializeDelimitedToFileDescriptor(message, kChildMessageDescriptor);
}

void SendLog(const std::string& line) {
  v1::ChildMessage message;
  message.mutable_report()->set_log(line);
  Send(message);
}

std::string MakeMultipartCheckpoint() {
  std::string content;
  for (int i = 0; i < 500'000; ++i) absl::StrAppend(&content, i);
  return content;
}

// The child's main function. The scripts are:
// "exit": writes to standard error, and exits with status 7.
// "hang": never sends a message.
// "flood": sends twice kMaxQueuedReports log lines.
// "checkpoints": sends two multipart checkpoints and part of a third.
// "train": reports progress until SIGTERM, then sends a checkpoint and releases the trial.
// Any other name, or a resumed "train", reports a result.
int RunScriptedChild() {
  std::signal(SIGTERM, [](int /*signal*/) { stop_requested = 1; });
  google::protobuf::io::FileInputStream input(STDIN_FILENO);
  v1::Assignment assignment;
  if (!google::protobuf::util::ParseDelimitedFromZeroCopyStream(&assignment, &input, nullptr)) return 0;
  const std::string& script = assignment.spec().name();
  v1::ChildMessage message;
  if (script == "exit") {
    std::cerr << "last \x1b[31moutput" << std::flush;
    return 7;
  }
  while (script == "hang") pause();
  for (size_t i = 0; script == "flood" && i < 2 * kMaxQueuedReports; ++i) SendLog(absl::StrCat(i));
  if (script == "checkpoints") {
    SplitCheckpoint(std::string(3'000'000, 'a'), Send);
    SplitCheckpoint(MakeMultipartCheckpoint(), Send);
    // The process ends before this checkpoint is complete.
    message.set_checkpoint_part("truncated");
    Send(message);
    return 1;
  }
  if (!assignment.checkpoint_path().empty()) {
    SendLog("from " + ReadFile(assignment.checkpoint_path(), 100).value());
  } else if (script == "train") {
    SendLog("training");
    message.set_made_progress(true);
    for (; stop_requested == 0; absl::SleepFor(absl::Milliseconds(20))) Send(message);
    message.set_checkpoint("half way");
    Send(message);
    message.mutable_report()->mutable_release();
    Send(message);
    return 0;
  }
  *message.mutable_report()->mutable_result()->mutable_spec() = assignment.spec();
  Send(message);
  return 0;
}

std::unique_ptr<Child> StartChild(const std::string& script) {
  auto child = Child::Start({"agent_test", "--child"}).value();
  v1::Assignment assignment;
  assignment.mutable_spec()->set_name(script);
  child->Run(assignment);
  return child;
}

TEST(Child, ReportQueueIsBoundedAndLossless) {
  const auto child = StartChild("flood");
  size_t next = 0;
  for (Child::Update update; !update.outcome;) {
    update = child->WaitForUpdate(absl::Milliseconds(next == 0 ? 1500 : 50));
    EXPECT_LE(update.reports.size(), kMaxQueuedReports);
    for (const v1::Report& report : update.reports) ASSERT_EQ(report.log(), absl::StrCat(next++));
  }
  EXPECT_EQ(next, 2 * kMaxQueuedReports);
}

TEST(Child, KeepsTheLastCompleteMultipartCheckpoint) {
  const Child::Update update = StartChild("checkpoints")->WaitForUpdate(absl::Seconds(30));
  const std::string expected = MakeMultipartCheckpoint();
  EXPECT_TRUE(update.checkpoint == expected);
  EXPECT_EQ(update.checkpoint_sha256, Sha256().Update(expected).Finish());
}

TEST(Child, UnexpectedExitIsCrashWithEscapedLastOutput) {
  const Child::Update update = StartChild("exit")->WaitForUpdate(absl::Seconds(30));
  EXPECT_EQ(update.outcome.value_or(v1::Report()).crash(),
            R"(the trial's process exited with status 7; its last output: last \x1b[31moutput)");
}

class AgentTest : public testing::Test {
 protected:
  AgentTest() { StartServer(); }

  void StartServer() {
    Server::Options options;
    options.state_directory = directory_.path();
    options.scheduler.lease = absl::Milliseconds(200);
    server_ = Server::Start(options).value();
  }

  // The agent runs until it is drained or the thread is stopped.
  std::jthread StartAgent(const std::string& name) {
    return std::jthread([this, name](const std::stop_token& stop) {
      AgentOptions options = {{}, {"agent_test", "--child"}, absl::Seconds(1), absl::Seconds(10)};
      options.worker.set_name("workers/" + name);
      for (const std::string& capability : ListCapabilities()) options.worker.add_catalog(capability);
      EXPECT_OK(RunSlots(Channel::Create(directory_.path() / kSocketWorkerAccessFile).value(), {&options, 1},
                         absl::InfiniteDuration(), stop));
    });
  }

  int64_t Submit(const std::string& script) {
    v1::CreateExperimentRequest request;
    *request.mutable_experiment()->mutable_spec() =
        ParseSpecOrDie("differential: {cipher: speck32/64}\nname: " + script);
    return server_->scheduler().Submit(request).value();
  }

  // Waits until the experiment's history of log lines and states, joined by "; ", contains `text`. Returns
  // that history.
  std::string WaitForHistory(int64_t id, const std::string& text) {
    std::string history;
    for (const Stopwatch clock; !history.contains(text) && clock.GetElapsedSeconds() < 60;
         absl::SleepFor(absl::Milliseconds(10))) {
      EXPECT_OK(server_->database().Read([&](Sql& sql) {
        history.clear();
        for (const v1::Event& event : store::ListEvents(sql, id, 0, 1000))
          absl::StrAppend(&history, event.has_log() ? event.log() : v1::State_Name(event.state()), "; ");
        return absl::OkStatus();
      }));
    }
    EXPECT_THAT(history, HasSubstr(text));
    return history;
  }

  TemporaryDirectory directory_;
  std::unique_ptr<Server> server_;
};

TEST_F(AgentTest, StopReleasesTrialAndNextWorkerResumesFromCheckpoint) {
  const int64_t id = Submit("train");
  std::jthread agent = StartAgent("a");
  WaitForHistory(id, "training");
  agent = StartAgent("b");
  WaitForHistory(
      id,
      "Released by its worker; STATE_QUEUED; STATE_RUNNING; Started by workers/b on ; from half way; "
      "STATE_SUCCEEDED");
}

TEST_F(AgentTest, CorruptCheckpointIsIgnored) {
  const int64_t id = Submit("train");
  std::jthread agent = StartAgent("a");
  WaitForHistory(id, "training");
  agent = {};
  ASSERT_OK(WriteFile(std::filesystem::directory_iterator(directory_.path() / "artifacts")->path(),
                      "half wax", 0600));
  agent = StartAgent("b");
  WaitForHistory(id, "does not match its checksum; training");
}

TEST_F(AgentTest, StallIsReportedAsCrashUnlessProgressIsReported) {
  const int64_t slow = Submit("train");
  const std::jthread first = StartAgent("a");
  WaitForHistory(slow, "training");
  const int64_t hung = Submit("hang");
  const std::jthread second = StartAgent("b");
  WaitForHistory(hung, "hung: it made no progress for 1s; STATE_QUEUED");
  EXPECT_THAT(WaitForHistory(slow, "training"), Not(HasSubstr("hung")));
}

TEST_F(AgentTest, AttemptSurvivesOutageAndStopsWhenLeaseExpires) {
  const int64_t id = Submit("train");
  const std::jthread agent = StartAgent("a");
  WaitForHistory(id, "training");
  server_.reset();
  absl::SleepFor(absl::Milliseconds(1500));
  StartServer();
  ASSERT_OK(server_->Tick(absl::Seconds(1)));
  EXPECT_THAT(
      WaitForHistory(
          id, "Lost contact with workers/a; STATE_QUEUED; STATE_RUNNING; Started by workers/a on ; training"),
      Not(HasSubstr("Crashed")));
}

TEST_F(AgentTest, DrainedWorkerExits) {
  std::jthread agent = StartAgent("a");
  WaitForHistory(Submit("done"), "STATE_SUCCEEDED");
  ASSERT_OK(server_->scheduler().Drain("workers/a"));
  agent.join();
}

}  // namespace
}  // namespace discern

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--child") return discern::RunScriptedChild();
  std::signal(SIGPIPE, SIG_IGN);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
