#include "worker/models/safetensors.h"

#include <bit>
#include <nlohmann/json.hpp>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace discern {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

using Json = nlohmann::json;

constexpr const char* kSafetensorsMetadataKey = "__metadata__";
// The reference implementation's limit. A checkpoint lists every tensor once for each of up to 400 stages.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
// An error message includes at most this much text from the file.
constexpr size_t kMaxQuotedBytes = 200;

absl::Status MakeCorruptFileError(std::string_view reason) {
  return absl::DataLossError(absl::StrCat("the tensor file is corrupt: ", reason));
}

// Returns nullopt unless `list` is an array of unsigned integers below 2^40.
std::optional<std::vector<int64_t>> ParseSizeList(const Json& list) {
  const auto is_valid_size = [](const Json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() < uint64_t{1} << 40;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_valid_size)) return std::nullopt;
  return list.get<std::vector<int64_t>>();
}

// Parses the header's `entry` for the tensor `name`. `data` is the part of the file after the header. Throws
// Json::exception if `entry` lacks a key.
absl::StatusOr<Safetensors::Tensor> ParseTensorEntry(const std::string& name, const Json& entry,
                                                     std::string_view data) {
  const auto make_error = [&](std::string_view reason) {
    return MakeCorruptFileError(
        absl::StrCat("tensor ", EscapeControlCharacters(name, kMaxQuotedBytes), ": ", reason));
  };
  if (entry.at("dtype") != "F32") return make_error("`dtype` must be F32");
  std::optional<std::vector<int64_t>> shape = ParseSizeList(entry.at("shape"));
  const std::optional<std::vector<int64_t>> offsets = ParseSizeList(entry.at("data_offsets"));
  if (!shape || !offsets)
    return make_error("`shape` and `data_offsets` must be arrays of unsigned integers below 2^40");
  if (offsets->size() != 2) return make_error("`data_offsets` must have 2 elements");
  const int64_t begin = (*offsets)[0];
  const int64_t end = (*offsets)[1];
  // An integer product could overflow. A double is exact for any size that can equal `end - begin`.
  double byte_count = sizeof(float);
  for (const int64_t size : *shape) byte_count *= static_cast<double>(size);
  if (end > std::ssize(data) || static_cast<double>(end - begin) != byte_count) {
    return make_error(absl::StrCat("`data_offsets` [", begin, ", ", end, "] must span the size of `shape` (",
                                   byte_count, " bytes) within the data section (", data.size(), " bytes)"));
  }
  return Safetensors::Tensor{*std::move(shape), data.substr(begin, end - begin)};
}

}  // namespace

absl::StatusOr<Safetensors> Safetensors::Parse(std::string_view content) {
  uint64_t header_size = 0;
  content.remove_prefix(content.copy(reinterpret_cast<char*>(&header_size), sizeof(header_size)));
  if (header_size > std::min<uint64_t>(content.size(), kMaxHeaderBytes)) {
    return MakeCorruptFileError(absl::StrCat("the header size (", header_size,
                                             " bytes) exceeds the rest of the file (", content.size(),
                                             " bytes) or the limit (", kMaxHeaderBytes, " bytes)"));
  }
  try {
    // Deep nesting cannot overflow the stack: parsing and destroying a Json are not recursive, and the code
    // below never copies one.
    const Json header = Json::parse(content.substr(0, header_size));
    if (!header.is_object()) return MakeCorruptFileError("the header must be a JSON object");
    Safetensors file;
    for (const auto& [name, entry] : header.items()) {
      if (name == kSafetensorsMetadataKey) {
        entry.get_to(file.metadata);
      } else {
        ASSIGN_OR_RETURN(file.tensors[name], ParseTensorEntry(name, entry, content.substr(header_size)));
      }
    }
    return file;
  } catch (const Json::exception& error) {
    return MakeCorruptFileError(EscapeControlCharacters(error.what(), kMaxQuotedBytes));
  }
}

std::string Safetensors::Serialize() const {
  Json header = {{kSafetensorsMetadataKey, metadata}};
  size_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t begin = std::exchange(end, end + tensor.bytes.size());
    header[name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {begin, end}}};
  }
  std::string header_text = header.dump();
  // Pads the header to a multiple of 8 bytes, so that the data is aligned for readers that map the file.
  header_text.resize((header_text.size() + 7) / 8 * 8, ' ');
  const uint64_t header_size = header_text.size();
  std::string content =
      std::string(reinterpret_cast<const char*>(&header_size), sizeof(header_size)) + header_text;
  content.reserve(content.size() + end);
  for (const auto& [name, tensor] : tensors) content += tensor.bytes;
  return content;
}

}  // namespace discern
