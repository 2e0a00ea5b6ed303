#pragma once

#include <memory>
#include <span>
#include <string>

#include "common/circuit/packed_bits.h"
#include "common/data/generators.h"
#include "common/data/uploads.h"

namespace discern {

// The upper bound on the generator output that a trial keeps in memory.
inline constexpr uint64_t kMaxGeneratedBits = uint64_t{1} << 33;

// Describes the `generator` or `file` of a resolved section, without generating or reading any symbol. The
// spec must outlive it.
class StreamDescriptor {
 public:
  // `state_index` gives the generators of one spec different default states, as in MakeGenerator.
  template <class Section>
  StreamDescriptor(const v1::Spec& spec, const Section& section, uint64_t state_index = 0,
                   v1::Upload::Use use = v1::Upload::USE_SYMBOLS)
      : spec_(spec),
        generator_(section.generator()),
        upload_(section.has_file() ? FindUpload(spec, section.file(), use) : nullptr),
        state_index_(state_index) {}

  template <class Section>
  static bool HasStream(const Section& section) {
    return section.has_generator() || section.has_file();
  }

  SymbolSize size() const;
  // The maximum number of symbols that the stream can provide.
  uint64_t capacity() const;
  // Returns the file's path or the generator's description, for use inside a sentence.
  std::string Describe() const;
  // Returns a FieldError about `path` if the capacity is less than `required_count`.
  absl::Status CheckCapacity(uint64_t required_count, const std::string& path) const;

 private:
  friend class SymbolStream;

  const v1::Spec& spec_;
  const v1::Generator& generator_;
  const v1::Upload* upload_;
  const uint64_t state_index_;
};

// Random access to the first `count` symbols of a stream. Thread-safe.
class SymbolStream {
 public:
  // `resources` must have the upload or the plug-in that `descriptor` names.
  SymbolStream(const StreamDescriptor& descriptor, uint64_t count, const TrialResources& resources);

  SymbolStream(const SymbolStream&) = delete;
  SymbolStream& operator=(const SymbolStream&) = delete;

  uint64_t count() const { return count_; }
  SymbolSize size() const { return size_; }
  uint64_t operator[](uint64_t index) const {
    return ReadBits(words_.data(), index * size_.bits, size_.bits);
  }
  // Returns the first `symbol_count` symbols as packed bits, with the padding word that ReadBits requires.
  std::span<const uint64_t> words(uint64_t symbol_count) const {
    return words_.first(GetPackedWordCount(symbol_count * size_.bits));
  }
  // Calls MappedFile::Release if the stream is a file.
  void ReleasePages() const {
    if (file_ != nullptr) file_->ReleasePages();
  }

 private:
  const uint64_t count_;
  const SymbolSize size_;
  std::shared_ptr<const MappedFile> file_;
  std::vector<uint64_t> generated_;
  std::span<const uint64_t> words_;
};

}  // namespace discern
