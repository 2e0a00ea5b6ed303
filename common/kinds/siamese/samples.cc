#include "common/kinds/siamese/samples.h"

#include <algorithm>
#include <array>

#include "common/data/symbol_stream.h"
#include "common/kinds/siamese/sequences.h"

namespace discern {
namespace {

// The range of each source's shuffled sequences that belongs to `stream`: 50% for training, 30% for
// validation and 20% for the test.
struct SequenceSplit {
  SequenceSplit(uint64_t sequences, RngStream stream) {
    const std::array<uint64_t, 4> ends = {0, sequences / 2, sequences * 4 / 5, sequences};
    first = ends[static_cast<int>(stream)];
    size = ends[static_cast<int>(stream) + 1] - first;
  }

  // Two tasks, one for each class of anchor, take three sequences of each source.
  uint64_t disjoint_task_count() const { return size / 3 * 2; }

  uint64_t first;
  uint64_t size;
};

// Identifies one sequence by its source (0 or 1) and its position within a split.
struct SequenceRef {
  Wire source;
  Wire position;
};

// The base of the sample sources that take each sample from `siamese.first` (label 0) or `siamese.second`
// (label 1).
class SequencePairSource : public CircuitSource {
 public:
  SequencePairSource(const v1::Spec& spec, const TrialResources& resources)
      : spec_(spec), resources_(resources), shape_(GetSequenceShape(spec)), table_(spec, resources) {}

  SampleShape shape() const override { return shape_; }

 protected:
  // Returns a sequence of the source that `label` selects. `streams` has each source's RNG stream, and the
  // other parameters are those of TraceSequence. A generator or a file supplies its sequence number
  // `counter`.
  SampleWires TraceLabelledSequence(Wire label, std::array<RngStream, 2> streams, Wire number, Wire counter,
                                    bool fresh_keys) const {
    const auto trace = [&](int side, const v1::SequenceSource& source) {
      return StreamDescriptor::HasStream(source)
                 ? table_.Trace(side, counter)
                 : TraceSequence(spec_, resources_, source, streams[side], number, counter, fresh_keys);
    };
    return {label, Select(label, trace(0, section().first()), trace(1, section().second()))};
  }

  uint64_t seed() const { return spec_.seed(); }
  const v1::Siamese& section() const { return spec_.siamese(); }

 private:
  const v1::Spec spec_;
  const TrialResources resources_;
  const SampleShape shape_;
  const SequenceTable table_;
};

// Pairs for training, and one-shot tasks for validation and the test, as Task::kSimilarity describes.
class SiameseSource : public SequencePairSource {
 public:
  using SequencePairSource::SequencePairSource;

  uint64_t training_period() const override {
    return section().pool_samples() != 0 ? 2 * kPoolPairs : UINT64_MAX;
  }

  SampleWires Trace(RngStream stream, Wire index) const override {
    const SequenceSplit split(section().sequences(), stream);
    const SequenceRef sequence = stream != RngStream::kTrain ? SelectTaskMember(stream, split, index)
                                 : section().pool_samples() != 0
                                     ? SelectPoolPairMember(index / 2, index % 2)
                                     : SelectFreshPairMember(split, index / 2, index % 2);
    // Both sources use the same permutation, so that a counter value in the test was seen with neither
    // source.
    const Wires shuffle_keys =
        index.circuit->AddConstants(GenerateRandomWords(seed(), RngStream::kSplits, 0, 64, kShuffleKeyCount));
    const Wire number = Shuffle(section().sequences(), shuffle_keys, sequence.position + split.first);
    return TraceLabelledSequence(sequence.source, {RngStream::kFirstSequences, RngStream::kSecondSequences},
                                 number, number,
                                 /*fresh_keys=*/false);
  }

 private:
  // Returns `member` (0 or 1) of the random training pair number `pair`. The two members have different
  // positions.
  SequenceRef SelectFreshPairMember(const SequenceSplit& split, Wire pair, Wire member) const {
    const Wires random_words = GenerateRandomWords(seed(), RngStream::kTrain, pair, 64, 3);
    const Wire position = random_words[1] % split.size;
    const Wire other_position = (position + 1 + random_words[2] % (split.size - 1)) % split.size;
    return {Select(member, random_words[0], random_words[0] >> 1) & 1,
            Select(member, position, other_position)};
  }

  // Returns the sequence of sample `index`, where three consecutive samples are one task. Tasks are grouped
  // in rounds, and each round reshuffles the split, so that the tasks of one round have no sequence in
  // common.
  SequenceRef SelectTaskMember(RngStream stream, const SequenceSplit& split, Wire index) const {
    const Wire round = index / 3 / split.disjoint_task_count();
    const Wire task = index / 3 % split.disjoint_task_count();
    const Wire member = index % 3;
    const Wire source = (task % 2) ^ (member / 2);
    const Wire shuffle_index = round * 4 + (stream == RngStream::kTest ? 2 : 0) + source;
    return {source, Shuffle(split.size,
                            GenerateRandomWords(seed(), RngStream::kOneShotTasks, shuffle_index, 64,
                                                kShuffleKeyCount),
                            task / 2 * 3 + member)};
  }

  // Returns `member` (0 or 1) of the training pair at `position`. The pairs form four 50 x 50 quadrants: 0
  // and 1 are within a pool of one source, and 2 and 3 are across the sources. Each pass over them has its
  // own permutation.
  SequenceRef SelectPoolPairMember(Wire position, Wire member) const {
    const Wire pair =
        Shuffle(kPoolPairs,
                GenerateRandomWords(seed(), RngStream::kTrain, position / kPoolPairs, 64, kShuffleKeyCount),
                position % kPoolPairs);
    const Wire quadrant = pair / (kPoolSize * kPoolSize);
    const Wire is_same_source = Less(quadrant, 2);
    const Wire row = pair / kPoolSize % kPoolSize;
    Wire column = pair % kPoolSize;
    // A sequence is never paired with itself: the next one is used instead.
    column = (column + (is_same_source & Equal(column, row))) % kPoolSize;
    const Wire pool =
        Select(is_same_source, Select(Equal(quadrant, 3), 1, section().pool_samples() == 300 ? 2 : 1), 0);
    return {Select(is_same_source, (quadrant % 2) ^ member, quadrant),
            pool * kPoolSize + Select(member, row, column)};
  }
};

// See MakeGameSource.
class GameSource : public SequencePairSource {
 public:
  using SequencePairSource::SequencePairSource;

  // RNG item 2 * index supplies the oracle's class and a counter, and item 2 * index + 1 supplies the
  // sequence.
  SampleWires Trace(RngStream /*stream*/, Wire index) const override {
    const Wires random_words = GenerateRandomWords(seed(), RngStream::kDistinguishingGames, index * 2, 64, 2);
    // The player compares with the random source if there is one, since it can generate random bits itself.
    const uint64_t compared_with = section().first().has_random() ? 0 : 1;
    return TraceLabelledSequence(Select(index % 2, random_words[0] & 1, compared_with),
                                 {RngStream::kDistinguishingGames, RngStream::kDistinguishingGames},
                                 index * 2 + 1, random_words[1] % section().sequences(), /*fresh_keys=*/true);
  }
};

}  // namespace

std::unique_ptr<CircuitSource> MakeSiameseSource(const v1::Spec& spec, const TrialResources& resources) {
  return std::make_unique<SiameseSource>(spec, resources);
}

uint64_t CountDisjointTestTasks(uint64_t sequence_count) {
  return SequenceSplit(sequence_count, RngStream::kTest).disjoint_task_count();
}

uint64_t CountIndependentTasks(const v1::Spec& spec) {
  return std::min<uint64_t>(spec.evaluation().test_samples(),
                            CountDisjointTestTasks(spec.siamese().sequences()));
}

std::unique_ptr<SampleSource> MakeGameSource(const v1::Spec& spec, const TrialResources& resources) {
  return std::make_unique<GameSource>(spec, resources);
}

}  // namespace discern
