#include "server/store/database.h"

#include "common/base/file.h"
#include "server/store/local_disk.h"
#include "tests/support.h"

namespace discern {
namespace {

constexpr std::array kMigrations = {"CREATE TABLE t (a INTEGER UNIQUE)",
                                    "ALTER TABLE t ADD b INTEGER DEFAULT 7"};

absl::Status Insert(Database& database, int value, const absl::Status& outcome = absl::OkStatus()) {
  return database.Write([&](Sql& sql) {
    sql.Run("INSERT INTO t (a) VALUES (?)", value);
    return outcome;
  });
}

int64_t QueryInteger(Database& database, const char* query) {
  int64_t value = 0;
  EXPECT_OK(database.Read([&](Sql& sql) {
    value = sql.Run(query);
    return absl::OkStatus();
  }));
  return value;
}

class DatabaseTest : public testing::Test {
 protected:
  TemporaryDirectory directory_;
  std::filesystem::path path_ = directory_.path() / "test.db";
};

TEST_F(DatabaseTest, AppliesOnlyMissingMigrations) {
  ASSERT_OK(Insert(*Database::Open(path_, std::span(kMigrations).first(1)).value(), 1));
  EXPECT_EQ(QueryInteger(*Database::Open(path_, kMigrations).value(), "SELECT a + b FROM t"), 8);
}

TEST_F(DatabaseTest, FailedMigrationIsRolledBack) {
  EXPECT_FALSE(
      Database::Open(path_, std::array{kMigrations[0], "ALTER TABLE t ADD b INTEGER; nonsense"}).ok());
  EXPECT_EQ(QueryInteger(*Database::Open(path_, kMigrations).value(), "PRAGMA user_version"), 2);
}

TEST_F(DatabaseTest, RejectsNewerFormatWithoutModifyingIt) {
  ASSERT_OK(Insert(*Database::Open(path_, kMigrations).value(), 1));
  const std::string before = ReadFile(path_, 1 << 20).value();
  EXPECT_THAT(Database::Open(path_, std::span(kMigrations).first(1)),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("upgrade")));
  EXPECT_EQ(ReadFile(path_, 1 << 20).value(), before);
}

TEST_F(DatabaseTest, KeepsExactlyTheWritesThatItAcknowledged) {
  const auto database = Database::Open(path_, kMigrations).value();
  {
    std::vector<std::jthread> threads(8);
    for (int thread = 0; thread < 8; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (int i = 50 * thread; i < 50 * (thread + 1); ++i) {
          EXPECT_EQ(Insert(*database, i, i % 2 == 0 ? absl::OkStatus() : absl::AbortedError("")).ok(),
                    i % 2 == 0);
        }
      });
    }
  }
  EXPECT_EQ(QueryInteger(*database, "SELECT count(*) FROM t"), 200);
  EXPECT_EQ(QueryInteger(*database, "SELECT count(*) FROM t WHERE a % 2 = 1"), 0);
}

TEST_F(DatabaseTest, ContinuesAfterSqlError) {
  const auto database = Database::Open(path_, kMigrations).value();
  ASSERT_OK(Insert(*database, 1));
  EXPECT_THAT(Insert(*database, 1), StatusIs(absl::StatusCode::kInternal, HasSubstr("UNIQUE")));
  EXPECT_OK(Insert(*database, 2));
  EXPECT_EQ(QueryInteger(*database, "SELECT sum(a) FROM t"), 3);
}

// A test cannot simulate a power failure, so this checks the settings under which SQLite syncs its log at
// each commit.
TEST_F(DatabaseTest, CommitsAreSynchronous) {
  EXPECT_OK(Database::Open(path_, kMigrations).value()->Write([](Sql& sql) {
    EXPECT_EQ(sql.Run("PRAGMA synchronous"), 2);
    EXPECT_EQ(sql.Run("SELECT journal_mode = 'wal' FROM pragma_journal_mode"), 1);
    return absl::OkStatus();
  }));
}

TEST_F(DatabaseTest, ReportsFullDiskAndRecoversWhenSpaceIsAvailable) {
  const auto database = Database::Open(path_, kMigrations).value();
  const auto write = [&](const char* statement) {
    return database->Write([&](Sql& sql) {
      sql.Run(statement);
      return absl::OkStatus();
    });
  };
  constexpr const char* kLarge = "INSERT INTO t (b) VALUES (zeroblob(1e6))";
  ASSERT_OK(write("PRAGMA max_page_count = 20"));
  EXPECT_THAT(write(kLarge), StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("disk is full")));
  ASSERT_OK(write("PRAGMA max_page_count = 2000"));
  EXPECT_OK(write(kLarge));
  EXPECT_EQ(QueryInteger(*database, "SELECT count(*) FROM t"), 1);
}

TEST_F(DatabaseTest, RejectsDirectoryOnNetworkFileSystem) {
  ASSERT_OK(
      WriteFile(path_,
                "/dev/sda / ext4 rw 0 0\nfiler:/h /no-home nfs4 rw 0 0\n/dev/sdb /no-home/local xfs rw 0 0\n"
                "me@host: /my\\040files fuse.sshfs rw 0 0\n",
                0600));
  std::filesystem::create_symlink("/", directory_.path() / "link");
  for (const std::filesystem::path& directory : std::vector<std::filesystem::path>{
           "/no-home", "/no-home/me/state", "/my files/x", directory_.path() / "link/no-home"})
    EXPECT_THAT(store::CheckLocalDisk(directory, path_),
                StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("network file system")))
        << directory;
  EXPECT_OK(store::CheckLocalDisk("/no-home/local/state", path_));
  EXPECT_OK(store::CheckLocalDisk("/no-homes", path_));
}

}  // namespace
}  // namespace discern
