#include <rapidcheck.h>

#include <set>

#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "common/planning/trials.h"
#include "common/schema/field_error.h"
#include "common/schema/hex.h"
#include "common/schema/writer.h"
#include "tests/support.h"

namespace discern {
namespace {

constexpr const char* kSpec = R"(seed: 1
differential:
  cipher: speck32/64
  rounds: 5
  difference: 0x00400000
model:
  resnet: {depth: 1}
training: {samples: 1e7, epochs: 1, batch_size: 5000}
)";

std::string ReplaceInSpec(std::string_view from, std::string_view to) {
  return absl::StrReplaceAll(kSpec, {{from, to}});
}

// Returns "line N: message" if `yaml` is not a valid spec, and "" otherwise.
std::string GetSpecError(const std::string& yaml) {
  v1::Spec spec;
  FieldLines lines;
  absl::Status status = ReadSpec(yaml, spec, lines);
  if (status.ok()) status = PlanTrials(spec).status();
  if (status.ok()) return "";
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  return absl::StrCat("line ", lines[GetErrorPath(status)], ": ", status.message());
}

TEST(Spec, EquivalentSpellingsResolveToSameSpec) {
  const std::string expected = ToJson(ResolveSpecOrDie(kSpec));
  for (const std::string& yaml :
       {"\xef\xbb\xbf" + ReplaceInSpec("\n", "\r\n"), "---\n" + ReplaceInSpec("\n", "  # note\n\n") + "...\n",
        ReplaceInSpec("1e7", "10_000_000"), ReplaceInSpec("1e7", "\"10000000\""),
        ReplaceInSpec("1e7", "1.0E+7"), ReplaceInSpec("speck32/64", "SPECK 32_64"),
        ReplaceInSpec("batch_size", "Batch-Size"), ReplaceInSpec("0x00400000", "0X400000"),
        ReplaceInSpec("0x00400000", "0x0040/0000"), ReplaceInSpec("0x00400000", "0040 0000"),
        ReplaceInSpec("0x00400000", "(0x40, 0x0)"), ReplaceInSpec("0x00400000", "00400000"),
        ReplaceInSpec("\n  resnet: {depth: 1}", " ResNet"), ReplaceInSpec(" {depth: 1}", ""),
        ToJson(ParseSpecOrDie(kSpec))}) {
    EXPECT_EQ(ToJson(ResolveSpecOrDie(yaml)), expected) << yaml;
  }
}

TEST(Spec, LongRunsOnAGpuGetLargerDefaultBatches) {
  const auto get_batch_size = [](const std::string& device, const std::string& training) {
    return ResolveSpecOrDie(absl::StrCat("differential: {cipher: speck32/64}\ndevice: ", device,
                                         "\ntraining: {", training, "}"))
        .training()
        .batch_size();
  };
  EXPECT_EQ(get_batch_size("any", "max_seconds: 60"), 4000);
  EXPECT_EQ(get_batch_size("cpu", "samples: 1e9"), 4000);
  EXPECT_EQ(get_batch_size("gpu", "max_seconds: 60"), 10'000);
  EXPECT_EQ(get_batch_size("gpu", "samples: 1e9"), 10'000);
  EXPECT_EQ(get_batch_size("gpu", "samples: 1e6"), get_batch_size("cpu", "samples: 1e6"));
  EXPECT_EQ(get_batch_size("gpu", "max_seconds: 60, batch_size: 300"), 300);
}

TEST(Spec, ErrorsNameTheFieldTheLineAndTheNearestName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {ReplaceInSpec("rounds", "ronuds"),
       R"(line 4: differential.ronuds: unknown field "ronuds"; did you mean "rounds"?)"},
      {ReplaceInSpec("speck32/64", "spek32/64"),
       R"(line 3: differential.cipher: unknown cipher "spek32/64"; did you mean "speck32/64"?)"},
      {"indistinguishability:\n cipher: simon32/64\n mode: cbd",
       R"(line 3: indistinguishability.mode: unknown mode "cbd"; did you mean "cbc"?)"},
      {ReplaceInSpec("epochs: 1", "loss: mae"),
       R"(line 8: training.loss: unknown value "mae"; did you mean "mse"?)"},
      {ReplaceInSpec("rounds: 5", "rounds: 23"),
       "line 4: differential.rounds: speck32/64 takes 1 to 22 rounds, not 23"},
      {ReplaceInSpec("rounds: 5", "rounds: 0"),
       "line 4: differential.rounds: speck32/64 takes 1 to 22 rounds, not 0"},
      {ReplaceInSpec("rounds: 5", "rounds: -5"), "line 4: differential.rounds: \"-5\" is not a whole number"},
      {ReplaceInSpec("rounds: 5", "rounds: 5.5"),
       "line 4: differential.rounds: \"5.5\" is not a whole number"},
      {ReplaceInSpec("rounds: 5", "rounds: 4294967301"),
       "line 4: differential.rounds: \"4294967301\" is too large"},
      {ReplaceInSpec("rounds: 5", "rounds: [5]"), "line 4: differential.rounds: needs a single value"},
      {ReplaceInSpec("rounds: 5", "rounds: 5\n  Rounds: 6"), "line 5: differential.rounds: is given twice"},
      {ReplaceInSpec("0x00400000", "0x100400000"),
       "line 5: differential.difference: \"0x100400000\" is wider than 32 bits"},
      {ReplaceInSpec("0x00400000", "4194304"),
       "line 5: differential.difference: \"4194304\" could be decimal or hex"},
      {ReplaceInSpec("0x00400000", "33554432"),
       "line 5: differential.difference: \"33554432\" could be decimal or hex"},
      {"indistinguishability: {cipher: speck32/64, key: 0x191811100908010}",
       "key: has 15 hex digits, and speck32/64 needs 16"},
      {ReplaceInSpec("0x00400000", "0x0"), "line 5: differential.difference: must not be 0"},
      {ReplaceInSpec("0x00400000", "0xZZ"), "line 5: differential.difference: \"0xZZ\" is not hex"},
      {ReplaceInSpec("  rounds: 5", "   rounds: 5"), "line 4: invalid YAML"},
      {ReplaceInSpec("  ", "\t"), "indent with spaces, not tabs"},
      {ReplaceInSpec("rounds: 5",
                     "rounds:\xc2\xa0"
                     "5"),
       "no-break spaces"},
      {ReplaceInSpec("model:", "indistinguishability: {}\nmodel:"),
       "line 6: indistinguishability: cannot be combined with differential"},
      {ReplaceInSpec("model:", "---\nmodel:"), "line 7: a second YAML document"},
      {ReplaceInSpec("epochs: 1", "learning_rate: .nan"),
       "line 8: training.learning_rate: \".nan\" is not a number"},
      {ReplaceInSpec("5000", "1"), "line 8: training.batch_size: must be from 2 to 1,000,000, not 1"},
      {ReplaceInSpec("samples: 1e7, epochs: 1", "max_seconds: 5, reuse_samples: true"),
       "line 8: training.reuse_samples: needs epochs"},
      {ReplaceInSpec("seed: 1", "name: \xff"), "line 1: name: is not valid UTF-8"},
      {"indistinguishability: {cipher: speck32/64, messages: [0x0, 0x123456789]}",
       "is not 1 to 16 whole blocks of 32 bits"},
      {"", "needs one kind of experiment"},
      {"- 1", "needs fields"},
  };
  for (const auto& [yaml, expected_error] : cases)
    EXPECT_THAT(GetSpecError(yaml), HasSubstr(expected_error)) << yaml;
}

TEST(Spec, ParsesJsonEscapes) {
  EXPECT_EQ(ParseSpecOrDie(R"({"name": "\u00e9 \ud83d\udd11 \\ud83d\\udd11"})").name(),
            R"(é 🔑 \ud83d\udd11)");
}

TEST(Spec, RejectsUnboundedNestingAndAliasExpansion) {
  EXPECT_THAT(GetSpecError("name: " + std::string(30'000, '[')), HasSubstr("nested too deeply"));
  EXPECT_THAT(GetSpecError("sweep: {grid: {seed: &a [*a]}}"), HasSubstr("nested too deeply"));
  std::string alias_bomb = "sweep:\n grid:\n  k0: &k0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int i = 1; i < 11; ++i) {
    absl::StrAppend(&alias_bomb, "  k", i, ": &k", i, " [");
    for (int copy = 0; copy < 9; ++copy) absl::StrAppend(&alias_bomb, "*k", i - 1, ", ");
    alias_bomb += "]\n";
  }
  EXPECT_THAT(GetSpecError(alias_bomb), HasSubstr("aliases expand past the size limit"));
}

TEST(Spec, MutatedTextNeverCrashesAndErrorsArePrintable) {
  EXPECT_TRUE(rc::check([](const std::vector<std::pair<uint16_t, char>>& mutations) {
    for (const auto& [position, byte] : mutations) {
      std::string yaml = kSpec;
      yaml[position % yaml.size()] = byte;
      const std::string error = GetSpecError(yaml);
      RC_ASSERT(error == EscapeControlCharacters(error));
    }
  }));
}

TEST(Spec, ResolvedSpecRoundTripsThroughYamlAndJson) {
  for (const std::string yaml :
       {kSpec,
        "seed: 1\nsiamese: {first: {cipher: {name: simon32/64, keys: fixed, then: {name: speck32/64}}}, "
        "pool_samples: 200}",
        "regression: {lcg: {multiplier: 6364136223846793005, modulus: 0}}",
        "regression: power_map\nmodel: forecast",
        "differential: {cipher: speck32/64}\nmodel: {cnn: {dense: 9, dense_layers: 3}}",
        "differential: {cipher: speck32/64}\nmodel: {lstm: {dense_layers: 0}}",
        "name: 'null'\ndifferential: {cipher: simon128/256}\ntraining: "
        "{max_seconds: 0.1, learning_rate: 0.30000000000000004}",
        "name: \"a: #b\\n\\e\"\nseed: 18446744073709551615\nindistinguishability: "
        "{cipher: speck96/144, blocks: 2}\nmodel: mlp",
        "seed: 0\nindistinguishability: {cipher: speck32/64, mode: ecb, iv_bits: "
        "3}\ntraining: {schedule: constant}",
        "differential: {cipher: speck32/64}\ntraining: {schedule: {piecewise: "
        "{points: [{step: 0, scale: 0}, {step: 9, scale: 1e-9}]}}}"}) {
    const v1::Spec spec = ResolveSpecOrDie(yaml);
    EXPECT_EQ(ToJson(ResolveSpecOrDie(ToYaml(spec))), ToJson(spec));
    EXPECT_EQ(ToJson(ResolveSpecOrDie(ToJson(spec))), ToJson(spec));
  }
}

TEST(Spec, SetFieldReplacesInsteadOfMerging) {
  v1::Spec spec = ParseSpecOrDie(kSpec);
  EXPECT_EQ(SetField(spec, "Training", "{epochs: 3}").value(), "training");
  EXPECT_EQ(spec.training().epochs(), 3);
  EXPECT_FALSE(spec.training().has_samples());
  ASSERT_OK(SetField(spec, "model.mlp.widths", "[8, 4]"));
  ASSERT_OK(SetField(spec, "model.mlp.widths", "[2]"));
  EXPECT_THAT(spec.model().mlp().widths(), ElementsAre(2));
  ASSERT_OK(SetField(spec, "differential.rounds", "null"));
  EXPECT_FALSE(spec.differential().has_rounds());
  EXPECT_THAT(SetField(spec, "seed.x", "1"),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("set its entire value")));
}

TEST(Spec, RejectsUnknownFieldsAndEnumValues) {
  v1::Spec spec = ParseSpecOrDie(kSpec);
  spec.mutable_training()->set_loss(static_cast<v1::Training::Loss>(99));
  EXPECT_THAT(ResolveSpec(spec), StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("training.loss")));
  spec = ParseSpecOrDie(kSpec);
  spec.mutable_model()->mutable_unknown_fields()->AddVarint(99, 1);
  EXPECT_THAT(ResolveSpec(spec),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("model: has a field")));
}

TEST(Hex, RoundTrips) {
  EXPECT_TRUE(rc::check([] {
    const int word_bits = *rc::gen::element(16, 24, 32, 48, 64);
    Words words = *rc::gen::nonEmpty<Words>();
    for (uint64_t& word : words) word >>= 64 - word_bits;
    RC_ASSERT(ParseHex(FormatHex(words, word_bits), word_bits, static_cast<int>(words.size()), "").value() ==
              words);
  }));
}

TEST(Spec, TopLevelCommaIsRejectedWithoutInfiniteLoop) {
  for (const char* text : {",", "{\"seed\": 1},", "[a], b", "---\n,"})
    EXPECT_THAT(GetSpecError(text), HasSubstr("unexpected comma or other punctuation outside a value"))
        << text;
  v1::Spec spec;
  EXPECT_THAT(SetField(spec, "model.mlp.widths", "[1],[2]"), StatusIs(absl::StatusCode::kInvalidArgument));
}

TEST(Trials, SingleTrialKeepsTheSeed) {
  const std::vector<v1::Trial> trials = PlanTrials(ParseSpecOrDie(kSpec)).value();
  ASSERT_EQ(trials.size(), 1);
  EXPECT_EQ(ToJson(trials[0].spec()), ToJson(ResolveSpecOrDie(kSpec)));
}

TEST(Trials, EachGridTrialHasItsOwnSeedAndDefaults) {
  const v1::Spec spec = ParseSpecOrDie(
      "seed: 1\ndifferential: {}\nsweep:\n repeats: 2\n grid:\n"
      "  differential.difference: [0x00400000, 00000010]\n  differential.cipher: [speck32/64, simon32/64]");
  std::vector<std::string> settings;
  std::set<uint64_t> seeds;
  const std::vector<v1::Trial> trials = PlanTrials(ParseSpecOrDie(ToYaml(spec))).value();
  for (const v1::Trial& trial : trials) {
    settings.push_back(
        absl::StrCat(trial.spec().differential().rounds(), " ", trial.spec().differential().difference()));
    seeds.insert(trial.spec().seed());
  }
  EXPECT_THAT(settings, ElementsAre("22 0x00400000", "22 0x00400000", "22 0x00000010", "22 0x00000010",
                                    "32 0x00400000", "32 0x00400000", "32 0x00000010", "32 0x00000010"));
  EXPECT_EQ(seeds.size(), 8);
}

TEST(Trials, GridKeepsExplicitSeedsAndSetsSections) {
  const auto trials =
      PlanTrials(ParseSpecOrDie(absl::StrCat(
                     kSpec, "sweep: {grid: {seed: [9007199254740993], model: [mlp, {resnet: {depth: 3}}]}}")))
          .value();
  ASSERT_EQ(trials.size(), 2);
  EXPECT_EQ(trials[0].spec().seed(), 9007199254740993);
  EXPECT_TRUE(trials[0].spec().model().has_mlp());
  EXPECT_EQ(trials[1].spec().model().resnet().depth(), 3);
}

TEST(Trials, InvalidGridErrorNamesItsLine) {
  const auto get_grid_error = [](const std::string& entry) {
    return GetSpecError(absl::StrCat(kSpec, "sweep:\n repeats: 5000\n grid:\n  ", entry));
  };
  EXPECT_THAT(get_grid_error("differential.round: [1]"),
              HasSubstr("line 12: sweep.grid.differential.round: differential.round: unknown field"));
  EXPECT_THAT(get_grid_error("differential.rounds: [40]"),
              HasSubstr("line 12: sweep.grid.differential.rounds: with differential.rounds=40"));
  EXPECT_THAT(get_grid_error("differential.rounds: []"), HasSubstr("has no values"));
  EXPECT_THAT(get_grid_error("differential.rounds: [1, 2, 3]"), HasSubstr("more than 10,000 trials"));
  EXPECT_THAT(get_grid_error("sweep.repeats: [1]"), HasSubstr("cannot vary itself"));
}

}  // namespace
}  // namespace discern
