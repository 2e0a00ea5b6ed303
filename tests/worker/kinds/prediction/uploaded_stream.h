// Runs a prediction's tests on given symbols, in this process and with no training.
#pragma once

#include <array>
#include <bit>
#include <numeric>

#include "absl/log/check.h"
#include "common/ciphers/random.h"
#include "common/data/trial_resources.h"
#include "common/planning/resolve.h"
#include "common/planning/verdict.h"
#include "worker/kinds/prediction/model_selection.h"

namespace discern {

// A resolved prediction spec, and the upload that it names, if any.
struct PredictionInput {
  PredictionSource MakeSource() const { return {spec, resources}; }

  v1::Spec spec;
  TrialResources resources = {};
};

// Returns the size of symbols that have `range` possible values.
constexpr SymbolSize MakeRangeSymbolSize(uint64_t range) { return {std::bit_width(range - 1), range}; }

// Returns independent, uniform symbols from ChaCha20. Scaling to a range biases a value by at most range /
// 2^64.
inline Words GenerateSymbols(SymbolSize size, int count, uint64_t seed) {
  WordBatch indices;
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<WordBatch> batches(count / kLanes + 1);
  GenerateRandomWords(seed, RngStream::kTrain, indices, 64, batches);
  Words symbols(count);
  for (int i = 0; i < count; ++i) {
    const unsigned __int128 word = batches[i / kLanes][i % kLanes];
    symbols[i] = static_cast<uint64_t>((size.range == 0 ? word << size.bits : word * size.range) >> 64);
  }
  return symbols;
}

// Returns a prediction on an upload of the `count` symbols in `packer`. `spec` has any other settings.
inline PredictionInput UploadPackedSymbols(BitPacker packer, SymbolSize size, uint64_t count,
                                           v1::Spec spec = {}) {
  packer.Finish();
  spec.set_seed(1);
  spec.mutable_prediction()->mutable_file()->set_path("stream");
  v1::Upload& upload = *spec.add_uploads();
  *upload.mutable_file() = spec.prediction().file();
  upload.set_use(v1::Upload::USE_SYMBOLS);
  upload.set_format(v1::DataFile::FORMAT_BINARY);
  upload.set_sha256(std::string(64, '5'));
  upload.set_count(count);
  upload.set_bits(size.bits);
  upload.set_range(size.range);
  ScratchFile file = ScratchFile::Create().value();
  CHECK_OK(file.Append({reinterpret_cast<const char*>(packer.words().data()), 8 * packer.words().size()}));
  TrialResources resources;
  CHECK_OK(resources.AddUpload(upload, MappedFile::Open(file.path()).value()));
  return {ResolveSpec(spec).value(), std::move(resources)};
}

// Packs `words` and calls UploadPackedSymbols. Each word has `word_bits` bits, which may be several symbols.
inline PredictionInput UploadWords(const Words& words, int word_bits, SymbolSize size,
                                   const v1::Spec& spec = {}) {
  BitPacker packer;
  for (const uint64_t word : words) packer.Append(word, word_bits);
  return UploadPackedSymbols(std::move(packer), size, words.size() * word_bits / size.bits, spec);
}

// Returns the result of `input`, with its verdict, for a network that always predicts 0.
inline v1::Result RunWithoutTraining(const PredictionInput& input) {
  v1::Result result;
  *result.mutable_spec() = input.spec;
  SelectAndTestPredictor(
      input.spec, input.MakeSource(), [](RngStream /*stream*/, uint32_t count) { return Words(count); },
      result);
  AssignVerdicts(std::array{&result}, 1);
  return result;
}

}  // namespace discern
