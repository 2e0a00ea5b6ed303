#pragma once

#include "worker/kinds/prediction/word_view.h"

namespace discern {

// The state of one pass over a stream. It bounds the resident memory of a mapped stream, and signals progress
// to the watchdog. Not thread-safe: each pass has its own.
class StreamScanner {
 public:
  // `stream` must outlive the scanner.
  explicit StreamScanner(const SymbolStream& stream)
      : stream_(stream), words_(stream.words(stream.count()).data()) {}

  const uint64_t* words() const { return words_; }

  // Releases the stream's pages after every kBytesBetweenReleases bytes.
  void RecordRead(uint64_t bytes) {
    bytes_since_release_ += bytes;
    if (bytes_since_release_ >= kBytesBetweenReleases) ReleasePages();
  }

  // Returns the maximal range around `position`, within `limits`, in which each bit equals the bit `distance`
  // before it. The arguments and the result are in bits. Requires distance <= limits.begin <= position <=
  // limits.end.
  IndexRange ExtendMatch(uint64_t position, uint64_t distance, IndexRange limits);

 private:
  void ReleasePages();

  const SymbolStream& stream_;
  const uint64_t* const words_;
  uint64_t bytes_since_release_ = 0;
};

}  // namespace discern
