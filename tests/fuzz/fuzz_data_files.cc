// libFuzzer's entry for the readers of data files. FUZZ_READER names one; `./dev fuzz` runs each.

#include <sys/mman.h>
#include <unistd.h>

#include "absl/log/check.h"
#include "client/input/data_file.h"
#include "common/circuit/packed_bits.h"
#include "common/data/uploads.h"

namespace discern {
namespace {

// The first two bytes choose the options, so that the fuzzer varies them too.
v1::DataFile DecodeOptions(uint8_t first, uint8_t second) {
  v1::DataFile options;
  options.set_path("data");
  const int value = second;
  switch (first % 16) {
    case 1:
      options.set_format(static_cast<v1::DataFile::Format>(value % v1::DataFile::Format_ARRAYSIZE));
      break;
    case 2:
      options.set_bits(value % 65);
      break;
    case 3:
      options.set_type(static_cast<v1::DataFile::Type>(value % v1::DataFile::Type_ARRAYSIZE));
      options.set_big_endian(value > 127);
      break;
    case 4:
      options.set_range(absl::StrCat(value % 16 - 8, "..", value, value % 3 == 0 ? "/2" : ""));
      break;
    case 5:
      options.set_alphabet(std::array{"a-z", "!-~", "01"}[value % 3]);
      break;
    case 6:
      options.set_distribution(
          static_cast<v1::DataFile::Distribution>(value % v1::DataFile::Distribution_ARRAYSIZE));
      break;
    case 7:
      options.set_rows(static_cast<v1::DataFile::Rows>(value % v1::DataFile::Rows_ARRAYSIZE));
      break;
    case 8:
      options.set_column(value < 128 ? absl::StrCat(value % 4) : "value");
      break;
    case 9:
      options.set_max_bytes(8 + 8 * value);
      break;
    default:
      break;
  }
  return options;
}

// An upload must pass the server's checks, and hold only symbols of its range.
void FuzzDataFile(std::string_view input, bool is_labelled) {
  if (input.size() < 2) return;
  static const int kFile = memfd_create("data", 0);
  const std::string_view content = input.substr(2);
  CHECK(ftruncate(kFile, 0) == 0 && pwrite(kFile, content.data(), content.size(), 0) == std::ssize(content));
  v1::DataFile options = DecodeOptions(input[0], input[1]);
  // A short input can expand to the default limit, which would take most of the time.
  if (!options.has_max_bytes()) options.set_max_bytes(1 << 15);
  const v1::Upload::Use stream_use =
      (input[0] & 0x30) == 0x10 ? v1::Upload::USE_VALUES : v1::Upload::USE_SYMBOLS;
  const auto upload = ReadDataFile(absl::StrCat("/proc/self/fd/", kFile), options,
                                   is_labelled ? v1::Upload::USE_LABELLED : stream_use);
  if (!upload.ok()) return;
  const v1::Upload& description = upload->description;
  v1::Spec spec;
  *spec.add_uploads() = description;
  CHECK_OK(CheckUploads(spec, {}));
  CHECK_EQ(upload->content->bytes().size(), GetUploadSize(description));
  const auto* words = reinterpret_cast<const uint64_t*>(upload->content->bytes().data());
  for (uint64_t i = 0; description.range() != 0 && i < description.count(); ++i)
    CHECK_LT(ReadBits(words, i * description.bits(), static_cast<int>(description.bits())),
             description.range());
}

}  // namespace
}  // namespace discern

// The readers differ only in their corpus, since each container is recognized by its content.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const bool kIsLabelled = std::string_view(std::getenv("FUZZ_READER")) == "labelled";
  discern::FuzzDataFile({data, size}, kIsLabelled);
  return 0;
}
