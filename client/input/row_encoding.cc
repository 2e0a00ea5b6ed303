#include "client/input/row_encoding.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "client/input/dither.h"
#include "common/base/text.h"

namespace discern {
namespace {

// Represents any count of 2^64 or more.
constexpr absl::uint128 kOverflowCount = absl::MakeUint128(1, 0);

// The number of ways to draw `k` of `n` items without replacement.
absl::uint128 CountDraws(absl::uint128 n, uint64_t k, bool is_sorted) {
  if (k > n) return 0;
  if (is_sorted && n - k < k) k = static_cast<uint64_t>(n - k);
  absl::uint128 count = 1;
  for (uint64_t i = 0; i < k && count < kOverflowCount; ++i)
    count = count * (n - i) / (is_sorted ? i + 1 : 1);
  return std::min(count, kOverflowCount);
}

// Recovers the random indexes with which a Fisher-Yates shuffle of 0, 1, 2 and so on would have drawn a row.
class DrawInverter {
 public:
  void StartRow() {
    positions_.clear();
    items_.clear();
    drawn_count_ = 0;
  }

  // Returns the index of `item` among the items that are left, or nullopt if it was drawn already.
  std::optional<uint64_t> Invert(uint64_t item) {
    const uint64_t position = positions_.try_emplace(item, item).first->second;
    if (position < drawn_count_) return std::nullopt;
    const uint64_t displaced = items_.try_emplace(drawn_count_, drawn_count_).first->second;
    items_[position] = displaced;
    positions_[displaced] = position;
    positions_[item] = drawn_count_;
    return position - drawn_count_++;
  }

 private:
  // An item that has no entry is at its own index.
  absl::flat_hash_map<uint64_t, uint64_t> positions_;
  absl::flat_hash_map<uint64_t, uint64_t> items_;
  uint64_t drawn_count_ = 0;
};

class RowEncoder {
 public:
  RowEncoder(uint64_t max_item, size_t row_length, RowStructure structure)
      : item_count_(absl::uint128(max_item) + 1),
        structure_(structure),
        outcome_count_(structure.has_replacement ? kOverflowCount
                                                 : CountDraws(item_count_, row_length, structure.is_sorted)),
        // No sorted row with replacement is more likely than 1/2.
        dither_(structure.has_replacement ? 1 : 64) {}

  uint64_t GetMaxSymbol() const {
    return static_cast<uint64_t>((outcome_count_ < kOverflowCount ? outcome_count_ : item_count_) - 1);
  }

  // Appends the symbols of `row`, which it reorders. Returns false if an item repeats that must not.
  bool Encode(std::span<uint64_t> row, std::vector<uint64_t>& symbols) {
    const bool is_ranked = outcome_count_ < kOverflowCount;
    if (structure_.is_sorted) std::ranges::sort(row);
    uint64_t rank = 0;
    if (is_ranked && structure_.is_sorted) {
      if (std::ranges::adjacent_find(row) != row.end()) return false;
      // The combinatorial number system.
      for (size_t i = 0; i < row.size(); ++i) rank += static_cast<uint64_t>(CountDraws(row[i], i + 1, true));
      symbols.push_back(rank);
      return true;
    }
    uint64_t row_hash = 0;
    for (const uint64_t item : row) row_hash = Mix64(row_hash + item + 1);
    dither_.Update(row_hash);
    // A random order undoes the sorting.
    for (size_t i = 1; structure_.is_sorted && i < row.size(); ++i)
      std::swap(row[i], row[dither_.GenerateBits() % (i + 1)]);
    if (structure_.has_replacement) {
      symbols.insert(symbols.end(), row.begin(), row.end());
      return true;
    }
    inverter_.StartRow();
    for (size_t i = 0; i < row.size(); ++i) {
      const std::optional<uint64_t> index = inverter_.Invert(row[i]);
      if (!index) return false;
      const absl::uint128 index_count = item_count_ - i;
      rank = rank * static_cast<uint64_t>(index_count) + *index;
      // The sum is uniform below index_count x item_count_, so the quotient is uniform below item_count_.
      if (!is_ranked && index_count > 1)
        symbols.push_back(static_cast<uint64_t>(
            (*index * item_count_ + dither_.GenerateBits() % item_count_) / index_count));
    }
    if (is_ranked) symbols.push_back(rank);
    return true;
  }

 private:
  absl::uint128 item_count_;
  RowStructure structure_;
  absl::uint128 outcome_count_;
  Dither dither_;
  DrawInverter inverter_;
};

}  // namespace

absl::StatusOr<Symbols> EncodeRows(Symbols items, RowStructure structure) {
  Values& values = items.values;
  const size_t row_length = values.row_length;
  if (row_length < 2) return absl::InvalidArgumentError("does not have rows of one length, as --rows needs");
  if (!structure.has_replacement && row_length - 1 > items.max_symbol)
    return absl::InvalidArgumentError(absl::StrCat("has rows of ", row_length,
                                                   " values, so they cannot be drawn from ",
                                                   items.max_symbol + 1, " without replacement"));
  const RowEncoder initial_encoder(items.max_symbol, row_length, structure);
  absl::StrAppend(&values.note, " Each row was taken as a ", structure.is_sorted ? "sorted " : "", "draw of ",
                  row_length, structure.has_replacement ? " with" : " without", " replacement.");
  values.for_each_batch = [source = std::move(values.for_each_batch), initial_encoder,
                           row_length](BatchConsumer consume) {
    RowEncoder encoder = initial_encoder;
    std::vector<uint64_t> row;
    std::vector<uint64_t> symbols;
    return source([&](std::span<uint64_t> batch) -> std::optional<Rejection> {
      symbols.clear();
      for (size_t i = 0; i < batch.size(); ++i) {
        row.push_back(batch[i]);
        if (row.size() < row_length) continue;
        if (!encoder.Encode(row, symbols)) return Rejection{i, "ends a row in which a value repeats"};
        row.clear();
      }
      return consume(symbols).transform(
          [](Rejection rejection) { return Rejection{0, std::move(rejection.problem)}; });
    });
  };
  return Symbols{std::move(values), initial_encoder.GetMaxSymbol()};
}

}  // namespace discern
