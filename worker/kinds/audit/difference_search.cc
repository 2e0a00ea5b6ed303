#include "worker/kinds/audit/difference_search.h"

#include <ATen/Parallel.h>

#include <bit>
#include <set>

#include "worker/evaluation/flips.h"
#include "worker/kinds/audit/bias_probe.h"

namespace discern {
namespace {

constexpr int kSearchSamples = 2048;
// The survivors are ranked again on this many fresh samples, since selection among thousands of differences
// biases their search scores upwards.
constexpr int kRankingSamples = 32768;
constexpr size_t kSurvivorCount = 24;
constexpr size_t kOffspringCount = 192;
constexpr int kMaxGenerations = 60;
// The search ends after kMaxStaleGenerations generations in a row in which no child exceeds the survivors'
// median score by the factor kMinScoreImprovementRatio.
constexpr double kMinScoreImprovementRatio = 1.01;
constexpr int kMaxStaleGenerations = 8;
// The search scores a difference at about this many round counts.
constexpr int kScoredRounds = 12;
// Only bits with a higher z-score add to a score, which keeps sampling noise out of it.
constexpr double kMinScoredZ = 3;
// A round is easy if some output bit has a higher bias, |2p - 1|.
constexpr double kEasyRoundBias = 0.9;
// A rotation of a difference is equivalent to it only if it has more than this fraction of its score.
constexpr double kRotationScoreFraction = 0.97;
// Limits the equivalent rotations among the survivors, which would otherwise displace all other differences.
constexpr int kMaxSurvivingRotations = 3;

// See v1::AuditFindings::Candidate for `score`, `easy_round` and `biased_round`.
struct ScoredDifference {
  Differences differences;
  double score = 0;
  int easy_round = 1;
  int biased_round = 0;
  // The largest bias of any output bit at `biased_round`.
  double last_bias = 0;

  // A sort key for how many rounds the bias lasts.
  std::pair<int, double> bias_depth() const { return {biased_round, last_bias}; }
};

// The round counts at which a difference is scored.
struct RoundSchedule {
  int max_rounds;
  int stride;
  Deadline deadline;

  // The stride grows with `rounds`. Each round count is encrypted from round 1, so with a constant stride the
  // cost would be quadratic in `max_rounds`.
  int GetStrideAfter(int rounds) const { return std::max(stride, rounds / 48); }
};

// Sets the fields of `scored` from its differences. The score is a sum over round counts of the output bits'
// mean bias, weighted by the round count, since every sparse difference is biased in the first rounds.
void ScoreDifference(const BiasProbe& probe, const RoundSchedule& schedule, ScoredDifference& scored) {
  scored = {scored.differences};
  const double sample_count = probe.sample_count();
  for (int rounds = std::min(schedule.stride, schedule.max_rounds); rounds <= schedule.max_rounds;
       rounds += schedule.GetStrideAfter(rounds)) {
    double z_score_sum = 0;
    double max_z_score = 0;
    for (const uint32_t flip_count : probe.CountFlips(scored.differences, rounds)) {
      const double z_score = ComputeBiasZScore(flip_count, sample_count);
      max_z_score = std::max(max_z_score, z_score);
      if (z_score > kMinScoredZ) z_score_sum += z_score;
    }
    if (max_z_score < kBiasZThreshold) return;
    scored.score += rounds * schedule.GetStrideAfter(rounds) * z_score_sum / std::sqrt(sample_count) /
                    probe.cipher().block_bits();
    scored.biased_round = rounds;
    scored.last_bias = max_z_score / std::sqrt(sample_count);
    if (scored.last_bias > kEasyRoundBias) scored.easy_round = rounds;
    if (schedule.deadline.HasPassed()) return;
  }
}

void ScoreDifferences(const BiasProbe& probe, const RoundSchedule& schedule,
                      std::span<ScoredDifference> population) {
  // The cost of a difference varies widely, so the threads take one at a time.
  std::atomic<size_t> next_index = 0;
  at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (size_t i = 0; (i = next_index++) < population.size();)
      ScoreDifference(probe, schedule, population[i]);
  });
}

void SortByScore(std::vector<ScoredDifference>& population) {
  std::ranges::stable_sort(population, std::greater(), &ScoredDifference::score);
}

template <class Visit>
void ForEachWord(auto& differences, const Visit& visit) {
  std::ranges::for_each(differences.block, visit);
  std::ranges::for_each(differences.key, visit);
}

Differences RotateWords(Differences differences, int word_bits, int shift) {
  ForEachWord(differences, [&](uint64_t& word) {
    word = (word << shift | word >> (word_bits - shift)) & MakeLowBitMask(word_bits);
  });
  return differences;
}

// Whether `other` is a rotation of `better` with nearly the same score. In a cipher such as Simon, all
// rotations of a difference are equally good, so training on a second one would add nothing.
bool AreEquivalentRotations(const ScoredDifference& better, const ScoredDifference& other, int word_bits) {
  if (other.score <= kRotationScoreFraction * better.score || other.easy_round != better.easy_round)
    return false;
  for (int shift = 1; shift < word_bits; ++shift) {
    if (RotateWords(better.differences, word_bits, shift) == other.differences) return true;
  }
  return false;
}

// Generates differences by mutation and crossover. It never returns the zero difference, or one twice.
class OffspringGenerator {
 public:
  // Only the first `bit_count` bits of the block and key may be set.
  OffspringGenerator(const Cipher& cipher, int bit_count, uint64_t seed)
      : cipher_(cipher),
        bit_count_(bit_count),
        rng_state_(GenerateRandomWords(seed, RngStream::kEvolution, 0, 64, 1)[0]) {
    generated_.insert({Words(cipher.block_words), Words(cipher.key_words)});
  }

  size_t generated_count() const { return generated_.size() - 1; }

  std::vector<ScoredDifference> GenerateSingleBitDifferences() {
    std::vector<ScoredDifference> population;
    population.reserve(bit_count_);
    for (int bit = 0; bit < bit_count_; ++bit)
      population.push_back({*generated_.insert(MakeSingleBitDifference(cipher_, bit)).first});
    return population;
  }

  // Returns up to kOffspringCount new differences. Each is one of `parents` after one or more mutations.
  std::vector<ScoredDifference> GenerateOffspring(std::span<const ScoredDifference> parents) {
    std::vector<ScoredDifference> children;
    for (size_t attempt = 0; attempt < 4 * kOffspringCount && children.size() < kOffspringCount; ++attempt) {
      Differences child = parents[GenerateIndex(parents.size())].differences;
      do {
        Mutate(child, parents[GenerateIndex(parents.size())].differences);
      } while (GenerateIndex(3) == 0);
      if (generated_.insert(child).second) children.push_back({std::move(child)});
    }
    return children;
  }

 private:
  // Returns a pseudorandom integer in [0, count).
  int GenerateIndex(size_t count) { return static_cast<int>(Mix64(rng_state_++) % count); }

  // Applies one random operator to `child`: an XOR with `other_parent`, a rotation, or a bit flip.
  void Mutate(Differences& child, const Differences& other_parent) {
    const int word_bits = cipher_.word_bits;
    std::vector<int> set_bits;
    int word_end = 0;
    ForEachWord(GenerateIndex(4) == 0 ? other_parent : child, [&](uint64_t word) {
      for (word_end += word_bits; word != 0; word &= word - 1)
        set_bits.push_back(word_end - 1 - std::countr_zero(word));
    });
    const int set_bit = set_bits.empty() ? 0 : set_bits[GenerateIndex(set_bits.size())];
    switch (GenerateIndex(5)) {
      case 0:
        std::ranges::transform(child.block, other_parent.block, child.block.begin(), std::bit_xor());
        std::ranges::transform(child.key, other_parent.key, child.key.begin(), std::bit_xor());
        return;
      case 1:
        child = RotateWords(child, word_bits, 1 + GenerateIndex(word_bits - 1));
        return;
      // Two set bits can cancel if they have the same position in different words (case 2), or are close
      // enough to enter one S-box (case 3).
      case 2:
        return FlipBit(cipher_, (set_bit + word_bits * GenerateIndex(bit_count_ / word_bits)) % bit_count_,
                       child);
      case 3:
        return FlipBit(cipher_, (set_bit + bit_count_ + GenerateIndex(7) - 3) % bit_count_, child);
      default:
        return FlipBit(cipher_, GenerateIndex(bit_count_), child);
    }
  }

  const Cipher& cipher_;
  const int bit_count_;
  uint64_t rng_state_;
  std::set<Differences> generated_;
};

// Returns the best of `population`, which is sorted by score, with a limit on equivalent rotations.
std::vector<ScoredDifference> SelectSurvivors(std::vector<ScoredDifference> population, int word_bits) {
  std::vector<ScoredDifference> survivors;
  for (ScoredDifference& scored : population) {
    const auto is_rotation = [&](const ScoredDifference& survivor) {
      return AreEquivalentRotations(survivor, scored, word_bits);
    };
    if (survivors.size() < kSurvivorCount &&
        std::ranges::count_if(survivors, is_rotation) < kMaxSurvivingRotations)
      survivors.push_back(std::move(scored));
  }
  return survivors;
}

// Runs the search, and sets `findings.searched_differences`. Returns the differences with the best scores,
// followed by those whose bias lasts for the most rounds.
std::vector<ScoredDifference> EvolveDifferences(const v1::Spec& spec, const Cipher& cipher,
                                                const RoundSchedule& schedule, double max_seconds,
                                                v1::AuditFindings& findings) {
  const Stopwatch stopwatch;
  const BiasProbe probe(cipher, spec.seed(), /*probe_index=*/1, kSearchSamples);
  OffspringGenerator generator(
      cipher, cipher.block_bits() + (spec.audit().related_key() ? cipher.key_bits() : 0), spec.seed());
  std::vector<ScoredDifference> survivors;
  std::vector<ScoredDifference> deepest;
  for (int generation = 0, stale_generations = 0;
       generation < kMaxGenerations && stale_generations < kMaxStaleGenerations; ++generation) {
    if (generation > 0 && stopwatch.GetElapsedSeconds() > max_seconds) break;
    std::vector<ScoredDifference> children =
        generation == 0 ? generator.GenerateSingleBitDifferences() : generator.GenerateOffspring(survivors);
    ScoreDifferences(probe, schedule, children);
    const double median_score = generation == 0 ? -1 : survivors[survivors.size() / 2].score;
    const bool has_improved = std::ranges::any_of(children, [&](const ScoredDifference& child) {
      return child.score > kMinScoreImprovementRatio * median_score;
    });
    stale_generations = has_improved ? 0 : stale_generations + 1;
    deepest.insert(deepest.end(), children.begin(), children.end());
    std::ranges::stable_sort(deepest, std::greater(), &ScoredDifference::bias_depth);
    deepest.resize(std::min(deepest.size(), kSurvivorCount));
    children.insert(children.begin(), survivors.begin(), survivors.end());
    SortByScore(children);
    survivors = SelectSurvivors(std::move(children), cipher.word_bits);
  }
  findings.set_searched_differences(generator.generated_count());
  for (ScoredDifference& other : deepest) {
    if (!std::ranges::contains(survivors, other.differences, &ScoredDifference::differences))
      survivors.push_back(std::move(other));
  }
  return survivors;
}

// Returns at most `max_count` of `ranked`, which is sorted by score and not empty.
std::vector<ScoredDifference> SelectCandidates(const std::vector<ScoredDifference>& ranked, size_t max_count,
                                               int word_bits) {
  std::vector<ScoredDifference> candidates;
  for (const ScoredDifference& scored : ranked) {
    const auto is_rotation = [&](const ScoredDifference& candidate) {
      return AreEquivalentRotations(candidate, scored, word_bits);
    };
    if (candidates.size() < max_count && scored.score >= kMinCandidateScoreFraction * ranked[0].score &&
        std::ranges::none_of(candidates, is_rotation))
      candidates.push_back(scored);
  }
  // One bit that stays biased for more rounds may be more useful than the many early biases of a high score.
  const ScoredDifference& deepest = *std::ranges::max_element(ranked, {}, &ScoredDifference::bias_depth);
  if (max_count > 1 &&
      deepest.biased_round > std::ranges::max(candidates, {}, &ScoredDifference::bias_depth).biased_round) {
    candidates.resize(std::min(candidates.size(), max_count - 1));
    candidates.push_back(deepest);
  }
  return candidates;
}

}  // namespace

void FindDifferences(const v1::Spec& spec, const Cipher& cipher, double max_seconds, const Deadline& deadline,
                     v1::AuditFindings& findings) {
  const Stopwatch stopwatch;
  const v1::Audit& audit = spec.audit();
  const int max_rounds = static_cast<int>(audit.rounds());
  const BiasProbe probe(cipher, spec.seed(), /*probe_index=*/2, kRankingSamples);
  std::vector<ScoredDifference> candidates;
  for (int i = 0; i < audit.differences_size(); ++i) {
    const std::string key_difference = audit.key_differences().empty() ? "" : audit.key_differences(i);
    candidates.push_back({ParseDifferences(cipher, audit.differences(i), key_difference, "", "").value()});
  }
  if (candidates.empty()) {
    const RoundSchedule schedule = {max_rounds, std::max(findings.avalanche_size() / kScoredRounds, 1),
                                    deadline};
    std::vector<ScoredDifference> survivors =
        EvolveDifferences(spec, cipher, schedule, max_seconds, findings);
    ScoreDifferences(probe, schedule, survivors);
    SortByScore(survivors);
    candidates = SelectCandidates(survivors, audit.candidates(), cipher.word_bits);
  }
  // The reported fields need the finest stride.
  ScoreDifferences(probe, {.max_rounds = max_rounds, .stride = 1, .deadline = deadline}, candidates);
  SortByScore(candidates);
  for (const ScoredDifference& scored : candidates) {
    v1::AuditFindings::Candidate& candidate = *findings.add_candidates();
    scored.differences.WriteTo(cipher, candidate);
    candidate.set_score(scored.score);
    candidate.set_easy_round(scored.easy_round);
    candidate.set_biased_round(scored.biased_round);
  }
  findings.set_search_seconds(stopwatch.GetElapsedSeconds());
}

}  // namespace discern
