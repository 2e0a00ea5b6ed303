#include "common/schema/names.h"

#include "common/ciphers/cipher_fields.h"
#include "common/schema/field_error.h"
#include "tests/support.h"

namespace discern {
namespace {

absl::StatusOr<size_t> FindTestCommand(std::string_view query) {
  const std::vector<std::string> commands = {"run", "list", "table", "download"};
  return FindName(commands, query, "command", "");
}

absl::Status LookUpCipher(std::string_view query) { return FindCipher(v1::Spec(), query, "cipher").status(); }

auto SuggestsName(std::string_view name) {
  return StatusIs(absl::StatusCode::kInvalidArgument,
                  HasSubstr(absl::StrCat("did you mean \"", name, "\"?")));
}

TEST(FindName, IgnoresLetterCaseAndPunctuation) {
  EXPECT_EQ(FindTestCommand("Down-Load").value(), 3U);
  EXPECT_OK(LookUpCipher("SPECK-32-64"));
}

TEST(FindName, DistinguishesPlusAndStar) {
  const std::vector<std::string> names = {"xorshift", "xorshift+", "xorshift*"};
  for (size_t i = 0; i < names.size(); ++i) EXPECT_EQ(FindName(names, names[i], "generator", "").value(), i);
}

TEST(FindName, CountsTranspositionAsOneEdit) {
  EXPECT_EQ(FindTestCommand("tabel").status().message(),
            R"(unknown command "tabel"; did you mean "table"? (valid: run, list, table, download))");
  EXPECT_THAT(FindTestCommand("rnu"), SuggestsName("run"));
}

TEST(FindName, AllowsOneEditPerThreeCharacters) {
  EXPECT_THAT(FindTestCommand("lst"), SuggestsName("list"));
  EXPECT_THAT(FindTestCommand("dxwnlxad"), SuggestsName("download"));
  EXPECT_THAT(FindTestCommand("dxwxlxad").status().message(), Not(HasSubstr("did you mean")));
}

TEST(FindName, PrefersNameThatStartsWithQuery) {
  EXPECT_THAT(LookUpCipher("speck"), SuggestsName("speck32/64"));
  EXPECT_THAT(LookUpCipher("speck64"), SuggestsName("speck64/96"));
}

TEST(FindName, SuggestsNothingForDissimilarQuery) {
  for (const std::string_view query : {"", "t", "help", "frobnicate"}) {
    EXPECT_EQ(FindTestCommand(query).status().message(),
              absl::StrCat("unknown command \"", query, "\" (valid: run, list, table, download)"));
  }
}

TEST(FindName, RejectsEveryQueryIfThereAreNoNames) {
  EXPECT_EQ(FindName({}, "layers", "field", "model").status().message(),
            R"(model: unknown field "layers" (no field is valid here))");
}

TEST(FindCipher, UnknownCipherErrorHasPathAndMentionsCatalogAndPlugins) {
  const absl::Status error = LookUpCipher("blowfish");
  EXPECT_TRUE(IsUnknownCipherError(error));
  EXPECT_EQ(GetErrorPath(error), "cipher");
  EXPECT_THAT(error.message(),
              testing::AllOf(testing::StartsWith(R"(cipher: unknown cipher "blowfish" (`discern catalog`)"),
                             HasSubstr("--plugin")));
  EXPECT_FALSE(IsUnknownCipherError(FindTestCommand("blowfish").status()));
}

}  // namespace
}  // namespace discern
