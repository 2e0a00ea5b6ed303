#include "worker/evaluation/row_overlap.h"

#include "worker/evaluation/near_duplicates.h"

namespace discern {
namespace {

// Packs the words of the sample in `lane` into a new last row of `rows`.
void AppendRow(const Samples& samples, int lane, const SampleShape& shape, BitRows& rows) {
  const size_t first_word = rows.words.size();
  rows.words.resize(first_word + rows.words_per_row);
  for (int word = 0; word < shape.words; ++word) {
    const uint64_t value = samples.words[word][lane];
    const int offset = word * shape.word_bits;
    rows.words[first_word + offset / 64] |= value << offset % 64;
    if (offset % 64 + shape.word_bits > 64)
      rows.words[first_word + offset / 64 + 1] |= value >> (64 - offset % 64);
  }
}

// Adds a chunk's reference rows, which follow the test rows in `clusters`, to `matches`. Each is counted at
// the first test row of its cluster.
void AddChunk(const RowClusters& clusters, std::span<const uint8_t> reference_labels,
              DisjointSets& test_clusters, std::vector<RowMatch>& matches) {
  const size_t test_count = matches.size();
  for (size_t i = 0; i < reference_labels.size(); ++i) {
    if (const uint32_t equal = clusters.first_equal[test_count + i]; equal < test_count)
      matches[equal].has_equal_row = true;
    if (const uint32_t similar = clusters.first_similar[test_count + i]; similar < test_count) {
      ++matches[similar].reference_count;
      matches[similar].votes += reference_labels[i] == 1 ? 1 : -1;
    }
  }
  for (uint32_t i = 0; i < test_count; ++i) {
    matches[i].has_equal_row = matches[clusters.first_equal[i]].has_equal_row;
    test_clusters.MergeSets(i, clusters.first_similar[i]);
  }
}

}  // namespace

std::vector<RowMatch> MatchRows(const RowRange& test, std::span<const RowRange> references,
                                absl::FunctionRef<void()> on_progress, size_t max_chunk_bytes) {
  const SampleShape shape = test.source->shape();
  BitRows rows = {static_cast<size_t>((shape.bits() + 63) / 64), {}};
  const auto for_each_row = [&](const RowRange& range, const auto& visit) {
    ForEachSampleBatch(*range.source, range.stream, 0, range.count,
                       [&](const Samples& samples, uint64_t /*position*/, int count) {
                         for (int lane = 0; lane < count; ++lane) visit(samples, lane);
                         on_progress();
                       });
  };
  for_each_row(test, [&](const Samples& samples, int lane) { AppendRow(samples, lane, shape, rows); });

  uint64_t total_count = test.count;
  for (const RowRange& range : references) total_count += range.count;
  // Clustering stores each row twice, and about 32 bytes of indices for it. The test rows are clustered again
  // with every chunk, so a chunk has at least `test.count` rows, which keeps the total time linear.
  const uint64_t chunk_size =
      std::max<uint64_t>(max_chunk_bytes / (16 * rows.words_per_row + 32), test.count);
  std::vector<RowMatch> matches(test.count);
  DisjointSets test_clusters(test.count);
  std::vector<uint8_t> labels;
  const auto flush_chunk = [&] {
    const double data_fraction = static_cast<double>(rows.size()) / static_cast<double>(total_count);
    AddChunk(ClusterRows(rows, data_fraction, on_progress), labels, test_clusters, matches);
    rows.words.resize(test.count * rows.words_per_row);
    labels.clear();
  };
  for (const RowRange& range : references) {
    for_each_row(range, [&](const Samples& samples, int lane) {
      if (labels.size() == chunk_size) flush_chunk();
      AppendRow(samples, lane, shape, rows);
      labels.push_back(samples.labels[lane]);
    });
  }
  flush_chunk();

  // Sums the counts of each cluster at its first row, then copies the sums to its other rows.
  for (uint32_t i = 0; i < matches.size(); ++i) {
    matches[i].cluster = test_clusters.FindRoot(i);
    if (matches[i].cluster == i) continue;
    matches[matches[i].cluster].reference_count += matches[i].reference_count;
    matches[matches[i].cluster].votes += matches[i].votes;
  }
  for (RowMatch& match : matches) {
    match.reference_count = matches[match.cluster].reference_count;
    match.votes = matches[match.cluster].votes;
  }
  return matches;
}

}  // namespace discern
