#include "common/kinds/siamese/sequences.h"

#include "common/ciphers/cipher_fields.h"
#include "common/ciphers/word.h"
#include "common/data/symbol_stream.h"

namespace discern {

SampleShape GetSequenceShape(const v1::Spec& spec) {
  for (const v1::SequenceSource* source : {&spec.siamese().first(), &spec.siamese().second()}) {
    if (!source->has_cipher()) continue;
    const Cipher cipher = GetCipher(spec, source->cipher());
    return {cipher.word_bits, cipher.block_words, cipher.block_words};
  }
  // A stream's sequence has several symbols, since a single symbol reveals little about a generator.
  for (const v1::SequenceSource* source : {&spec.siamese().first(), &spec.siamese().second()}) {
    if (!StreamDescriptor::HasStream(*source)) continue;
    const int bits = StreamDescriptor(spec, *source).size().bits;
    return {bits % 8 == 0 && bits > 8 ? bits : 32, 4, 4};
  }
  return {16, 2, 2};
}

std::string DescribeSequences(const v1::Spec& spec, const v1::SequenceSource& source) {
  if (StreamDescriptor::HasStream(source)) return StreamDescriptor(spec, source).Describe();
  if (!source.has_cipher()) return "random bits";
  const v1::CipherSource& section = source.cipher();
  return absl::StrCat(DescribeCipher(section),
                      section.has_then() ? " then " + DescribeCipher(section.then()) : "",
                      section.keys() == v1::CipherSource::KEYS_FIXED ? " (fixed key, " : " (random keys, ",
                      GetShortName(section.plaintexts()), " plaintexts)");
}

bool IsUniform(const v1::SequenceSource& source) {
  return !StreamDescriptor::HasStream(source) &&
         source.cipher().plaintexts() != v1::CipherSource::PLAINTEXTS_COUNTER;
}

uint64_t CountSymbolsPerSequence(const v1::Spec& spec, const v1::SequenceSource& source) {
  const int bits = StreamDescriptor(spec, source).size().bits;
  return (GetSequenceShape(spec).bits() + bits - 1) / bits;
}

SequenceTable::SequenceTable(const v1::Spec& spec, const TrialResources& resources)
    : shape_(GetSequenceShape(spec)) {
  for (int side = 0; const v1::SequenceSource* source : {&spec.siamese().first(), &spec.siamese().second()}) {
    const int number = side++;
    if (!StreamDescriptor::HasStream(*source)) continue;
    const uint64_t symbols_per_sequence = CountSymbolsPerSequence(spec, *source);
    const SymbolStream symbols(StreamDescriptor(spec, *source, number),
                               symbols_per_sequence * spec.siamese().sequences(), resources);
    sides_[number] = {64 * words_.size(), symbols_per_sequence * symbols.size().bits};
    std::ranges::copy(symbols.words(symbols.count()), std::back_inserter(words_));
    symbols.ReleasePages();
  }
}

Wires SequenceTable::Trace(int side, Wire number) const {
  return number.circuit->ReadBits(words_, number * sides_[side].stride_bits + sides_[side].first_bit,
                                  shape_.word_bits, shape_.words);
}

// A sequence's random words are a block, then a key for each cipher.
Wires TraceSequence(const v1::Spec& spec, const TrialResources& resources, const v1::SequenceSource& source,
                    RngStream stream, Wire number, Wire counter, bool fresh_keys) {
  const SampleShape shape = GetSequenceShape(spec);
  const v1::CipherSource& section = source.cipher();
  const auto for_each_stage = [&](const auto& visit) {
    if (source.has_cipher()) visit(section);
    if (section.has_then()) visit(section.then());
  };
  const bool has_random_keys = section.keys() != v1::CipherSource::KEYS_FIXED || fresh_keys;
  int words = shape.words;
  for_each_stage([&](const auto& stage) { words += has_random_keys ? GetCipher(spec, stage).key_words : 0; });
  const Wires random_words = GenerateRandomWords(spec.seed(), stream, number, shape.word_bits, words);

  Wires block = Slice(random_words, 0, shape.words);
  for (int i = 0; !IsUniform(source) && i < shape.words; ++i) {
    const int shift = (shape.words - 1 - i) * shape.word_bits;
    block[i] = shift < 64 ? (counter >> shift) & MakeLowBitMask(shape.word_bits) : counter & 0;
  }
  int key_offset = shape.words;
  for_each_stage([&](const auto& stage) {
    const Cipher cipher = resources.GetRunnableCipher(spec, stage);
    const Wires key = has_random_keys ? Slice(random_words, key_offset, cipher.key_words)
                                      : number.circuit->AddConstants(GetKey(spec, stage));
    key_offset += cipher.key_words;
    block = Encrypt(cipher, static_cast<int>(stage.rounds()), key, block);
  });
  return block;
}

}  // namespace discern
