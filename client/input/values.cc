#include "client/input/values.h"

#include <cmath>

namespace discern {

absl::Status CheckValues(const Values& values, std::string_view problem,
                         absl::FunctionRef<bool(uint64_t)> accept) {
  return values.for_each_batch([&](std::span<uint64_t> batch) -> std::optional<Rejection> {
    for (size_t i = 0; i < batch.size(); ++i) {
      if (!accept(batch[i])) return Rejection{i, std::string(problem)};
    }
    return std::nullopt;
  });
}

Values SliceValues(Values values, uint64_t first, uint64_t end, uint64_t stride) {
  values.for_each_batch = [source = std::move(values.for_each_batch), first, end,
                           stride](BatchConsumer consume) {
    uint64_t offset = 0;
    uint64_t next = first;
    return source([&](std::span<uint64_t> batch) -> std::optional<Rejection> {
      const uint64_t first_index = next - offset;
      size_t size = 0;
      for (; next < std::min(end, offset + batch.size()); next += stride)
        batch[size++] = batch[next - offset];
      offset += batch.size();
      std::optional<Rejection> rejection = size > 0 ? consume(batch.first(size)) : std::nullopt;
      if (rejection) rejection->index = first_index + rejection->index * stride;
      return rejection;
    });
  };
  return values;
}

Values ConvertToIntegers(Values reals) {
  reals.type = ValueType::kSigned;
  reals.storage_bits = 0;
  return MapValues(std::move(reals), "is not a whole number below 2^53; a spreadsheet may have rounded it",
                   [](uint64_t& value) {
                     const double real = std::bit_cast<double>(value);
                     if (!(std::abs(real) <= 0x1p53) || real != std::floor(real)) return false;
                     value = static_cast<int64_t>(real);
                     return true;
                   });
}

}  // namespace discern
