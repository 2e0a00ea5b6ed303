// `discern generate`: writes a spec's training samples, or its generator's raw output, with no server.

#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>

#include "client/commands/commands.h"
#include "client/kinds/kind.h"
#include "client/output/npz_writer.h"
#include "common/base/crypto.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/data/bits.h"
#include "common/data/symbol_stream.h"
#include "common/data/trial_resources.h"
#include "common/kinds/kind.h"
#include "common/planning/trials.h"
#include "common/schema/field_error.h"
#include "common/schema/scalar.h"

namespace discern {
namespace {

// Writes to `out` the array rows that come from the first `count` samples of a batch.
using BatchWriter = std::function<void(const Samples& samples, int count, uint8_t* out)>;

// Returns the arrays "x" (inputs) and "y" (labels) of the first `row_count` training items, each of which has
// `samples_per_item` samples. Each array generates the samples itself, so that none has to be stored.
std::vector<LazyArray> MakeSampleArrays(const SampleSource& source, uint64_t samples_per_item,
                                        uint64_t row_count) {
  const SampleShape shape = source.shape();
  const auto make_filler = [&source, samples_per_item](uint64_t row_bytes, const BatchWriter& write_batch) {
    return [&source, samples_per_item, row_bytes, write_batch](uint64_t begin, uint64_t end, uint8_t* out) {
      ForEachSampleBatch(source, RngStream::kTrain, begin * samples_per_item, end * samples_per_item,
                         [&](const Samples& samples, uint64_t position, int count) {
                           write_batch(samples, count,
                                       out + (position / samples_per_item - begin) * row_bytes);
                         });
    };
  };
  if (shape.is_real) {
    const auto write_inputs = [](const Samples& samples, int count, uint8_t* out) {
      std::memcpy(out, samples.words[0].data(), count * sizeof(double));
    };
    const auto write_targets = [](const Samples& samples, int count, uint8_t* out) {
      std::memcpy(out, samples.labels.data(), count * sizeof(double));
    };
    return {{"x", /*is_float64=*/true, {row_count}, make_filler(sizeof(double), write_inputs)},
            {"y", /*is_float64=*/true, {row_count}, make_filler(sizeof(double), write_targets)}};
  }

  const auto write_input_bits = [shape](const Samples& samples, int count, uint8_t* out) {
    UnpackBitsWordMajor(ConstWordBatchSpan(samples.words).first(shape.words), shape.word_bits, count, out);
  };
  const uint64_t column_count = samples_per_item * shape.bits();
  const LazyArray inputs = {
      "x", /*is_float64=*/false, {row_count, column_count}, make_filler(column_count, write_input_bits)};
  if (const uint64_t label_bits = shape.label_bits; label_bits > 1) {
    // One column for each bit of the label, from the most significant.
    const auto write_label_bits = [n = shape.label_bits](const Samples& samples, int count, uint8_t* out) {
      for (int i = 0; i < count * n; ++i) out[i] = (samples.labels[i / n] >> (n - 1 - i % n)) & 1;
    };
    return {inputs,
            {"y", /*is_float64=*/false, {row_count, label_bits}, make_filler(label_bits, write_label_bits)}};
  }
  const BatchWriter write_classes = [](const Samples& samples, int count, uint8_t* out) {
    std::copy_n(samples.labels.begin(), count, out);
  };
  // A pair's label is 1 if its two samples have the same class.
  const BatchWriter write_pair_labels = [](const Samples& samples, int count, uint8_t* out) {
    for (int i = 0; i < count; i += 2) *out++ = samples.labels[i] == samples.labels[i + 1] ? 1 : 0;
  };
  return {inputs,
          {"y",
           /*is_float64=*/false,
           {row_count},
           make_filler(1, samples_per_item == 1 ? write_classes : write_pair_labels)}};
}

// Writes `symbol_count` symbols of the spec's generator to standard output, or if that is 0, writes until the
// pipe is closed. Symbols of a multiple of 8 bits are little-endian, as statistical test suites expect.
// Others are packed without padding, from the most significant bit.
absl::Status WriteRawSymbols(const v1::Spec& spec, const TrialResources& resources, uint64_t symbol_count) {
  constexpr uint64_t kSymbolsPerWrite = 1 << 14;
  const ClientKind& kind = GetClientKind(spec);
  const v1::Generator* generator =
      kind.find_raw_generator != nullptr ? kind.find_raw_generator(spec) : nullptr;
  if (generator == nullptr)
    return absl::InvalidArgumentError("--out - writes raw bytes, and needs a spec with prediction.generator");
  if (isatty(STDOUT_FILENO) != 0)
    return absl::InvalidArgumentError("--out - writes raw bytes; send them to a file or a pipe");
  std::signal(SIGPIPE, SIG_IGN);
  const SymbolGenerator generate = MakeGenerator(spec, *generator, 0, resources);
  const int symbol_bits = static_cast<int>(generator->bits());
  if (symbol_count % 8 * symbol_bits % 8 != 0) {
    return absl::InvalidArgumentError(absl::StrCat("--samples: ", FormatCount(symbol_count, "symbol"), " of ",
                                                   FormatCount(symbol_bits, "bit"), " are not whole bytes"));
  }
  std::vector<uint64_t> symbols;
  for (uint64_t written = 0; symbol_count == 0 || written < symbol_count; written += symbols.size()) {
    symbols.resize(
        std::min<uint64_t>(kSymbolsPerWrite, symbol_count == 0 ? UINT64_MAX : symbol_count - written));
    generate(symbols);
    BitPacker packer;
    for (const uint64_t symbol : symbols)
      packer.Append(symbol_bits % 8 == 0 ? std::byteswap(symbol) >> (64 - symbol_bits) : symbol, symbol_bits);
    packer.Finish();
    for (uint64_t& word : packer.words()) word = std::byteswap(word);
    const size_t byte_count = symbols.size() * symbol_bits / 8;
    if (std::fwrite(packer.words().data(), 1, byte_count, stdout) == byte_count && std::fflush(stdout) == 0)
      continue;
    // A closed pipe is a normal end. Returning would report the failed flush of standard output as an error.
    if (errno == EPIPE) std::_Exit(0);
    return absl::ErrnoToStatus(errno, "cannot write to standard output");
  }
  return absl::OkStatus();
}

// Writes the first `sample_count` training items of the resolved `spec` to a .npz file, and reports it on
// standard output. `resources` must have the spec's plug-ins and uploads.
absl::Status WriteSampleFile(const v1::Spec& spec, const TrialResources& resources, uint64_t sample_count,
                             const std::filesystem::path& output_path, bool json) {
  const Kind& kind = GetKind(spec);
  const std::unique_ptr<SampleSource> source = kind.make_source(spec, resources);
  const bool is_finite = GetClientKind(spec).has_finite_training_set || !spec.uploads().empty();
  if (is_finite && sample_count > source->training_period()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--samples: training has only ", FormatWithSeparators(source->training_period())));
  }
  RETURN_IF_ERROR(WriteNpz(output_path, MakeSampleArrays(*source, kind.samples_per_item(), sample_count)));

  const int input_bits = kind.samples_per_item() * source->shape().bits();
  const std::string path = EscapeControlCharacters(output_path.string());
  if (json) {
    std::cout << nlohmann::ordered_json({{"path", path},
                                         {"samples", sample_count},
                                         {"bits", input_bits},
                                         {"seed", absl::StrCat(spec.seed())}})
              << "\n";
  } else {
    std::cout << "Wrote " << FormatCount(sample_count, "sample") << " of " << input_bits << " bits to "
              << path << ", with seed " << spec.seed() << "\n";
  }
  return absl::OkStatus();
}

// Returns the value of --samples, or 0 if the flag is absent.
absl::StatusOr<uint64_t> ParseSampleCount(const std::optional<std::string>& text) {
  constexpr uint64_t kMaxSampleCount = 1'000'000'000'000;
  if (!text) return 0;
  ASSIGN_OR_RETURN(const uint64_t sample_count, ParseCount<uint64_t>(*text, "--samples"));
  RETURN_IF_ERROR(CheckRange("--samples", sample_count, 1, kMaxSampleCount));
  return sample_count;
}

}  // namespace

absl::Status ExecuteGenerate(const GlobalOptions& global, const GenerateOptions& options) {
  ASSIGN_OR_RETURN(const uint64_t sample_count, ParseSampleCount(options.sample_count));
  ASSIGN_OR_RETURN(LoadedSpec loaded, LoadSpecForServer(options.spec, global.server));
  if (loaded.trials.size() > 1 || loaded.spec.sweep().has_search()) {
    return absl::InvalidArgumentError(
        "each trial of a sweep has its own samples; use the recorded-spec.yaml that `download` saves for it");
  }
  const bool seed_was_given = loaded.trials[0].spec().has_seed();
  if (!seed_was_given) {
    loaded.spec.set_seed(GenerateRandomSeed());
    ASSIGN_OR_RETURN(loaded.trials, PlanTrials(loaded.spec));
  }
  const v1::Spec& spec = loaded.trials[0].spec();
  if (const Kind& kind = GetKind(spec); kind.make_source == nullptr)
    return absl::InvalidArgumentError(absl::StrCat(kind.name, " has no training samples of its own"));
  TrialResources resources;
  if (const absl::Status status = resources.LoadPlugins(spec, options.spec.plugin_files); !status.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(status.message(), absl::IsNotFound(status) ? "; name its file with --plugin" : ""));
  }
  if (options.output_path == "-") {
    if (global.json) return absl::InvalidArgumentError("--out - writes raw bytes, so it excludes --json");
    if (!seed_was_given) std::cerr << "Seed " << spec.seed() << "\n";
    return WriteRawSymbols(spec, resources, sample_count);
  }
  if (sample_count == 0) return absl::InvalidArgumentError("--samples is required; see --help");
  if (std::ssize(loaded.uploads) < spec.uploads_size())
    return absl::InvalidArgumentError("a file that the spec names is not here");
  for (const auto& [description, content] : loaded.uploads)
    RETURN_IF_ERROR(resources.AddUpload(description, content));
  return WriteSampleFile(spec, resources, sample_count, options.output_path, global.json);
}

}  // namespace discern
