// Tests of both services over gRPC: authorization, validation, paging, watching, deletion and limits.

#include <sys/resource.h>

#include <deque>
#include <fstream>

#include "tests/server/api_fixture.h"

namespace discern {
namespace {

// Limits the process's data segment to `bytes` above its current size, until it is destroyed.
class ScopedMemoryLimit {
 public:
  explicit ScopedMemoryLimit(uint64_t bytes) {
    // The sixth field of statm is the number of data and stack pages.
    std::ifstream statm("/proc/self/statm");
    uint64_t pages = 0;
    for (int i = 0; i < 6; ++i) statm >> pages;
    getrlimit(RLIMIT_DATA, &before_);
    const rlimit cap = {pages * getpagesize() + bytes, before_.rlim_max};
    CHECK_EQ(setrlimit(RLIMIT_DATA, &cap), 0);
  }
  ~ScopedMemoryLimit() { setrlimit(RLIMIT_DATA, &before_); }

 private:
  rlimit before_ = {};
};

TEST_F(ApiTest, EveryMethodRequiresTheTokenOfItsRole) {
  const std::string& client = client_.access().token();
  const std::string& worker = worker_.access().token();
  for (const auto& [name, own_token, other] :
       {std::tuple(v1::ExperimentService::service_full_name(), client, worker),
        std::tuple(v1::WorkerService::service_full_name(), worker, client)}) {
    const auto* service = google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(name);
    for (int i = 0; i < service->method_count(); ++i) {
      const std::string method = absl::StrCat("/", name, "/", service->method(i)->name());
      SCOPED_TRACE(method);
      EXPECT_EQ(CallWithToken(method, ""), grpc::StatusCode::UNAUTHENTICATED);
      EXPECT_EQ(CallWithToken(method, own_token.substr(1)), grpc::StatusCode::UNAUTHENTICATED);
      EXPECT_EQ(CallWithToken(method, other), grpc::StatusCode::PERMISSION_DENIED);
      EXPECT_THAT(CallWithToken(method, own_token),
                  testing::AnyOf(grpc::StatusCode::OK, grpc::StatusCode::INVALID_ARGUMENT,
                                 grpc::StatusCode::ABORTED));
    }
  }
}

TEST_F(ApiTest, HealthNeedsNoTokenButReflectionDoes) {
  EXPECT_EQ(CallWithToken("/grpc.health.v1.Health/Check", ""), grpc::StatusCode::OK);
  const std::string reflection = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
  EXPECT_EQ(CallWithToken(reflection, ""), grpc::StatusCode::UNAUTHENTICATED);
  EXPECT_EQ(CallWithToken(reflection, client_.access().token()), grpc::StatusCode::OK);
}

TEST_F(ApiTest, ServerRejectsInvalidSpecs) {
  EXPECT_THAT(CreateExperiment("differential: {cipher: speck32/64, rounds: 23}"),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("differential.rounds")));
  v1::CreateExperimentRequest request;
  *request.mutable_experiment()->mutable_spec() = ParseSpecOrDie("differential: {cipher: speck32/64}");
  (*request.mutable_experiment()->mutable_spec()->mutable_sweep()->mutable_grid())["seed"]
      .add_values()
      ->set_number_value(NAN);
  EXPECT_THAT(Call(&Client::CreateExperiment, request), StatusIs(absl::StatusCode::kInvalidArgument));
  EXPECT_TRUE(Call(&Client::ListExperiments, v1::ListExperimentsRequest()).value().experiments().empty());
}

TEST_F(ApiTest, PagesNeitherSkipNorRepeatWhileTheListGrows) {
  for (int i = 0; i < 4; ++i) ASSERT_OK(CreateExperiment());
  v1::ListExperimentsRequest request;
  request.set_page_size(2);
  std::vector<std::string> pages;
  do {
    const v1::ListExperimentsResponse page = Call(&Client::ListExperiments, request).value();
    pages.emplace_back();
    for (const v1::Experiment& experiment : page.experiments()) pages.back() += experiment.id();
    request.set_page_token(page.next_page_token());
    ASSERT_OK(CreateExperiment());
  } while (!request.page_token().empty());
  EXPECT_THAT(pages, ElementsAre("43", "21"));
  request.set_page_token("nonsense");
  EXPECT_THAT(Call(&Client::ListExperiments, request), StatusIs(absl::StatusCode::kInvalidArgument));
}

TEST_F(ApiTest, WatchResumesAfterRestartWithNoGapOrDuplicate) {
  v1::WatchExperimentRequest watch;
  watch.set_name(CreateExperiment().value().name());
  v1::ReportAttemptRequest report = LeaseTrial();
  for (int i = 0; i < 2500; ++i) report.add_reports()->mutable_metric()->set_step(i);
  ASSERT_OK(Call(&WorkerStub::ReportAttempt, report));

  int64_t sequence = 0;
  const auto watch_events = [&](const std::function<bool()>& should_continue) {
    CallContext context(client_, kRpcTimeout);
    context.set_wait_for_ready(true);
    Client stub(client_.transport());
    const auto stream = stub.WatchExperiment(&context, watch);
    for (v1::WatchExperimentResponse response; stream->Read(&response);) {
      for (const v1::Event& event : response.events()) EXPECT_EQ(event.sequence(), ++sequence);
      watch.set_resume_token(response.resume_token());
      if (should_continue()) continue;
      context.TryCancel();
      break;
    }
    return FromGrpcStatus(stream->Finish());
  };
  EXPECT_FALSE(watch_events([] { return false; }).ok());
  EXPECT_EQ(sequence, 1000);
  server_.reset();
  server_ = Server::Start(options_).value();
  EXPECT_OK(watch_events([&] { return sequence < 2502 || Cancel(1).ok(); }));
  // The start, its log line, the metrics, and the cancellation.
  EXPECT_EQ(sequence, 2503);
}

TEST_F(ApiTest, StartRejectsUsedDirectoryUsedPortAndInvalidAddress) {
  const TemporaryDirectory other;
  EXPECT_THAT(Server::Start(options_),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("another server")));
  EXPECT_THAT(Server::Start(MakeServerOptions(other, server_->address())),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("in use")));
  EXPECT_THAT(Server::Start(MakeServerOptions(other, "::1:7411")),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("takes HOST:PORT")));
}

TEST_F(ApiTest, WorkerDownloadsOnlyInputsOfItsLeasedAttempt) {
  ASSERT_OK(CreateExperiment());
  EXPECT_THAT(CreateExperiment("start_from: 1\ndifferential: {cipher: speck32/64}"),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("is queued, and has no weights")));
  v1::ReportAttemptRequest report = LeaseTrial();
  ASSERT_OK(UploadArtifact("workers/a", "weights.safetensors", "abc"));
  *report.add_reports()->mutable_result()->mutable_spec() = lease_.spec();
  ASSERT_OK(Call(&WorkerStub::ReportAttempt, report));
  EXPECT_THAT(CreateExperiment("start_from: 1\nscoring: {data: " + std::string(64, 'a') + "}"),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("no data that was uploaded")));
  ASSERT_OK(CreateExperiment("start_from: 1\ndifferential: {cipher: speck32/64}"));
  LeaseTrial();

  const auto download = [&](const std::string& worker, const std::string& name) {
    CallContext context(worker_, kRpcTimeout);
    v1::DownloadInputRequest request;
    request.set_worker(worker);
    request.set_attempt_id(lease_.attempt_id());
    request.set_name(name);
    WorkerStub stub(worker_.transport());
    const auto stream = stub.DownloadInput(&context, request);
    std::string content;
    for (v1::DownloadInputResponse part; stream->Read(&part);) content += part.chunk();
    return std::pair(content, stream->Finish().error_code());
  };
  ASSERT_EQ(lease_.inputs_size(), 1);
  EXPECT_THAT(download("workers/a", lease_.inputs(0).name()), testing::Pair("abc", grpc::StatusCode::OK));
  EXPECT_THAT(download("workers/b", lease_.inputs(0).name()), testing::Pair("", grpc::StatusCode::ABORTED));
  EXPECT_THAT(download("workers/a", "../discern.db"), testing::Pair("", grpc::StatusCode::INVALID_ARGUMENT));
}

TEST_F(ApiTest, CheckpointResetsFailureCount) {
  ASSERT_OK(CreateExperiment());
  for (int i = 0; i < 2 * kMaxConsecutiveFailures; ++i) {
    LeaseTrial();
    ASSERT_OK(UploadArtifact("workers/a", "", "abc"));
    ASSERT_OK(server_->Tick(absl::Minutes(1)));
  }
  v1::GetTrialRequest request;
  request.set_name("experiments/1/trials/1");
  const v1::Trial trial = Call(&Client::GetTrial, request).value();
  EXPECT_EQ(trial.state(), v1::STATE_QUEUED);
  EXPECT_EQ(trial.attempts(), 2 * kMaxConsecutiveFailures);
}

TEST_F(ApiTest, DeleteIsImmediateAndEventsArePurgedInBatches) {
  ASSERT_OK(CreateExperiment());
  v1::ReportAttemptRequest report = LeaseTrial();
  for (int i = 0; i < 6000; ++i) report.add_reports()->set_log("x");
  for (const int offset : {0, 6000, 12'000}) {
    report.set_offset(offset);
    ASSERT_OK(Call(&WorkerStub::ReportAttempt, report));
  }
  ASSERT_OK(Cancel(1));
  ASSERT_OK(server_->scheduler().UpdateLifecycle([](Lifecycle& lifecycle) { return lifecycle.Delete(1); }));
  server_.reset();
  server_ = Server::Start(options_).value();
  EXPECT_THAT(Cancel(1), StatusIs(absl::StatusCode::kNotFound));
  for (int round = 0; round < 2; ++round) ASSERT_OK(server_->Tick(absl::ZeroDuration()));
  EXPECT_OK(server_->database().Read([](Sql& sql) {
    EXPECT_EQ(sql.Run("SELECT (SELECT count(*) FROM events) + (SELECT count(*) FROM experiments)"), 0);
    return absl::OkStatus();
  }));
}

TEST_F(ApiTest, ResumeTokenIsRejectedForAnotherExperimentWithSameId) {
  v1::WatchExperimentRequest watch;
  watch.set_name("experiments/1");
  const auto read_to_end = [&] {
    CallContext context(client_, kRpcTimeout);
    context.set_wait_for_ready(true);
    Client stub(client_.transport());
    const auto stream = stub.WatchExperiment(&context, watch);
    for (v1::WatchExperimentResponse response; stream->Read(&response);)
      watch.set_resume_token(response.resume_token());
    return FromGrpcStatus(stream->Finish());
  };
  ASSERT_OK(Cancel(SubmitDirectly()));
  ASSERT_OK(read_to_end());
  ASSERT_OK(read_to_end());

  server_.reset();
  std::filesystem::remove(directory_.path() / store::kDatabaseFile);
  server_ = Server::Start(options_).value();
  client_ = Channel::Create(directory_.path() / kClientAccessFile).value();
  ASSERT_EQ(SubmitDirectly(), 1);
  ASSERT_OK(Cancel(1));
  EXPECT_THAT(read_to_end(), StatusIs(absl::StatusCode::kNotFound, HasSubstr("different experiment")));
}

TEST_F(ApiTest, DeleteIsIdempotentOnlyForSameRequestId) {
  ASSERT_OK(Cancel(SubmitDirectly()));
  v1::DeleteExperimentRequest request;
  request.set_name("experiments/1");
  request.set_request_id("first");
  ASSERT_OK(Call(&Client::DeleteExperiment, request));
  EXPECT_OK(Call(&Client::DeleteExperiment, request));
  server_.reset();
  server_ = Server::Start(options_).value();
  EXPECT_OK(server_->scheduler().Delete(request));
  for (const auto& [name, request_id] : {std::pair("experiments/1", "second"), std::pair("experiments/1", ""),
                                         std::pair("experiments/2", "first")}) {
    request.set_name(name);
    request.set_request_id(request_id);
    EXPECT_THAT(server_->scheduler().Delete(request), StatusIs(absl::StatusCode::kNotFound));
  }
}

TEST_F(ApiTest, StalledWatchersDoNotBlockOtherCalls) {
  v1::WatchExperimentRequest watch;
  watch.set_name(CreateExperiment().value().name());
  Client stub(client_.transport());
  std::deque<CallContext> contexts;
  std::vector<std::unique_ptr<grpc::ClientReader<v1::WatchExperimentResponse>>> streams(9);
  for (auto& stream : streams)
    stream = stub.WatchExperiment(&contexts.emplace_back(client_, kRpcTimeout), watch);

  // About 22 MB of events, far more than gRPC's flow-control windows buffer.
  v1::ReportAttemptRequest report = LeaseTrial();
  for (int i = 0; i < 1000; ++i) report.add_reports()->set_log(std::string(1500, 'x'));
  for (int call = 0; call < 15; ++call) {
    report.set_offset(int64_t{1000} * call);
    ASSERT_OK(Call(&WorkerStub::ReportAttempt, report));
  }
  ASSERT_OK(Cancel(1));
  int events = 0;
  for (v1::WatchExperimentResponse response; streams.back()->Read(&response);)
    events += response.events_size();
  EXPECT_EQ(events, 15'003);
}

TEST_F(ApiTest, RejectsOversizedRequestsWithBoundedMemory) {
  const ScopedMemoryLimit cap(512 << 20);
  const auto is_rejected_with = [](const std::string& text) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(text));
  };
  v1::CreateExperimentRequest request;
  v1::Spec& spec = *request.mutable_experiment()->mutable_spec() =
      ParseSpecOrDie("differential: {cipher: speck32/64}");
  spec.set_name(std::string(1 << 20, 'x'));
  EXPECT_THAT(Call(&Client::CreateExperiment, request), is_rejected_with("the spec exceeds 262,144 bytes"));
  spec.set_name(std::string(5 << 20, 'x'));
  EXPECT_THAT(Call(&Client::CreateExperiment, request), StatusIs(absl::StatusCode::kResourceExhausted));
  spec.clear_name();
  google::protobuf::Value* value = (*spec.mutable_sweep()->mutable_grid())["seed"].add_values();
  for (int depth = 0; depth < 40; ++depth) value = value->mutable_list_value()->add_values();
  value->set_number_value(1);
  EXPECT_THAT(Call(&Client::CreateExperiment, request), is_rejected_with("sweep.grid"));
  EXPECT_THAT(CreateExperiment("differential: {cipher: speck32/64}\nsweep: {repeats: 10001}"),
              is_rejected_with("10,000"));
  EXPECT_THAT(CreateExperiment("differential: {cipher: speck32/64}\nmodel: {mlp: {widths: [16000, 16000]}}"),
              is_rejected_with("model.mlp.widths"));

  ASSERT_OK(CreateExperiment());
  v1::ReportAttemptRequest report = LeaseTrial();
  (*report.add_reports()->mutable_metric()->mutable_values())[std::string(3000, 'x')] = 1;
  EXPECT_THAT(Call(&WorkerStub::ReportAttempt, report), is_rejected_with("too large"));
  for (int i = 0; i < 16; ++i) ASSERT_OK(UploadArtifact("workers/a", absl::StrCat(i), "abc"));
  EXPECT_THAT(UploadArtifact("workers/a", "more", "abc"), is_rejected_with("16 files at most"));

  CallContext context(worker_, 4 * kRpcTimeout);
  v1::UploadArtifactResponse response;
  WorkerStub stub(worker_.transport());
  const auto stream = stub.UploadArtifact(&context, &response);
  v1::UploadArtifactRequest part;
  part.set_worker("workers/a");
  part.set_attempt_id(report.attempt_id());
  part.set_file_name("0");
  part.set_sha256(std::string(64, 'a'));
  part.set_chunk(std::string(1 << 20, 'x'));
  while (stream->Write(part)) {
  }
  EXPECT_THAT(FromGrpcStatus(stream->Finish()), is_rejected_with("1 GiB at most"));
  EXPECT_EQ(ReadArtifactContents().size(), 16);
}

}  // namespace
}  // namespace discern
