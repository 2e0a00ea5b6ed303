#include "worker/evaluation/near_duplicates.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>

#include "common/ciphers/random.h"
#include "hwy/contrib/sort/vqsort.h"

namespace discern {
namespace {

// The number of probes: rows that are compared with all others to measure the distribution of distances.
constexpr size_t kProbeRowCount = 256;
// A radius is safe if a row has no more neighbours than this, on average, just beyond it. Within the radius,
// about a third as many are then chance matches.
constexpr double kMaxChanceNeighbors = 0.08;
// The number of rows that are sampled to estimate the mean distance and the columns' entropies.
constexpr size_t kSampledRowCount = 2048;
// Each pass sorts the rows by a random key of sampled columns, and compares each row with this many before
// it.
constexpr size_t kComparisonWindowSize = 4;
constexpr int kSortKeyBits = 32;
// 32 passes find 99% of the pairs that differ in a tenth of their bits among 10^6 rows. Small sets get more.
constexpr size_t kMinPassCount = 32;
constexpr size_t kMaxPassCount = 128;
constexpr size_t kRowBudgetOfAllPasses = 1 << 22;
// The largest result of FindDistanceStep.
constexpr size_t kMaxDistanceStep = 16;
// A population is a group of unrelated rows that are close because they have low entropy. A cluster of at
// most this many rows is always treated as copies of one row.
constexpr size_t kMinPopulationSize = 12;

// Indices into BitRows, in ascending order.
using RowIndices = std::vector<uint32_t>;

// Element d is the number of other rows within Hamming distance d of one probe.
using NeighborCounts = std::vector<uint32_t>;

// A row's bit number `column` is XORed into bit number `key_bit` of its sort key.
struct KeyColumn {
  uint32_t column;
  uint32_t key_bit;
};

uint32_t GetBit(std::span<const uint64_t> row, size_t column) { return row[column / 64] >> column % 64 & 1; }

size_t CountDifferingBits(std::span<const uint64_t> first, std::span<const uint64_t> second) {
  size_t distance = 0;
  for (size_t i = 0; i < first.size(); ++i) distance += std::popcount(first[i] ^ second[i]);
  return distance;
}

// Returns element `index` of a sample of `count` evenly spaced elements of `members`.
uint32_t SampleMember(const RowIndices& members, size_t index, size_t count) {
  return members[index * members.size() / count];
}

// Returns RowClusters::first_equal. Rows are compared by a 64-bit hash.
std::vector<uint32_t> FindFirstEqualRows(const BitRows& rows) {
  std::vector<hwy::K64V64> hashes(rows.size());
  for (size_t i = 0; i < hashes.size(); ++i) {
    hashes[i] = {.value = i, .key = 0};
    for (const uint64_t word : rows[i]) hashes[i].key = Mix64(hashes[i].key ^ word);
  }
  hwy::VQSort(hashes.data(), hashes.size(), hwy::SortAscending());
  DisjointSets sets(rows.size());
  for (size_t i = 1; i < hashes.size(); ++i) {
    if (hashes[i].key == hashes[i - 1].key) sets.MergeSets(hashes[i].value, hashes[i - 1].value);
  }
  std::vector<uint32_t> first_equal(rows.size());
  for (uint32_t i = 0; i < first_equal.size(); ++i) first_equal[i] = sets.FindRoot(i);
  return first_equal;
}

// With one-hot or repeated columns, nearly all distances are multiples of a step. Returns that step: the gap
// from the mode of the distance `histogram` to the next bin with at least half the mode's count. `histogram`
// must end in kMaxDistanceStep zeros.
size_t FindDistanceStep(std::span<const uint64_t> histogram) {
  const auto mode = std::ranges::max_element(histogram);
  const auto next =
      std::find_if(mode + 1, mode + 1 + kMaxDistanceStep, [&](uint64_t count) { return 2 * count >= *mode; });
  return std::min<size_t>(next - mode, kMaxDistanceStep);
}

// Returns true if few rows lie just beyond `radius`, or if clearly more lie just within it than the larger
// distances predict. Up to half the mean distance, the number of unrelated rows rises with the distance, and
// about geometrically, whatever the correlation between columns. So that excess consists of copies.
bool IsRadiusSuitable(std::span<const NeighborCounts> probes, size_t radius, size_t step,
                      double data_fraction) {
  std::vector<uint64_t> counts;
  counts.reserve(probes.size());
  for (const NeighborCounts& probe : probes) counts.push_back(probe[radius]);
  const auto median = counts.begin() + std::ssize(counts) / 2;
  std::ranges::nth_element(counts, median);

  // The probes' neighbours in three adjacent shells. The inner shell ends at `radius`.
  const size_t shell_width = step * std::max<size_t>(radius / 4 / step, 1);
  double inner_count = 0;
  double middle_count = 0;
  double outer_count = 0;
  for (const NeighborCounts& probe : probes) {
    // A small, dense population would outweigh all other rows. It gets its own radius later.
    if (probe[radius] > kMinPopulationSize * (*median + 1)) continue;
    inner_count += probe[radius] - probe[radius - std::min(radius, shell_width)];
    middle_count += probe[radius + shell_width] - probe[radius];
    outer_count += probe[radius + 2 * shell_width] - probe[radius + shell_width];
  }
  if (middle_count <= kMaxChanceNeighbors * data_fraction * static_cast<double>(probes.size())) return true;
  // The factors allow for growth that is not quite geometric, and the square root for sampling noise.
  const double predicted_count =
      middle_count * std::min(1.0, 1.5 * middle_count / std::max(outer_count, 1.0));
  return 0.95 * inner_count > predicted_count + 3 * std::sqrt(inner_count + predicted_count);
}

// Selects random columns for the sort key of pass number `pass`, from the most significant key bit down.
// Columns with low `entropies` share a key bit, so that each key bit has about one bit of entropy.
std::vector<KeyColumn> SelectKeyColumns(std::span<const double> entropies, uint64_t pass) {
  std::vector<std::pair<uint64_t, uint32_t>> order;
  for (uint32_t column = 0; column < entropies.size(); ++column) {
    if (entropies[column] > 0) order.emplace_back(Mix64(Mix64(pass + 1) + column), column);
  }
  std::ranges::sort(order);
  std::vector<KeyColumn> columns;
  double entropy = 0;
  for (const auto& [priority, column] : order) {
    const auto position = static_cast<int>(entropy + entropies[column] / 2);
    if (position >= kSortKeyBits) break;
    columns.push_back({column, static_cast<uint32_t>(kSortKeyBits - 1 - position)});
    entropy += entropies[column];
  }
  return columns;
}

// Clusters rows by single linkage, and recursively subdivides each cluster that may be a population.
class RowClusterer {
 public:
  RowClusterer(const BitRows& rows, double data_fraction, absl::FunctionRef<void()> on_progress,
               std::vector<uint32_t>& first_similar)
      : rows_(rows),
        data_fraction_(data_fraction),
        on_progress_(on_progress),
        first_similar_(first_similar) {}

  // Sets `first_similar` for each row of `members` that has near-duplicates. `members` are distinct rows, and
  // are known to be connected at `connected_radius`, unless that is SIZE_MAX.
  void Cluster(const RowIndices& members, size_t connected_radius) {
    if (members.size() < 2) return;
    const double mean_distance = MeasureMeanDistance(members);
    const size_t radius =
        ChooseRadius(members, std::min(connected_radius, static_cast<size_t>(mean_distance / 2)));
    // The distances within `members` give the same radius, so they are groups of copies that are linked by
    // chance.
    if (radius == connected_radius) return MarkCluster(members);
    if (radius == 0) return;
    DisjointSets sets = LinkNeighbors(members, radius);
    std::map<uint32_t, RowIndices> components;
    size_t linked_count = 0;
    for (uint32_t i = 0; i < members.size(); ++i) {
      const uint32_t root = sets.FindRoot(i);
      if (root == i) continue;
      components.try_emplace(root, 1, members[root]).first->second.push_back(members[i]);
      ++linked_count;
    }
    linked_count += components.size();
    for (const auto& [root, component] : components) {
      // Copies form many small clusters, or one that is very tight. A dominant cluster may be a
      // low-entropy population, such as a class with some constant bits, so it gets a radius of its own.
      const bool is_population =
          component.size() > std::max(kMinPopulationSize, linked_count / 10) &&
          (component.size() > members.size() / 4 || MeasureMeanDistance(component) > mean_distance / 6);
      if (is_population) {
        Cluster(component, radius);
      } else {
        MarkCluster(component);
      }
    }
  }

 private:
  void MarkCluster(const RowIndices& members) {
    for (const uint32_t row : members) first_similar_[row] = members[0];
  }

  double MeasureMeanDistance(const RowIndices& members) const {
    size_t sum = 0;
    for (size_t i = 0; i < kSampledRowCount; ++i) {
      sum += CountDifferingBits(rows_[SampleMember(members, i, kSampledRowCount)],
                                rows_[members[Mix64(i + 1) % members.size()]]);
    }
    return static_cast<double>(sum) / kSampledRowCount;
  }

  // Returns the largest radius up to `max_radius` that IsRadiusSuitable accepts for `members`, or 0.
  size_t ChooseRadius(const RowIndices& members, size_t max_radius) const {
    if (max_radius == 0) return 0;
    std::vector<uint64_t> total_histogram(64 * rows_.words_per_row + 2 * kMaxDistanceStep);
    std::vector<NeighborCounts> probes(std::min(kProbeRowCount, members.size()));
    for (size_t i = 0; i < probes.size(); ++i) {
      const std::span<const uint64_t> probe = rows_[SampleMember(members, i, probes.size())];
      std::vector<uint32_t> histogram(total_histogram.size());
      for (const uint32_t row : members) ++histogram[CountDifferingBits(probe, rows_[row])];
      histogram[0] = 0;
      std::ranges::transform(total_histogram, histogram, total_histogram.begin(), std::plus());
      probes[i].resize(max_radius + 2 * std::max(max_radius / 4, kMaxDistanceStep) + 1);
      std::partial_sum(histogram.begin(), histogram.begin() + std::ssize(probes[i]), probes[i].begin());
      on_progress_();
    }
    const size_t step = FindDistanceStep(total_histogram);
    size_t radius = max_radius;
    while (radius > 0 && !IsRadiusSuitable(probes, radius, step, data_fraction_)) --radius;
    return radius;
  }

  // Returns the collision entropy of each column, in bits.
  std::vector<double> MeasureColumnEntropies(const RowIndices& members) const {
    const size_t row_count = std::min(kSampledRowCount, members.size());
    std::vector<double> entropies(64 * rows_.words_per_row);
    for (size_t column = 0; column < entropies.size(); ++column) {
      size_t one_count = 0;
      for (size_t i = 0; i < row_count; ++i)
        one_count += GetBit(rows_[SampleMember(members, i, row_count)], column);
      const double frequency = static_cast<double>(one_count) / static_cast<double>(row_count);
      entropies[column] = -std::log2(1 - 2 * frequency * (1 - frequency));
    }
    return entropies;
  }

  // Merges the rows that are within `radius` of each other, found by locality-sensitive hashing with bit
  // sampling. The elements of the returned sets are indices into `members`.
  DisjointSets LinkNeighbors(const RowIndices& members, size_t radius) const {
    const std::vector<double> entropies = MeasureColumnEntropies(members);
    DisjointSets sets(members.size());
    // Each entry has a sort key in its high 32 bits, and an index into `members` in its low 32 bits.
    std::vector<uint64_t> entries(members.size());
    BitRows sorted = {rows_.words_per_row, {}};
    const size_t pass_count =
        std::clamp(kRowBudgetOfAllPasses / members.size(), kMinPassCount, kMaxPassCount);
    for (size_t pass = 0; pass < pass_count; ++pass) {
      const std::vector<KeyColumn> columns = SelectKeyColumns(entropies, pass);
      for (size_t i = 0; i < members.size(); ++i) {
        const std::span<const uint64_t> row = rows_[members[i]];
        uint64_t key = 0;
        for (const auto& [column, key_bit] : columns) key ^= GetBit(row, column) << key_bit;
        entries[i] = key << 32 | i;
      }
      hwy::VQSort(entries.data(), entries.size(), hwy::SortAscending());
      // The rows are gathered in a separate loop, so that their cache misses overlap.
      sorted.words.clear();
      for (const uint64_t entry : entries) {
        for (const uint64_t word : rows_[members[static_cast<uint32_t>(entry)]]) sorted.words.push_back(word);
      }
      for (size_t i = 1; i < entries.size(); ++i) {
        for (size_t j = i - std::min(i, kComparisonWindowSize); j < i; ++j) {
          if (CountDifferingBits(sorted[i], sorted[j]) <= radius)
            sets.MergeSets(static_cast<uint32_t>(entries[i]), static_cast<uint32_t>(entries[j]));
        }
      }
      on_progress_();
    }
    return sets;
  }

  const BitRows& rows_;
  const double data_fraction_;
  const absl::FunctionRef<void()> on_progress_;
  std::vector<uint32_t>& first_similar_;
};

}  // namespace

RowClusters ClusterRows(const BitRows& rows, double data_fraction, absl::FunctionRef<void()> on_progress) {
  RowClusters clusters;
  clusters.first_equal = FindFirstEqualRows(rows);
  clusters.first_similar = clusters.first_equal;
  RowIndices distinct_rows;
  for (uint32_t i = 0; i < rows.size(); ++i) {
    if (clusters.first_equal[i] == i) distinct_rows.push_back(i);
  }
  RowClusterer(rows, data_fraction, on_progress, clusters.first_similar).Cluster(distinct_rows, SIZE_MAX);
  for (size_t i = 0; i < rows.size(); ++i)
    clusters.first_similar[i] = clusters.first_similar[clusters.first_equal[i]];
  return clusters;
}

}  // namespace discern
