#include "worker/kinds/prediction/stream_tests/word_reader.h"

namespace discern {

WordReader::WordReader(const SymbolStream& stream, const WordView& view, std::span<const IndexRange> segments)
    : scanner_(stream), view_(view), unread_segments_(segments) {
  for (const IndexRange& segment : segments)
    word_count_ += view.GetWordRange(segment.begin, segment.end).size();
}

IndexRange WordReader::Advance(uint64_t max_count) {
  const uint64_t previous_end = unread_words_.begin;
  for (; unread_words_.size() == 0; unread_segments_ = unread_segments_.subspan(1))
    unread_words_ = view_.GetWordRange(unread_segments_.front().begin, unread_segments_.front().end);
  const IndexRange range = {unread_words_.begin,
                            unread_words_.begin + std::min(max_count, unread_words_.size())};
  unread_words_.begin = range.end;
  // Skipped words count too, since the kernel maps pages around those that are read.
  scanner_.RecordRead((range.end - previous_end) * view_.bits() / 8);
  return range;
}

}  // namespace discern
