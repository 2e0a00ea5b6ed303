#include "client/input/typed_array.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/data/uploads.h"
#include "hwy/base.h"

namespace discern {
namespace {

template <class T>
void GatherElements(const char* bytes, size_t stride, bool big_endian, std::span<uint64_t> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    hwy::UnsignedFromSize<sizeof(T)> bits;
    std::memcpy(&bits, bytes + i * stride, sizeof(T));
    const T value = hwy::BitCastScalar<T>(big_endian ? std::byteswap(bits) : bits);
    if constexpr (std::is_integral_v<T>) {
      values[i] = +value;
    } else {
      values[i] = std::bit_cast<uint64_t>(hwy::ConvertScalarTo<double>(value));
    }
  }
}

template <class T>
constexpr ElementType MakeElementType(v1::DataFile::Type id, std::string_view code) {
  const ValueType integer_type = std::is_signed_v<T> ? ValueType::kSigned : ValueType::kUnsigned;
  return {id, code, sizeof(T), std::is_integral_v<T> ? integer_type : ValueType::kReal, GatherElements<T>};
}

constexpr ElementType kElementTypes[] = {
    MakeElementType<uint8_t>(v1::DataFile::TYPE_UINT8, "u1"),
    MakeElementType<int8_t>(v1::DataFile::TYPE_INT8, "i1"),
    MakeElementType<uint16_t>(v1::DataFile::TYPE_UINT16, "u2"),
    MakeElementType<int16_t>(v1::DataFile::TYPE_INT16, "i2"),
    MakeElementType<uint32_t>(v1::DataFile::TYPE_UINT32, "u4"),
    MakeElementType<int32_t>(v1::DataFile::TYPE_INT32, "i4"),
    MakeElementType<uint64_t>(v1::DataFile::TYPE_UINT64, "u8"),
    MakeElementType<int64_t>(v1::DataFile::TYPE_INT64, "i8"),
    MakeElementType<hwy::float16_t>(v1::DataFile::TYPE_FLOAT16, "f2"),
    MakeElementType<float>(v1::DataFile::TYPE_FLOAT32, "f4"),
    MakeElementType<double>(v1::DataFile::TYPE_FLOAT64, "f8"),
};

absl::StatusOr<int> ReadClassIndex(const TypedArray& classes, uint64_t row, bool is_one_hot,
                                   ClassLabels& labels) {
  std::array<uint64_t, 2> values = {};
  classes.Read(is_one_hot ? 2 * row : row, std::span(values).first(is_one_hot ? 2 : 1));
  const double first = ToDouble(values[0], classes.type->value_type);
  const double second = ToDouble(values[1], classes.type->value_type);
  if (!is_one_hot) return labels.FindOrAdd(first);
  if (first + second != 1 || first * second != 0)
    return absl::InvalidArgumentError("a pair of classes that is not one-hot");
  return labels.FindOrAdd(second);
}

}  // namespace

std::span<const ElementType> GetElementTypes() { return kElementTypes; }

const ElementType& GetElementType(v1::DataFile::Type id) {
  return *std::ranges::find(kElementTypes, id, &ElementType::id);
}

TypedArray TypedArray::FromBytes(const Content& content, const ElementType& type, bool big_endian) {
  return {content, &type, big_endian, {content.bytes.size() / type.size}};
}

uint64_t TypedArray::GetElementCount() const {
  return std::reduce(shape.begin(), shape.end(), uint64_t{1}, std::multiplies());
}

void TypedArray::Read(uint64_t first, std::span<uint64_t> values) const {
  const uint64_t row_count = is_column_major ? shape[0] : 1;
  const uint64_t column_count = GetElementCount() / row_count;
  // Each multiple of the release interval is in exactly one read of a pass.
  if (-first % (kBytesBetweenReleases / 8) < values.size()) content.file->ReleasePages();
  while (!values.empty()) {
    const uint64_t count = std::min<uint64_t>(values.size(), column_count - first % column_count);
    const uint64_t index = first % column_count * row_count + first / column_count;
    type->gather(&content.bytes[index * type->size], row_count * type->size, big_endian, values.first(count));
    values = values.subspan(count);
    first += count;
  }
}

Values MakeStreamValues(const TypedArray& array) {
  Values values;
  values.type = array.type->value_type;
  values.storage_bits = static_cast<int>(8 * array.type->size);
  if (array.shape.size() > 1 && array.shape[0] > 1)
    values.row_length = array.GetElementCount() / array.shape[0];
  values.for_each_batch = [array](BatchConsumer consume) {
    std::vector<uint64_t> batch;
    for (uint64_t first = 0, count = array.GetElementCount(); first < count; first += batch.size()) {
      batch.resize(std::min<uint64_t>(kValuesPerBatch, count - first));
      array.Read(first, batch);
      if (const std::optional<Rejection> rejection = consume(batch))
        return absl::InvalidArgumentError(
            absl::StrCat("has a value at index ", first + rejection->index, " that ", rejection->problem));
    }
    return absl::OkStatus();
  };
  return values;
}

absl::StatusOr<Values> MakeLabelledValues(const TypedArray& samples, const TypedArray& classes) {
  if (samples.shape.empty() || samples.GetElementCount() == 0)
    return absl::InvalidArgumentError("has no samples");
  const uint64_t row_count = samples.shape[0];
  const bool is_one_hot = classes.shape == std::vector<uint64_t>{row_count, 2};
  Values values;
  values.type = samples.type->value_type;
  values.row_length = samples.GetElementCount() / row_count;
  values.labels = std::make_shared<ClassLabels>();
  if ((classes.GetElementCount() != row_count && !is_one_hot) || values.row_length > kMaxSampleBits) {
    return absl::InvalidArgumentError(absl::StrCat(
        "has samples of shape (", absl::StrJoin(samples.shape, ", "), ") and classes of shape (",
        absl::StrJoin(classes.shape, ", "), "), and needs one of two classes for each row of up to ",
        FormatCount(kMaxSampleBits, "bit")));
  }
  values.for_each_batch = [samples, classes, is_one_hot, row_length = values.row_length,
                           labels = values.labels](BatchConsumer consume) {
    std::vector<uint64_t> batch(row_length + 1);
    for (uint64_t row = 0; row < samples.shape[0]; ++row) {
      samples.Read(row * row_length, std::span(batch).first(row_length));
      const absl::StatusOr<int> index = ReadClassIndex(classes, row, is_one_hot, *labels);
      if (!index.ok())
        return absl::InvalidArgumentError(absl::StrCat("row ", row, " has ", index.status().message()));
      batch.back() =
          samples.type->value_type == ValueType::kReal ? std::bit_cast<uint64_t>(1.0 * *index) : *index;
      if (const std::optional<Rejection> rejection = consume(batch))
        return absl::InvalidArgumentError(
            absl::StrCat("has a value at [", row, ", ", rejection->index, "] that ", rejection->problem));
    }
    return absl::OkStatus();
  };
  return values;
}

}  // namespace discern
