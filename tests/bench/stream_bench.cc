// Times a prediction's whole-stream passes on one thread, over a mapped upload of 1 GiB.

#include <ATen/Parallel.h>

#include <chrono>

#include "absl/strings/str_format.h"
#include "tests/worker/kinds/prediction/uploaded_stream.h"
#include "worker/kinds/prediction/stream_tests/battery.h"

namespace discern {
namespace {

constexpr uint64_t kStreamBytes = uint64_t{1} << 30;

PredictionInput UploadRandomStream(SymbolSize size) {
  BitPacker packer;
  packer.words().reserve(GetPackedWordCount(8 * kStreamBytes));
  for (uint64_t index = 1; index <= kStreamBytes / 8; ++index)
    packer.Append(Mix64(index * 0x9e3779b97f4a7c15), 64);
  return UploadPackedSymbols(std::move(packer), size, 8 * kStreamBytes / size.bits);
}

double MeasureMegabytesPerSecond(absl::FunctionRef<void()> pass) {
  const auto start = std::chrono::steady_clock::now();
  pass();
  return kStreamBytes / 1e6 / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void TimePasses(int bits) {
  const PredictionSource source = UploadRandomStream({bits, 0}).MakeSource();
  RepeatedRuns repeats;
  v1::PredictionFindings findings;
  const double repeats_speed =
      MeasureMegabytesPerSecond([&] { repeats = FindRepeatedRuns(source.symbols()); });
  const double tests_speed =
      MeasureMegabytesPerSecond([&] { RunStreamTests(source.symbols(), repeats, 0.001, 0.5, findings); });
  absl::PrintF("%2d-bit symbols: repeats %.0f MB/s, all other tests together %.0f MB/s\n", bits,
               repeats_speed, tests_speed);
}

}  // namespace
}  // namespace discern

int main() {
  at::set_num_threads(1);
  for (const int bits : {1, 8, 32}) discern::TimePasses(bits);
}
