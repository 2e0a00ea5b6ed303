// The numbers in a file, whatever its container.
#pragma once

#include <bit>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/input/class_labels.h"
#include "discern/v1/data.pb.h"

namespace discern {

// How the 64 bits of a value are interpreted: as uint64_t, int64_t or double.
enum class ValueType : uint8_t { kUnsigned, kSigned, kReal };

inline double ToDouble(uint64_t value, ValueType type) {
  if (type == ValueType::kReal) return std::bit_cast<double>(value);
  return type == ValueType::kSigned ? static_cast<double>(static_cast<int64_t>(value))
                                    : static_cast<double>(value);
}

// Ends a pass at the value `index` of a batch. `problem` completes "line 5 has a value that ...".
struct Rejection {
  size_t index;
  std::string problem;
};

// Takes the next batch of values, which it may overwrite.
using BatchConsumer = absl::FunctionRef<std::optional<Rejection>(std::span<uint64_t>)>;

inline constexpr size_t kValuesPerBatch = 4096;

// A description of the values in a file, and a function that reads them. It holds none of them in memory.
struct Values {
  v1::DataFile::Format format = v1::DataFile::FORMAT_UNSPECIFIED;
  ValueType type = ValueType::kUnsigned;
  // The width of the type that stores each value, or 0 if there is none, as in decimal text.
  int storage_bits = 0;
  // If not 0, the notation fixes the values' range: they are from 0 to `alphabet_size` - 1.
  uint64_t alphabet_size = 0;
  // If not 0, the values are the pieces of one string of bits, and each piece has this many bits.
  int piece_bits = 0;
  // The number of values in a row, or 0 if there are no rows.
  size_t row_length = 0;
  // Whether a header names the values of a row as separate columns.
  bool has_column_names = false;
  // Set for a labelled set. Each row is then followed by the index of its class in `labels`, as a number of
  // `type`. The labels are complete after one whole pass.
  std::shared_ptr<ClassLabels> labels;
  // Sentences on what was left out or assumed, each with a leading space.
  std::string note;
  // Passes all values to `consume` in order, each time that it is called. A rejection becomes an error that
  // gives the value's line or index.
  std::function<absl::Status(BatchConsumer consume)> for_each_batch;
};

// Applies `map` to each value, in place. It returns false to reject the value with `problem`. Each pass
// starts with a new copy of `map`, which may therefore have state.
template <class Map>
Values MapValues(Values values, std::string problem, Map map) {
  values.for_each_batch = [source = std::move(values.for_each_batch), problem = std::move(problem),
                           map = std::move(map)](BatchConsumer consume) {
    Map current = map;
    return source([&](std::span<uint64_t> batch) -> std::optional<Rejection> {
      for (size_t i = 0; i < batch.size(); ++i) {
        if (!current(batch[i])) return Rejection{i, problem};
      }
      return consume(batch);
    });
  };
  return values;
}

// Makes one pass over `values`, and rejects with `problem` the first value for which `accept` returns false.
absl::Status CheckValues(const Values& values, std::string_view problem,
                         absl::FunctionRef<bool(uint64_t)> accept);

// Keeps the values whose indexes are `first`, `first` + `stride` and so on, below `end`.
Values SliceValues(Values values, uint64_t first, uint64_t end, uint64_t stride = 1);

// Converts reals, which must have no fractional part, to signed integers.
Values ConvertToIntegers(Values reals);

// An error for a file that can be read in several ways. `message` names the flags that choose one.
inline absl::Status AmbiguityError(std::string_view message) {
  return absl::FailedPreconditionError(message);
}

}  // namespace discern
