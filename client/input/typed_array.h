// Arrays of fixed-width numbers: the data of a raw binary file, or of a NumPy file.
#pragma once

#include <span>
#include <vector>

#include "client/input/content.h"
#include "client/input/values.h"

namespace discern {

struct ElementType {
  v1::DataFile::Type id;
  // NumPy's type string, without the byte order.
  std::string_view code;
  size_t size;
  ValueType value_type;
  // Loads the elements that start `stride` bytes apart.
  void (*gather)(const char* bytes, size_t stride, bool big_endian, std::span<uint64_t> values);
};

// From the narrowest to the widest integers, unsigned before signed, and then the floating-point types.
std::span<const ElementType> GetElementTypes();
const ElementType& GetElementType(v1::DataFile::Type id);

struct TypedArray {
  // A one-dimensional array of all whole elements in `content`.
  static TypedArray FromBytes(const Content& content, const ElementType& type, bool big_endian);

  uint64_t GetElementCount() const;
  // Loads elements from the index `first` on, in row-major order whatever the order in `content`.
  void Read(uint64_t first, std::span<uint64_t> values) const;

  Content content;
  const ElementType* type;
  bool big_endian;
  std::vector<uint64_t> shape;
  // Supported only for arrays of two dimensions.
  bool is_column_major = false;
};

Values MakeStreamValues(const TypedArray& array);

// `classes` has one value, or a one-hot pair, for each row of `samples`.
absl::StatusOr<Values> MakeLabelledValues(const TypedArray& samples, const TypedArray& classes);

}  // namespace discern
