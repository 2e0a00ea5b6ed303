#include "client/output/tensorboard.h"

#include <bit>

#include "absl/crc/crc32c.h"
#include "client/output/text_format.h"
#include "discern/v1/local.pb.h"

namespace discern {
namespace {

template <class T>
std::string_view GetLittleEndianBytes(const T& number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// Appends a TFRecord: the length and then the serialized `event`, each followed by its masked CRC-32C. The
// rotation and the constant are those of TensorFlow's crc32c::Mask.
void AppendRecord(const v1::TensorBoardEvent& event, std::string& file_content) {
  const std::string content = event.SerializeAsString();
  const uint64_t length = content.size();
  for (const std::string_view part : {GetLittleEndianBytes(length), std::string_view(content)}) {
    const uint32_t masked_crc = std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(part)), 15) + 0xa282ead8;
    file_content.append(part).append(GetLittleEndianBytes(masked_crc));
  }
}

}  // namespace

void AppendToEventFile(const v1::Event& event, std::string& file_content) {
  v1::TensorBoardEvent record;
  record.set_wall_time(ToUnixSeconds(event.create_time()));
  if (file_content.empty()) {
    record.set_file_version("brain.Event:2");
    AppendRecord(record, file_content);
    record.clear_file_version();
  }
  record.set_step(event.metric().step());
  for (const auto& [name, value] : event.metric().values()) {
    v1::TensorBoardEvent::Summary::Value& scalar = *record.mutable_summary()->add_values();
    scalar.set_tag(name);
    scalar.set_simple_value(static_cast<float>(value));
  }
  AppendRecord(record, file_content);
}

}  // namespace discern
