// The two sources of sequences that a Siamese experiment compares. Everything here requires `siamese.first`
// and `siamese.second` to be resolved.
#pragma once

#include "common/circuit/circuit.h"
#include "common/data/sample_source.h"
#include "common/data/trial_resources.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// Implements Kind::get_shape. A sequence is a block of the first cipher, or else four words of the first
// stream, or else 32 bits.
SampleShape GetSequenceShape(const v1::Spec& spec);

// Returns text such as "random bits" or "1-round speck32/64 (fixed key, counter plaintexts)".
std::string DescribeSequences(const v1::Spec& spec, const v1::SequenceSource& source);

// Whether every block is equally likely, and the sequences are independent of each other.
bool IsUniform(const v1::SequenceSource& source);

// Returns how many symbols one sequence consumes, for a `source` that is a generator or a file. Each sequence
// starts at a symbol boundary, and the excess bits of its last symbol are unused.
uint64_t CountSymbolsPerSequence(const v1::Spec& spec, const v1::SequenceSource& source);

// The packed sequences of the sources that are generators or files.
class SequenceTable {
 public:
  // `siamese.sequences` must be resolved too.
  SequenceTable(const v1::Spec& spec, const TrialResources& resources);

  // Adds the gates that read sequence `number` of the first (`side` 0) or second (`side` 1) source.
  Wires Trace(int side, Wire number) const;

 private:
  // Where one source's sequences are in `words_`.
  struct SideLayout {
    uint64_t first_bit = 0;
    uint64_t stride_bits = 0;
  };

  const SampleShape shape_;
  std::array<SideLayout, 2> sides_;
  std::vector<uint64_t> words_;
};

// Adds the gates that compute one sequence of a cipher or random `source`. Its random words are those of item
// `number` of `stream`, and `counter` is its plaintext if the source has counter plaintexts. With
// `fresh_keys`, the key is random even if the source has a fixed key.
Wires TraceSequence(const v1::Spec& spec, const TrialResources& resources, const v1::SequenceSource& source,
                    RngStream stream, Wire number, Wire counter, bool fresh_keys);

}  // namespace discern
