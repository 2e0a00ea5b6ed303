#include <rapidcheck.h>

#include <cstdlib>
#include <map>
#include <set>

#include "common/kinds/prediction/samples.h"
#include "tests/common/sample_generation.h"

namespace discern {
namespace {

Words GenerateOutput(const std::string& generator, size_t count) {
  const v1::Spec spec = ResolveSpecOrDie("seed: 1\nprediction: {generator: " + generator + "}");
  const SymbolGenerator generate_symbols =
      MakeGenerator(spec, spec.prediction().generator(), /*state_index=*/0, TrialResources());
  Words words(count);
  // The output must not depend on how it is divided between calls.
  generate_symbols(std::span(words).first(count / 3));
  generate_symbols(std::span(words).subspan(count / 3));
  return words;
}

// tests/vectors/README.md says where each comes from.
TEST(Generators, MatchReferenceOutput) {
  const std::pair<std::string, Words> cases[] = {
      {"{name: RANDU, state: 1}", {65539, 393225, 1769499, 7077969, 26542323}},
      {"{name: java, state: 42}",
       {static_cast<uint32_t>(-1170105035), 234785527, static_cast<uint32_t>(-1360544799)}},
      {"{name: lcg, multiplier: 214013, increment: 2531011, modulus: 0x100000000, shift: 16, bits: 15, "
       "state: 1}",
       {41, 18467, 6334, 26500}},
      {"{name: xorshift32, state: 2463534242}", {723471715, 2497366906, 2064144800}},
      {"{name: xorshift128, state: [123456789, 362436069, 521288629, 88675123]}",
       {3701687786, 458299110, 2500872618}},
      {"{name: XorShift128+, state: [123456789, 362436069]}",
       {0x1cf622fa, 0x3ade6892f3f0e, 0xd2b8787ed8b6c, 0xf33ceab17662da00}},
      {"{name: xoshiro256starstar, state: [1, 2, 3, 4]}", {11520, 0, 1509978240, 1215971899390074240}},
      {"{name: pcg32, state: [42, 54]}", {0xa15c02b7, 0x7b47f409, 0xba1d3330, 0x83d2f293}},
      {"{name: rc4, state: [1, 2, 3, 4, 5]}", {0xb2, 0x39, 0x63, 0x05, 0xf0, 0x3d, 0xc0, 0x27}},
      {"{name: chacha20, state: [0, 0, 0, 0, 0, 0, 0, 0]}", {0xade0b876, 0x903df1a0, 0xe56a5d40}},
      {"{name: present, state: [0, 0, 0, 0, 0]}", {0x5579c1387b228445}},
      {"{name: aes128, state: [0, 0, 0, 0]}", {0x66e94bd4, 0xef8a2c3b, 0x884cfa59, 0xca342b2e, 0x58e2fcce}},
  };
  for (const auto& [generator, expected] : cases)
    EXPECT_EQ(GenerateOutput(generator, expected.size()), expected) << generator;
  EXPECT_EQ(GenerateOutput("{name: chacha20, state: [0, 0, 0, 0, 0, 0, 0, 0]}", 17).back(), 0xbee7079f);
  EXPECT_EQ(GenerateOutput("{name: minstd, state: 1}", 10'000).back(), 1043618065);
  EXPECT_EQ(GenerateOutput("{name: mt19937, state: 5489}", 10'000).back(), 4123659995);
}

TEST(Generators, GlibcMatchesCLibrary) {
  for (const unsigned seed : {0U, 1U, 123456789U, 0x7fffffffU}) {
    srandom(seed);
    Words expected(1000);
    std::ranges::generate(expected, random);
    EXPECT_EQ(GenerateOutput(absl::StrCat("{name: glibc, state: ", seed, "}"), expected.size()), expected)
        << seed;
  }
}

TEST(Generators, ErrorNamesTheInvalidField) {
  for (const auto& [generator, expected_error] : std::map<std::string, std::string>{
           {"{name: xorshit128}", "did you mean \"xorshift128\""},
           {"{name: lcg, multiplier: 5}", "generator.modulus: is required"},
           {"{name: xorshift128, state: [0, 0, 0, 0]}", "all zeros"},
           {"{name: pcg32, state: 1}", "has 1 number, and pcg32 takes 2"},
           {"{name: minstd, bits: 32}", "generator.bits: must be from 1 to 31"},
           {"{name: mt19937, rounds: 3}", "only for a cipher"}}) {
    EXPECT_THAT(ResolveSpec(ParseSpecOrDie("prediction: {generator: " + generator + "}")),
                StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(expected_error)));
  }
}

TEST(PackedBits, RoundTrip) {
  EXPECT_TRUE(rc::check([](const std::vector<std::pair<uint64_t, uint8_t>>& items) {
    BitPacker packer;
    for (const auto& [value, size] : items)
      packer.Append(value & MakeLowBitMask(1 + size % 64), 1 + size % 64);
    packer.Finish();
    uint64_t first = 0;
    for (const auto& [value, size] : items) {
      RC_ASSERT(ReadBits(packer.words().data(), first, 1 + size % 64) ==
                (value & MakeLowBitMask(1 + size % 64)));
      first += 1 + size % 64;
    }
    RC_ASSERT(packer.words().size() == GetPackedWordCount(first));
  }));
}

// The generator is a counter, so each symbol equals its index.
TEST(Prediction, NoWindowCrossesPartitionBoundary) {
  const std::string yaml =
      "prediction: {generator: {name: lcg, multiplier: 1, increment: 1, modulus: 65536, state: 65535}, "
      "length: 2000}";
  const auto get_label_range = [&](RngStream stream, uint64_t count) {
    std::set<uint64_t> labels;
    for (const Sample& sample : GenerateSamples(yaml, stream, 0, count)) {
      EXPECT_THAT(sample.words,
                  ElementsAre(sample.label - 4, sample.label - 3, sample.label - 2, sample.label - 1));
      labels.insert(sample.label);
    }
    return std::tuple(*labels.begin(), *labels.rbegin(), labels.size());
  };
  EXPECT_EQ(get_label_range(RngStream::kTrain, 1396), std::tuple(4, 1399, 1396));
  EXPECT_EQ(get_label_range(RngStream::kValidation, 196), std::tuple(1404, 1599, 196));
  EXPECT_EQ(get_label_range(RngStream::kTest, 396), std::tuple(1604, 1999, 396));
}

TEST(Uploads, FileRequiresValidUploadEntry) {
  const std::string file = "prediction: {file: {path: data.bin}}\n";
  EXPECT_THAT(
      ResolveSpec(ParseSpecOrDie(file)),
      StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("prediction.file: has no entry in uploads")));
  const std::string prefix =
      file + "uploads: [{file: {path: data.bin}, use: symbols, sha256: " + std::string(64, 'a');
  EXPECT_OK(ResolveSpec(ParseSpecOrDie(prefix + ", count: 5000, bits: 3, range: 6}]")));
  for (const auto& [suffix, expected_error] : std::map<std::string, std::string>{
           {", count: 5000, bits: 65}]", "uploads.bits: "},
           {", count: 1e15, bits: 8}]", "uploads.count: "},
           {", count: 5000, bits: 3, range: 4}]", "uploads.range: "},
           {", count: 9, bits: 8}]", "prediction.file: data.bin is too short"}}) {
    EXPECT_THAT(ResolveSpec(ParseSpecOrDie(prefix + suffix)),
                StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(expected_error)))
        << suffix;
  }
}

}  // namespace
}  // namespace discern
