#pragma once

#include <random>

#include "absl/strings/str_format.h"
#include "client/input/data_file.h"
#include "common/circuit/packed_bits.h"
#include "tests/support.h"

namespace discern {

// Reads `content` as a file. `options` are the fields of a v1::DataFile, in YAML's flow style.
inline absl::StatusOr<PreparedUpload> ReadContent(std::string_view content, const std::string& options = "",
                                                  v1::Upload::Use use = v1::Upload::USE_SYMBOLS) {
  ScratchFile file = ScratchFile::Create().value();
  CHECK_OK(file.Append(content));
  return ReadDataFile(file.path(),
                      ParseSpecOrDie("prediction: {file: {" + options + "}}").prediction().file(), use);
}

// The upload's symbols, or the samples of a labelled set, each followed by its class's byte.
inline std::vector<uint64_t> UnpackItems(const absl::StatusOr<PreparedUpload>& upload) {
  EXPECT_OK(upload.status()) << upload.status();
  if (!upload.ok()) return {};
  const v1::Upload& description = upload->description;
  const int bits =
      static_cast<int>(description.bits()) + (description.use() == v1::Upload::USE_LABELLED ? 8 : 0);
  std::vector<uint64_t> items(description.count());
  for (size_t i = 0; i < items.size(); ++i)
    items[i] = ReadBits(reinterpret_cast<const uint64_t*>(upload->content->bytes().data()), i * bits, bits);
  return items;
}

// Concatenates format(index) for each index below `count`.
template <class Format>
std::string Concatenate(size_t count, const Format& format) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += format(i);
  return text;
}

// `count` lines, each with the number that `draw` returns.
template <class Draw>
std::string GenerateLines(size_t count, const Draw& draw) {
  return Concatenate(count, [&](size_t /*index*/) { return absl::StrCat(draw(), "\n"); });
}

inline auto IsAmbiguous(const std::string& text) {
  return StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr(text));
}
inline auto IsRejected(const std::string& text) {
  return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(text));
}

}  // namespace discern
