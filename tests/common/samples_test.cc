#include <rapidcheck.h>

#include <numeric>
#include <set>

#include "common/data/bits.h"
#include "common/kinds/kind.h"
#include "tests/common/sample_generation.h"

namespace discern {
namespace {

// Returns the IVs of the samples [begin, end) of a Speck32/64 indistinguishability experiment, as 32-bit
// numbers.
std::vector<uint64_t> GenerateIvs(const std::string& fields, RngStream stream, uint64_t begin, uint64_t end) {
  std::vector<uint64_t> ivs;
  for (const Sample& sample :
       GenerateSamples("indistinguishability: {cipher: speck32/64, iv_visible: true, " + fields + "}", stream,
                       begin, end)) {
    ivs.push_back(sample.words[0] << 16 | sample.words[1]);
  }
  return ivs;
}

TEST(Samples, DependOnTheIndexAndNotOnTheBatch) {
  for (const std::string yaml :
       {"differential: {cipher: simon96/144, rounds: 9}",
        "indistinguishability: {cipher: speck48/72, mode: ctr, blocks: 3, iv: counter}",
        "siamese: {first: {cipher: {name: speck64/96}}}", "siamese: {first: random, pool_samples: 200}",
        "regression: {sequence_length: 500}"}) {
    const std::vector<Sample> all_samples = GenerateSamples(yaml, RngStream::kTrain, 0, 600);
    EXPECT_TRUE(rc::check([&] {
      const int begin = *rc::gen::inRange(0, 599);
      const int end = *rc::gen::inRange(begin, 600);
      RC_ASSERT(std::ranges::equal(GenerateSamples(yaml, RngStream::kTrain, begin, end),
                                   std::span(all_samples).subspan(begin, end - begin)));
    }));
    EXPECT_NE(GenerateSamples(yaml, RngStream::kValidation, 0, 600), all_samples);
    EXPECT_NE(GenerateSamples(yaml, RngStream::kTest, 0, 600), all_samples);
  }
}

TEST(Samples, LabelsAreBalancedAndIndependentOfIndex) {
  const std::vector<Sample> samples = GenerateSamples(
      "indistinguishability: {cipher: speck32/64, iv: counter}", RngStream::kTrain, 0, 40'000);
  EXPECT_NEAR(std::ranges::count(samples, 1, &Sample::label), 20'000, 400);
  int parity_match_count = 0;
  for (size_t i = 0; i < samples.size(); ++i) parity_match_count += samples[i].label == i % 2 ? 1 : 0;
  EXPECT_NEAR(parity_match_count, 20'000, 400);
}

// Gohr, section 4.1: one round maps the difference 0x0040/0000 to 0x8000/8000 with probability 1.
TEST(Differential, OnlyClassOneHasTheKnownOutputDifference) {
  for (const Sample& sample :
       GenerateSamples("differential: {cipher: speck32/64, rounds: 1}", RngStream::kTrain, 0, 1000)) {
    const Words& w = sample.words;
    EXPECT_EQ((w[0] ^ w[2]) == 0x8000 && (w[1] ^ w[3]) == 0x8000, sample.label == 1);
  }
}

TEST(Differential, RealDifferencesMaskClassZeroAndKeepItsDifference) {
  const auto plain =
      GenerateSamples("differential: {cipher: speck32/64, rounds: 1}", RngStream::kTrain, 0, 1000);
  const auto real = GenerateSamples(
      "differential: {cipher: speck32/64, rounds: 1, real_differences: true, features: derived}",
      RngStream::kTrain, 0, 1000);
  for (size_t i = 0; i < real.size(); ++i) {
    const Words& w = real[i].words;
    EXPECT_EQ(w[0] ^ w[2], 0x8000);
    EXPECT_EQ(w[1] ^ w[3], 0x8000);
    EXPECT_THAT(Words(w.begin() + 6, w.end()), ElementsAre(0x8000, 0x8000, 0x0040, 0));
    EXPECT_EQ(w[0] == plain[i].words[0] && w[1] == plain[i].words[1], real[i].label == 1);
  }
}

TEST(Differential, DerivedFeaturesFollowTheRawWords) {
  const auto raw = GenerateSamples("differential: {cipher: speck32/64, rounds: 2, features: raw}",
                                   RngStream::kTrain, 0, 200);
  const auto derived = GenerateSamples("differential: {cipher: speck32/64, rounds: 2, features: derived}",
                                       RngStream::kTrain, 0, 200);
  for (size_t i = 0; i < raw.size(); ++i) {
    const Words& w = derived[i].words;
    ASSERT_EQ(w.size(), 6);
    EXPECT_EQ(Words(w.begin(), w.begin() + 4), raw[i].words);
    EXPECT_EQ(w[4], std::rotr(static_cast<uint16_t>(w[0] ^ w[1]), 2));
    EXPECT_EQ((w[4] ^ w[5]) == 0x8000, derived[i].label == 1);
  }
}

// Saved models depend on each feature and its index.
TEST(Differential, FeaturesKeepTheirOrder) {
  const auto invert_right_word = [](uint64_t left, uint64_t right) -> uint64_t {
    return std::rotr(static_cast<uint16_t>(left ^ right), 2);
  };
  const auto deep = GenerateSamples("differential: {cipher: speck32/64}", RngStream::kTrain, 0, 50);
  const auto with_xors =
      GenerateSamples("differential: {cipher: speck32/64, xor_features: true}", RngStream::kTrain, 0, 50);
  for (size_t i = 0; i < deep.size(); ++i) {
    const Words& w = deep[i].words;
    const uint64_t first = invert_right_word(w[0], w[1]);
    const uint64_t second = invert_right_word(w[2], w[3]);
    const uint64_t left = std::rotl(static_cast<uint16_t>((w[0] - first) ^ (w[2] - second)), 7);
    EXPECT_EQ(Words(w.begin() + 4, w.end()), (Words{first, second, w[0] ^ w[2], w[1] ^ w[3], first ^ second,
                                                    (first ^ first << 1) & 0xffff}));
    EXPECT_EQ(with_xors[i].words,
              (Words{w[0], w[1], w[2], w[3], first, second, w[0] ^ w[2], w[1] ^ w[3], left, first ^ second}));
  }
}

// Two rounds before the end, the right words of class 1 differ as the plaintexts' do.
TEST(Differential, DeepFeaturesInvertTwoRoundsOfSimon) {
  for (const Sample& sample :
       GenerateSamples("differential: {cipher: simon32/64, rounds: 2}", RngStream::kTrain, 0, 200)) {
    ASSERT_EQ(sample.words.size(), 10);
    EXPECT_EQ(sample.words.back() == 0x40, sample.label == 1);
  }
}

// Speck's first round key is the rightmost key word, and is XORed into both words of the block.
TEST(Differential, BothClassesHaveRelatedKeys) {
  for (const Sample& sample :
       GenerateSamples("differential: {cipher: speck32/64, rounds: 1, key_difference: 0x0102}",
                       RngStream::kTrain, 0, 500)) {
    const Words& w = sample.words;
    EXPECT_EQ((w[0] ^ w[2]) == 0x0102 && (w[1] ^ w[3]) == 0x0102, sample.label == 1);
  }
}

TEST(Differential, EachPairHasTheSampleLabelAndItsOwnFeatures) {
  const auto single =
      GenerateSamples("differential: {cipher: speck32/64, rounds: 1}", RngStream::kTrain, 0, 300);
  for (size_t i = 0; const Sample& sample : GenerateSamples(
                         "differential: {cipher: speck32/64, rounds: 1, pairs: 3, features: derived}",
                         RngStream::kTrain, 0, 300)) {
    const Words& w = sample.words;
    ASSERT_EQ(w.size(), 18);
    EXPECT_EQ(w[0], single[i++].words[0]);
    EXPECT_NE(Words(&w[0], &w[4]), Words(&w[4], &w[8]));
    for (size_t pair = 0; pair < 3; ++pair) {
      EXPECT_EQ((w[4 * pair] ^ w[4 * pair + 2]) == 0x8000 && (w[4 * pair + 1] ^ w[4 * pair + 3]) == 0x8000,
                sample.label == 1);
      EXPECT_EQ(w[12 + 2 * pair], std::rotr(static_cast<uint16_t>(w[4 * pair] ^ w[4 * pair + 1]), 2));
    }
  }
}

TEST(Samples, EveryCipherWorksInEveryKindAndMode) {
  for (const Cipher& cipher : ListCiphers()) {
    std::vector<std::string> specs = {
        "differential: {cipher: " + cipher.name + "}",
        "siamese: {first: {cipher: {keys: fixed, plaintexts: counter, name: " + cipher.name + "}}}"};
    for (const std::string mode : {"cbc", "cfb", "ofb", "ctr"}) {
      if (cipher.key_words > 0)
        specs.push_back("indistinguishability: {blocks: 2, mode: " + mode + ", cipher: " + cipher.name + "}");
    }
    for (const std::string& yaml : specs) {
      double ones = 0;
      double bits = 0;
      for (const Sample& sample : GenerateSamples(yaml, RngStream::kTrain, 0, 256)) {
        for (const uint64_t word : std::span(sample.words).first(cipher.block_words)) {
          ASSERT_LE(word, MakeLowBitMask(cipher.word_bits)) << yaml;
          ones += std::popcount(word);
          bits += cipher.word_bits;
        }
      }
      EXPECT_NEAR(ones / bits, 0.5, 0.03) << yaml;
    }
  }
}

TEST(Indistinguishability, ShortIvIsRepeatedInEachWordAndLongIvFillsLowBits) {
  const std::vector<uint64_t> short_ivs = GenerateIvs("iv_bits: 2", RngStream::kTrain, 0, 200);
  EXPECT_THAT(std::set(short_ivs.begin(), short_ivs.end()),
              ElementsAre(0, 0x00010001, 0x00020002, 0x00030003));
  const std::vector<uint64_t> long_ivs = GenerateIvs("iv_bits: 20", RngStream::kTrain, 0, 200);
  EXPECT_EQ(std::reduce(long_ivs.begin(), long_ivs.end(), uint64_t{0}, std::bit_or()), 0xfffff);
}

TEST(Indistinguishability, CounterIvsOfStreamsAreDisjoint) {
  EXPECT_THAT(GenerateIvs("iv: counter", RngStream::kTrain, 0xffff, 0x10001), ElementsAre(0xffff, 0x10000));
  EXPECT_THAT(GenerateIvs("iv: counter", RngStream::kTrain, 0x3fffffff, 0x40000001),
              ElementsAre(0x3fffffff, 0));
  EXPECT_THAT(GenerateIvs("iv: counter", RngStream::kValidation, 0, 2), ElementsAre(0x40000000, 0x40000001));
  EXPECT_THAT(GenerateIvs("iv: counter", RngStream::kTest, 0, 2), ElementsAre(0x80000000, 0x80000001));
  EXPECT_THAT(GenerateIvs("iv: counter, iv_bits: 4", RngStream::kTest, 3, 5),
              ElementsAre(0x000b000b, 0x00080008));
  EXPECT_THAT(GenerateIvs("iv: counter, mode: ctr, blocks: 3", RngStream::kTrain, 0, 3),
              ElementsAre(0, 3, 6));
}

TEST(Indistinguishability, EcbMatchesTestVector) {
  for (const Sample& sample :
       GenerateSamples("indistinguishability: {cipher: speck32/64, mode: ecb, key: 1918 1110 0908 0100, "
                       "messages: [0x0, 6574 694c]}",
                       RngStream::kTrain, 0, 20)) {
    EXPECT_EQ((sample.words == Words{0xa868, 0x42f2}), sample.label == 1);
  }
}

bool HasIdenticalClasses(const std::string& fields) {
  const v1::Spec spec = ResolveSpecOrDie("indistinguishability: {cipher: speck32/64, " + fields + "}");
  return GetKind(spec).describe(spec).has_identical_classes;
}

TEST(Indistinguishability, DetectsIdenticalClasses) {
  for (const char* fields : {"mode: cbc", "mode: cfb", "mode: ofb", "mode: ctr", "iv: counter", "iv_bits: 20",
                             "iv_bits: 16, messages: [0x0, 0x00050005]", "mode: ecb, messages: [0x5, 0x5]",
                             "mode: cbc, messages: [0x0000000000000007, 0x0000000100000007]",
                             "mode: cfb, messages: [0x0000000000000007, 0x0000000100000007]"}) {
    EXPECT_TRUE(HasIdenticalClasses(fields)) << fields;
  }
  for (const char* fields :
       {"iv_visible: true", "mode: ecb", "iv_bits: 16", "iv_bits: 0", "mode: ctr, iv: counter",
        "mode: ofb, iv_bits: 31", "blocks: 2", "iv: counter, messages: [0x0, 0x10000000]",
        "iv_bits: 20, messages: [0x0, 0x00100000]",
        "mode: ofb, messages: [0x0000000000000007, 0x0000000100000007]"}) {
    EXPECT_FALSE(HasIdenticalClasses(fields)) << fields;
  }
}

TEST(Indistinguishability, ShortIvReportsIdenticalClassesOnlyIfSampleSetsAreEqual) {
  for (const std::string message : {"0x1", "0x00030003", "0x00100010", "0x00010002"}) {
    const std::string fields = "iv_bits: 4, messages: [0x0, " + message + "]";
    std::array<std::set<Words>, 2> classes;
    for (const Sample& sample : GenerateSamples("indistinguishability: {cipher: speck32/64, " + fields + "}",
                                                RngStream::kTrain, 0, 2000)) {
      classes[sample.label].insert(sample.words);
    }
    EXPECT_EQ(HasIdenticalClasses(fields), classes[0] == classes[1]) << message;
  }
}

TEST(Bits, AreUnpackedMostSignificantFirst) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    const int word_bits = *rc::gen::element(16, 24, 32, 48, 64);
    const size_t words = *rc::gen::resize(100, rc::gen::inRange(1, 20));
    const int count = *rc::gen::resize(100, rc::gen::inRange(1, kLanes + 1));
    WordBatch indices;
    std::iota(indices.begin(), indices.end(), 0);
    std::vector<WordBatch> word_batches(words);
    GenerateRandomWords(seed, RngStream::kTrain, indices, word_bits, word_batches);
    std::vector<uint8_t> by_word(words * word_bits * count);
    std::vector<float> by_bit(by_word.size());
    UnpackBitsWordMajor(word_batches, word_bits, count, by_word.data());
    UnpackBitsChannelsLast(word_batches, word_bits, count, by_bit.data());
    for (size_t i = 0; i < by_word.size(); ++i) {
      const size_t bit = i % word_bits;
      const size_t word = i / word_bits % words;
      const size_t lane = i / word_bits / words;
      const uint64_t expected = (word_batches[word][lane] >> (word_bits - 1 - bit)) & 1;
      RC_ASSERT(by_word[i] == expected);
      RC_ASSERT(by_bit[(lane * word_bits + bit) * words + word] == static_cast<float>(expected));
    }
  }));
}

TEST(Shuffle, IsAPermutationThatChangesWithTheEpoch) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    std::vector<uint64_t> identity(*rc::gen::inRange(1, 3000));
    std::iota(identity.begin(), identity.end(), 0);
    std::array<std::vector<uint64_t>, 2> orders = {identity, identity};
    Circuit circuit;
    const Wires in = circuit.AddInputs(2);
    const Wire out = Shuffle(
        identity.size(), GenerateRandomWords(seed, RngStream::kShuffle, in[1], 64, kShuffleKeyCount), in[0]);
    Words wires(circuit.wire_count());
    for (const int epoch : {0, 1}) {
      for (uint64_t& index : orders[epoch]) {
        wires[0] = index;
        wires[1] = epoch;
        for (const Gate& gate : circuit.gates()) ApplyGateToSample(gate, nullptr, wires.data(), 1);
        index = wires[out.index];
      }
    }
    RC_ASSERT(identity.size() < 20 || orders[0] != orders[1]);
    std::ranges::sort(orders[0]);
    RC_ASSERT(orders[0] == identity);
  }));
}

}  // namespace
}  // namespace discern
