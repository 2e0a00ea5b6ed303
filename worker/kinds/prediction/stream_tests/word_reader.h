#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "worker/kinds/prediction/stream_scanner.h"

namespace discern {

// Reads, in order, the words of a view that lie entirely within some segments of its stream.
class WordReader {
 public:
  static constexpr uint64_t kChunkWords = 1 << 11;

  // `segments` are in symbols and in ascending order. All arguments must outlive the reader.
  WordReader(const SymbolStream& stream, const WordView& view, std::span<const IndexRange> segments);

  // The number of words in all segments, including those that have been read.
  uint64_t word_count() const { return word_count_; }

  // Calls visit(std::span<const uint64_t>) on consecutive chunks of the next `count` words, which must exist.
  template <class Visit>
  void ReadWords(uint64_t count, const Visit& visit) {
    while (count > 0) {
      const IndexRange range = Advance(std::min(count, kChunkWords));
      const std::span chunk(buffer_.data(), range.size());
      view_.Read(range.begin, chunk);
      visit(std::span<const uint64_t>(chunk));
      count -= range.size();
    }
  }

  void SkipWords(uint64_t count) {
    while (count > 0) count -= Advance(count).size();
  }

  // Returns the size of batch `index`, when all words are split evenly into `batch_count` batches.
  uint64_t GetBatchSize(uint64_t index, uint64_t batch_count) const {
    return word_count_ * (index + 1) / batch_count - word_count_ * index / batch_count;
  }

 private:
  // Consumes from 1 to `max_count` consecutive words, and returns their positions in the view.
  IndexRange Advance(uint64_t max_count);

  StreamScanner scanner_;
  const WordView& view_;
  std::span<const IndexRange> unread_segments_;
  // The rest of the current segment, in words.
  IndexRange unread_words_ = {0, 0};
  uint64_t word_count_ = 0;
  std::vector<uint64_t> buffer_ = std::vector<uint64_t>(kChunkWords);
};

}  // namespace discern
