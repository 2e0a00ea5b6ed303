// Tests of the files in a state directory: uploads, checkpoints, backups and restores.

#include "server/store/backup.h"
#include "server/store/inputs.h"
#include "tests/server/api_fixture.h"

namespace discern {
namespace {

TEST_F(ApiTest, ArtifactUploadIsValidatedAndListedAfterResult) {
  v1::GetExperimentRequest get;
  get.set_name(CreateExperiment().value().name());
  v1::ReportAttemptRequest report = LeaseTrial();
  EXPECT_THAT(UploadArtifact("workers/a", "../escape", "abc"), StatusIs(absl::StatusCode::kInvalidArgument));
  EXPECT_THAT(UploadArtifact("workers/a", "w.bin", "abd"), StatusIs(absl::StatusCode::kDataLoss));
  EXPECT_THAT(UploadArtifact("workers/b", "w.bin", "abc"), StatusIs(absl::StatusCode::kAborted));
  EXPECT_TRUE(std::filesystem::is_empty(directory_.path() / "artifacts"));
  ASSERT_OK(UploadArtifact("workers/a", "w.bin", "abc"));
  EXPECT_TRUE(Call(&Client::GetExperiment, get).value().trials(0).artifacts().empty());

  *report.add_reports()->mutable_result()->mutable_spec() = lease_.spec();
  ASSERT_OK(Call(&WorkerStub::ReportAttempt, report));
  const v1::Artifact artifact = Call(&Client::GetExperiment, get).value().trials(0).artifacts(0);
  EXPECT_EQ(artifact.name(), "experiments/1/trials/1/artifacts/w.bin");
  EXPECT_EQ(artifact.size_bytes(), 3);
  // FIPS 180-4's digest of "abc".
  EXPECT_EQ(artifact.sha256(), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_F(ApiTest, TrialKeepsLatestValidCheckpointUntilSuccess) {
  ASSERT_OK(CreateExperiment());
  v1::ReportAttemptRequest report = LeaseTrial();
  ASSERT_OK(UploadArtifact("workers/a", "", "abc"));
  ASSERT_OK(UploadArtifact("workers/a", "", "abc"));
  ASSERT_OK(UploadArtifact("workers/a", "left.bin", "abc"));
  EXPECT_THAT(UploadArtifact("workers/a", "", "abd"), StatusIs(absl::StatusCode::kDataLoss));
  EXPECT_THAT(UploadArtifact("workers/b", "", "abc"), StatusIs(absl::StatusCode::kAborted));
  report.add_reports()->mutable_release();
  ASSERT_OK(Call(&WorkerStub::ReportAttempt, report));
  ASSERT_OK(server_->Tick(absl::ZeroDuration()));
  EXPECT_THAT(ReadArtifactContents(), ElementsAre("abc"));

  report = LeaseTrial();
  ASSERT_EQ(lease_.inputs_size(), 1);
  EXPECT_EQ(lease_.inputs(0).name(), "checkpoint");
  *report.add_reports()->mutable_result()->mutable_spec() = lease_.spec();
  ASSERT_OK(Call(&WorkerStub::ReportAttempt, report));
  ASSERT_OK(server_->Tick(absl::ZeroDuration()));
  EXPECT_THAT(ReadArtifactContents(), ElementsAre());
}

TEST_F(ApiTest, StartRemovesOnlyOrphanedUploadFiles) {
  ASSERT_OK(CreateExperiment());
  LeaseTrial();
  ASSERT_OK(UploadArtifact("workers/a", "w.bin", "abc"));
  server_.reset();
  for (const std::string file :
       {"1-x.bin", "checkpoint-1-ff", "data-00.ff.part", "data-00", "2-w.bin", "notes"})
    ASSERT_OK(WriteFile(directory_.path() / "artifacts" / file, file, 0600));
  server_ = Server::Start(options_).value();
  EXPECT_THAT(ReadArtifactContents(), testing::UnorderedElementsAre("abc", "2-w.bin", "notes"));
}

TEST_F(ApiTest, CopiedStateDirectoryNeverReusesExperimentId) {
  const TemporaryDirectory empty_backup;
  ASSERT_OK(store::CopyStateDirectory(directory_.path(), empty_backup.path()));
  SubmitDirectly();
  const TemporaryDirectory backup;
  ASSERT_OK(store::CopyStateDirectory(directory_.path(), backup.path()));
  int64_t last_id = SubmitDirectly();

  const TemporaryDirectory restored;
  const TemporaryDirectory restored_again;
  ASSERT_OK(store::CopyStateDirectory(backup.path(), restored.path()));
  ASSERT_OK(store::CopyStateDirectory(backup.path(), restored_again.path()));
  for (const TemporaryDirectory* copy : {&restored, &restored_again, &backup, &empty_backup}) {
    Server::Options options;
    options.state_directory = copy->path();
    server_.reset();
    // Keeps the rate of submits below the 1,000 a second that SkipIdsIfCopied allows.
    absl::SleepFor(absl::Milliseconds(3));
    server_ = Server::Start(options).value();
    const int64_t first_id = SubmitDirectly();
    EXPECT_GT(first_id, last_id);
    server_.reset();
    server_ = Server::Start(options).value();
    last_id = SubmitDirectly();
    EXPECT_EQ(last_id, first_id + 1);
  }
}

TEST_F(ApiTest, RejectedSubmitDeletesUploadUnlessAnotherClientNeedsIt) {
  // Two clients upload the same data.
  ASSERT_OK(UploadData("samples"));
  ASSERT_OK(UploadData("samples"));
  EXPECT_THAT(CreateScoring("samples"), StatusIs(absl::StatusCode::kInvalidArgument));
  EXPECT_THAT(ReadArtifactContents(), ElementsAre("samples"));
  EXPECT_THAT(CreateScoring("samples"), StatusIs(absl::StatusCode::kInvalidArgument));
  EXPECT_THAT(ReadArtifactContents(), ElementsAre());

  CreateFinishedExperiment();
  ASSERT_OK(UploadData("samples"));
  ASSERT_OK(CreateScoring("samples"));
  ASSERT_OK(UploadData("samples"));
  EXPECT_THAT(CreateExperiment("start_from: 9\nscoring: {data: " + Sha256().Update("samples").Finish() + "}"),
              StatusIs(absl::StatusCode::kInvalidArgument));
  EXPECT_THAT(ReadArtifactContents(), testing::UnorderedElementsAre("abc", "samples"));
}

TEST_F(ApiTest, UnusedUploadExpiresAfterOneDay) {
  ASSERT_OK(UploadData("samples"));
  const auto set_age = [&](absl::Duration age) {
    ASSERT_OK(server_->database().Write([&](Sql& sql) {
      sql.Run("UPDATE pending_uploads SET upload_time = ?", absl::ToUnixMicros(absl::Now() - age));
      return absl::OkStatus();
    }));
    // The first pass deletes the row, and the second the file.
    for (int pass = 0; pass < 2; ++pass) ASSERT_OK(server_->Tick(absl::ZeroDuration()));
  };
  set_age(absl::Hours(23));
  EXPECT_THAT(ReadArtifactContents(), ElementsAre("samples"));
  set_age(absl::Hours(25));
  EXPECT_THAT(ReadArtifactContents(), ElementsAre());
}

TEST_F(ApiTest, BackupCopiesIntactFilesAndUploadRepairsCorruptOnes) {
  CreateFinishedExperiment();
  const auto get_path = [](const std::string& content) {
    return "artifacts/" + store::GetDataFileName(Sha256().Update(content).Finish());
  };
  for (const std::string content : {"corrupt", "missing", "intact"}) ASSERT_OK(UploadData(content));
  ASSERT_OK(WriteFile(directory_.path() / get_path("corrupt"), "borrupt", 0600));
  std::filesystem::remove(directory_.path() / get_path("missing"));
  const std::string plugin = "plugins/" + Sha256().Update("code").Finish() + ".so";
  ASSERT_OK(CreatePrivateDirectory(directory_.path() / "plugins"));
  ASSERT_OK(WriteFile(directory_.path() / plugin, "bode", 0600));
  ASSERT_OK(WriteFile(directory_.path() / "plugins/own.so", "own", 0600));

  const TemporaryDirectory partial;
  EXPECT_THAT(store::CopyStateDirectory(directory_.path(), partial.path()),
              StatusIs(absl::StatusCode::kDataLoss,
                       testing::AllOf(HasSubstr("except 3 "), HasSubstr(get_path("corrupt")),
                                      HasSubstr(get_path("missing")), HasSubstr(plugin))));
  EXPECT_FALSE(std::filesystem::exists(partial.path() / get_path("corrupt")));
  EXPECT_EQ(ReadFile(partial.path() / get_path("intact"), 100).value(), "intact");
  EXPECT_EQ(ReadFile(partial.path() / "artifacts/1-weights.safetensors", 100).value(), "abc");
  EXPECT_EQ(ReadFile(partial.path() / "plugins/own.so", 100).value(), "own");
  EXPECT_TRUE(std::filesystem::exists(partial.path() / store::kDatabaseFile));

  for (const std::string content : {"corrupt", "missing"}) ASSERT_OK(UploadData(content));
  ASSERT_OK(WriteFile(directory_.path() / plugin, "code", 0600));
  const TemporaryDirectory complete;
  EXPECT_OK(store::CopyStateDirectory(directory_.path(), complete.path()));
  EXPECT_EQ(ReadFile(complete.path() / get_path("corrupt"), 100).value(), "corrupt");
  EXPECT_EQ(std::filesystem::last_write_time(complete.path() / plugin),
            std::filesystem::last_write_time(directory_.path() / plugin));
}

}  // namespace
}  // namespace discern
