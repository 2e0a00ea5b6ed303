#include <map>
#include <set>

#include "common/ciphers/cipher.h"
#include "common/kinds/siamese/samples.h"
#include "common/schema/names.h"
#include "tests/common/sample_generation.h"

namespace discern {
namespace {

std::string MakeSiameseYaml(const std::string& fields) {
  return "siamese: {first: {cipher: {name: speck64/96}}, " + fields + "}";
}

std::set<Words> CollectDistinctWords(const std::vector<Sample>& samples) {
  std::set<Words> words;
  for (const Sample& sample : samples) words.insert(sample.words);
  return words;
}

TEST(Siamese, PoolsGiveBalancedPairsOfDistinctSequences) {
  for (const size_t pool_samples : {200, 300}) {
    const std::vector<Sample> epochs = GenerateSamples(
        MakeSiameseYaml(absl::StrCat("pool_samples: ", pool_samples)), RngStream::kTrain, 0, 40'000);
    std::array<std::multiset<std::pair<Words, Words>>, 2> pairs;
    std::map<std::pair<uint64_t, uint64_t>, int> by_classes;
    for (size_t i = 0; i < epochs.size(); i += 2) {
      EXPECT_NE(epochs[i].words, epochs[i + 1].words);
      pairs[i / 20'000].emplace(epochs[i].words, epochs[i + 1].words);
      ++by_classes[{epochs[i].label, epochs[i + 1].label}];
    }
    EXPECT_EQ(CollectDistinctWords(epochs).size(), pool_samples);
    EXPECT_THAT(by_classes,
                testing::AllOf(testing::SizeIs(4), testing::Each(testing::Pair(testing::_, 5000))));
    EXPECT_EQ(pairs[0], pairs[1]);
    EXPECT_FALSE(std::equal(epochs.begin(), epochs.begin() + 20, epochs.begin() + 20'000));
  }
}

TEST(Siamese, StreamsPartitionSequencesFiftyThirtyTwenty) {
  const std::string yaml = MakeSiameseYaml("sequences: 500");
  std::set<Words> all_sequences;
  for (const auto& [stream, size] :
       {std::pair(RngStream::kTrain, 500), {RngStream::kValidation, 300}, {RngStream::kTest, 200}}) {
    std::set<Words> part = CollectDistinctWords(GenerateSamples(yaml, stream, 0, 30'000));
    EXPECT_EQ(part.size(), size);
    all_sequences.merge(part);
  }
  EXPECT_EQ(all_sequences.size(), 1000);
  const std::vector<Sample> pairs = GenerateSamples(yaml, RngStream::kTrain, 0, 30'000);
  for (size_t i = 0; i < pairs.size(); i += 2) EXPECT_NE(pairs[i].words, pairs[i + 1].words);
}

TEST(Siamese, TaskHasAnchorPositiveAndNegativeSample) {
  const std::string yaml = MakeSiameseYaml("pool_samples: 300");
  const std::vector<Sample> tasks = GenerateSamples(yaml, RngStream::kTest, 0, 3000);
  for (size_t i = 0; i < tasks.size(); i += 3) {
    EXPECT_EQ(tasks[i].label, tasks[i + 1].label);
    EXPECT_NE(tasks[i].label, tasks[i + 2].label);
    EXPECT_NE(tasks[i].words, tasks[i + 1].words);
  }
  const uint64_t independent_task_count = CountIndependentTasks(ResolveSpecOrDie(yaml));
  EXPECT_EQ(independent_task_count, 332);
  EXPECT_EQ(
      CollectDistinctWords(GenerateSamples(yaml, RngStream::kTest, 0, 3 * independent_task_count)).size(),
      3 * independent_task_count);
}

TEST(Siamese, ChainAppliesBothCiphersInOrder) {
  std::vector<WordBatch> blocks(2);
  for (int lane = 0; lane < kLanes; ++lane) blocks[1][lane] = lane % 100;
  FindByName(ListCiphers(), "speck32/64", "", "").value()->Encrypt(3, Broadcast({0, 0, 0, 7}), blocks);
  FindByName(ListCiphers(), "simon32/64", "", "").value()->Encrypt(2, Broadcast({0, 0, 0, 9}), blocks);
  std::set<Words> expected;
  for (int lane = 0; lane < kLanes; ++lane) expected.insert({blocks[0][lane], blocks[1][lane]});

  std::set<Words> actual;
  for (const RngStream stream : {RngStream::kTrain, RngStream::kValidation, RngStream::kTest}) {
    for (const Sample& sample :
         GenerateSamples("siamese: {sequences: 100, first: random, second: {cipher: {name: "
                         "speck32/64, rounds: 3, key: 0x7, "
                         "plaintexts: counter, then: {name: simon32/64, rounds: 2, key: 0x9}}}}",
                         stream, 0, 6000)) {
      if (sample.label == 1) actual.insert(sample.words);
    }
  }
  EXPECT_EQ(actual, expected);
}

TEST(Siamese, EachGameHasAFreshKeyAndComparesWithRandomBits) {
  const v1::Spec spec = ResolveSpecOrDie(
      "seed: 1\nsiamese: {sequences: 15, first: random, second: {cipher: {name: speck64/96, keys: fixed, "
      "plaintexts: counter}}}");
  std::set<uint64_t> answers;
  uint64_t real_oracles = 0;
  ForEachSampleBatch(*MakeGameSource(spec, TrialResources()), RngStream::kTest, 0, 2000,
                     [&](const Samples& samples, uint64_t, int count) {
                       for (int lane = 0; lane < count; lane += 2) {
                         answers.insert(samples.words[0][lane] << 32 | samples.words[1][lane]);
                         real_oracles += samples.labels[lane];
                         EXPECT_EQ(samples.labels[lane + 1], 0);
                       }
                     });
  EXPECT_EQ(answers.size(), 1000);
  EXPECT_NEAR(real_oracles, 500, 60);
}

TEST(Siamese, CiphersWithEqualBlockSizesButDifferentWordSizesAreRejected) {
  EXPECT_THAT(ResolveSpec(ParseSpecOrDie(MakeSiameseYaml("second: {cipher: {name: present}}"))),
              StatusIs(absl::StatusCode::kInvalidArgument,
                       testing::AllOf(testing::StartsWith("siamese.second.cipher.name: present"),
                                      HasSubstr("has 16-bit words, and speck64/96 has 32-bit words"))));
  EXPECT_THAT(
      ResolveSpec(ParseSpecOrDie("siamese: {first: {cipher: {name: speck64/96, then: {name: present}}}}")),
      StatusIs(absl::StatusCode::kInvalidArgument,
               testing::AllOf(testing::StartsWith("siamese.first.cipher.then.name: present"),
                              HasSubstr("must have the same word size"))));
  EXPECT_OK(ResolveSpec(ParseSpecOrDie(MakeSiameseYaml("second: {cipher: {name: simon64/128}}"))));
}

}  // namespace
}  // namespace discern
