// The siamese kind: its spec and its registry row.

#include <algorithm>

#include "common/base/status.h"
#include "common/data/symbol_stream.h"
#include "common/kinds/kind.h"
#include "common/kinds/siamese/samples.h"
#include "common/kinds/siamese/sequences.h"
#include "common/kinds/siamese/source_spec.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"
#include "google/protobuf/util/message_differencer.h"

namespace discern {
namespace {

// The test split, a fifth of the sequences, must have the 3 that one task needs.
constexpr uint32_t kMinSequences = 15;
constexpr uint64_t kMaxSequences = uint64_t{1} << 32;

absl::Status ResolveSiameseLoss(v1::Spec& spec) {
  v1::Siamese& section = *spec.mutable_siamese();
  const v1::Training::Loss training_loss = spec.training().loss();
  if (section.loss() == v1::Training::LOSS_UNSPECIFIED) section.set_loss(training_loss);
  if (training_loss != v1::Training::LOSS_UNSPECIFIED && training_loss != section.loss())
    return FieldError("training.loss", "differs from siamese.loss; keep one");
  spec.mutable_training()->clear_loss();
  if (section.loss() == v1::Training::LOSS_UNSPECIFIED) section.set_loss(v1::Training::LOSS_CROSS_ENTROPY);
  if (!section.has_margin()) section.set_margin(0.3);
  return CheckRange("siamese.margin", section.margin(), 1e-6, 1e6);
}

// Sets the unset fields to the values in sections 4.2 and 5.2 of "On Pseudorandomness and Deep Learning: A
// Case Study".
void SetPaperDefaults(v1::Spec& spec) {
  if (GetOneofFieldName(spec.model()).empty() && spec.start_from().empty())
    spec.mutable_model()->mutable_twin();
  v1::Training& training = *spec.mutable_training();
  v1::Evaluation& evaluation = *spec.mutable_evaluation();
  if (!training.has_max_seconds() || training.has_samples() || training.has_epochs()) {
    if (!training.has_epochs()) training.set_epochs(training.has_samples() ? 1 : 1000);
    if (!training.has_samples()) training.set_samples(kPoolPairs);
    if (!evaluation.has_validations() && evaluation.validation_steps().empty() &&
        !evaluation.has_every_epochs())
      evaluation.set_every_epochs(10);
  }
  if (!training.has_batch_size()) training.set_batch_size(24);
  if (training.optimizer() == v1::Training::OPTIMIZER_UNSPECIFIED)
    training.set_optimizer(v1::Training::OPTIMIZER_ADAM);
  if (!training.has_learning_rate()) training.set_learning_rate(5e-5);
  if (GetOneofFieldName(training.schedule()).empty()) training.mutable_schedule()->mutable_constant();

  if (!evaluation.has_validation_samples()) evaluation.set_validation_samples(1000);
}

// Resolves `siamese.sequences`, which a generator or a file must be able to supply, and `siamese.games`.
absl::Status ResolveSequenceAndGameCounts(v1::Spec& spec) {
  v1::Siamese& section = *spec.mutable_siamese();
  const uint32_t pool_samples = section.pool_samples();
  // The training split, half of a source's sequences, must fill that source's half of the pools.
  const uint32_t min_sequences = std::max(pool_samples, kMinSequences);
  // With counter plaintexts, the sequence count determines the distribution, so its default stays 2,500.
  const bool uniform = IsUniform(section.first()) && IsUniform(section.second());
  const std::pair<const v1::SequenceSource*, std::string> sides[] = {{&section.first(), "siamese.first"},
                                                                     {&section.second(), "siamese.second"}};
  bool has_stream = false;
  uint64_t sequences = pool_samples == 0 && uniform ? 10'000'000 : 2500;
  for (const auto& [source, path] : sides) {
    if (!StreamDescriptor::HasStream(*source)) continue;
    const StreamDescriptor stream(spec, *source);
    const uint64_t symbols_per_sequence = CountSymbolsPerSequence(spec, *source);
    RETURN_IF_ERROR(stream.CheckCapacity(
        symbols_per_sequence * std::clamp<uint64_t>(section.sequences(), min_sequences, kMaxSequences),
        path));
    if (pool_samples == 0 && !has_stream) sequences = 2'000'000;
    sequences = std::min(sequences, stream.capacity() / symbols_per_sequence);
    has_stream = true;
  }
  if (!section.has_sequences()) section.set_sequences(sequences);
  RETURN_IF_ERROR(CheckRange("siamese.sequences", section.sequences(), min_sequences, kMaxSequences));
  if (!section.has_games()) section.set_games(has_stream ? 0 : 100'000);
  // A game needs a fresh oracle, which a generator or a file cannot provide.
  return CheckRange("siamese.games", section.games(), has_stream ? 0 : 1, has_stream ? 0 : 100'000'000);
}

absl::Status ResolveSiamese(v1::Spec& spec) {
  RETURN_IF_ERROR(ResolveSequenceSources(spec));
  RETURN_IF_ERROR(ResolveSiameseLoss(spec));
  v1::Siamese& section = *spec.mutable_siamese();
  if (!section.has_pool_samples()) section.set_pool_samples(0);
  const uint32_t pool_samples = section.pool_samples();
  if (pool_samples != 0 && pool_samples != 200 && pool_samples != 300) {
    return FieldError("siamese.pool_samples",
                      absl::StrCat("must be 200, 300, or 0 for fresh pairs, not ", pool_samples));
  }
  RETURN_IF_ERROR(ResolveSequenceAndGameCounts(spec));
  if (pool_samples != 0) SetPaperDefaults(spec);
  if (!spec.evaluation().has_test_samples()) {
    spec.mutable_evaluation()->set_test_samples(
        std::clamp<uint64_t>(CountDisjointTestTasks(section.sequences()), 1000, 300'000));
  }
  return absl::OkStatus();
}

void InheritSiamese(const v1::Spec& ancestor, v1::Spec& spec) {
  v1::Siamese& section = *spec.mutable_siamese();
  InheritSourceKeys(ancestor.siamese().first(), *section.mutable_first());
  InheritSourceKeys(ancestor.siamese().second(), *section.mutable_second());
  // The loss determines how a pair is scored, so without training the ancestor's loss and margin must be
  // kept.
  const bool has_training = !spec.training().has_epochs() || spec.training().epochs() > 0;
  if (!has_training ||
      (section.loss() == v1::Training::LOSS_UNSPECIFIED && spec.training().loss() == section.loss())) {
    section.set_loss(ancestor.siamese().loss());
    spec.mutable_training()->clear_loss();
  }
  if (!has_training || !section.has_margin()) section.set_margin(ancestor.siamese().margin());
}

ExperimentDescription DescribeSiamese(const v1::Spec& spec) {
  const v1::Siamese& section = spec.siamese();
  ExperimentDescription description;
  description.subject = absl::StrCat(DescribeSequences(spec, section.first()), " from ",
                                     DescribeSequences(spec, section.second()));
  const std::string side = section.first().has_cipher() ? "first" : "second";
  // Two instances of one generator with different random states can be distinguishable, as RANDU's are.
  if (google::protobuf::util::MessageDifferencer::Equals(section.first(), section.second()) &&
      !(section.first().has_generator() && section.first().generator().state().empty())) {
    description.caveat = absl::StrCat(
        kIdenticalClassesCaveat, "since the sources are the same. To give it power, change siamese.first.");
  } else if (IsUniform(section.first()) && IsUniform(section.second())) {
    description.caveat =
        absl::StrCat(kIdenticalClassesCaveat,
                     "whatever the cipher, since a permutation of a uniform plaintext is uniform. "
                     "To give it power, set siamese.",
                     side, ".cipher.plaintexts to counter.");
  }
  description.has_identical_classes = !description.caveat.empty();
  return description;
}

std::vector<FileReference> ListSiameseFiles(const v1::Spec& spec) {
  std::vector<FileReference> files =
      ListSectionFiles(spec.siamese().first(), v1::Upload::USE_SYMBOLS, "siamese.first");
  std::ranges::move(ListSectionFiles(spec.siamese().second(), v1::Upload::USE_SYMBOLS, "siamese.second"),
                    std::back_inserter(files));
  return files;
}

}  // namespace

Kind MakeSiameseKind() {
  return {.name = "siamese",
          .description = "Tells whether two sequences come from the same source",
          .task = Task::kSimilarity,
          .resolve = ResolveSiamese,
          .describe = DescribeSiamese,
          .list_files = ListSiameseFiles,
          .inherit = InheritSiamese,
          .get_shape = GetSequenceShape,
          .make_source = MakeSiameseSource};
}

}  // namespace discern
