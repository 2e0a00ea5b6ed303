#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "worker/kinds/prediction/predictor.h"

namespace discern {
namespace {

constexpr int kMaxMarkovContextBits = 16;
// A model is fitted to at most this many bits, at the end of the training words.
constexpr uint64_t kMaxMarkovTrainingBits = uint64_t{1} << 24;

// The state of a Markov model: `bits` bits, from bit number `shift` up, of each of the `order` preceding
// words.
struct MarkovContext {
  int order;
  int bits;
  int shift;

  // Calls visit(position, context_value) for each position in `range`, which must begin at `order` or later.
  template <class Visit>
  void ForEachPosition(const WordView& view, IndexRange range, const Visit& visit) const {
    uint64_t context_value = 0;
    for (uint64_t position = range.begin - order; position < range.end; ++position) {
      if (position >= range.begin) visit(position, context_value);
      context_value = (context_value << bits | ((view[position] >> shift) & MakeLowBitMask(bits))) &
                      MakeLowBitMask(order * bits);
    }
  }
};

// Returns the contexts to try. The first has order 0, and so predicts the most common value.
std::vector<MarkovContext> ListMarkovContexts(const WordView& view) {
  const int bits = view.bits();
  std::vector<MarkovContext> contexts = {{0, 0, 0}};
  if (bits > 8) {
    contexts.insert(contexts.end(), {{1, 8, bits - 8}, {1, 8, 0}, {2, 8, bits - 8}});
    contexts.push_back({1, std::min(bits, kMaxMarkovContextBits), std::max(bits - kMaxMarkovContextBits, 0)});
  }
  for (int order = 1; bits <= 8 && order * bits <= kMaxMarkovContextBits; order *= 2)
    contexts.push_back({order, bits, 0});
  return contexts;
}

// Returns, for each value of `context`, the bitwise majority of the words in `range` that follow it. A tied
// bit is taken from `most_common_word`.
std::vector<uint64_t> BuildMajorityTable(const WordView& view, MarkovContext context, IndexRange range,
                                         uint64_t most_common_word) {
  const size_t bits = view.bits();
  std::vector<uint64_t> table(size_t{1} << context.order * context.bits);
  std::vector<int32_t> votes(table.size() * bits);
  context.ForEachPosition(view, range, [&](uint64_t position, uint64_t context_value) {
    const uint64_t word = view[position];
    for (size_t bit = 0; bit < bits; ++bit)
      votes[context_value * bits + bit] += static_cast<int32_t>((word >> bit) & 1) * 2 - 1;
  });
  for (size_t i = 0; i < votes.size(); ++i)
    table[i / bits] |= (votes[i] == 0 ? (most_common_word >> i % bits) & 1 : uint64_t{votes[i] > 0})
                       << i % bits;
  return table;
}

}  // namespace

std::vector<Predictor> FitMarkov(const WordView& view, uint64_t training_words) {
  std::vector<Predictor> predictors;
  uint64_t most_common_word = 0;
  for (const MarkovContext context : ListMarkovContexts(view)) {
    if (std::cmp_greater(context.order, training_words)) continue;
    const IndexRange range = IndexRange{static_cast<uint64_t>(context.order), training_words}.GetSuffix(
        kMaxMarkovTrainingBits / std::max(view.bits(), 4));
    std::vector<uint64_t> table = BuildMajorityTable(view, context, range, most_common_word);
    std::string detail = absl::StrCat("order ", context.order);
    if (context.bits < view.bits())
      absl::StrAppend(&detail, context.shift > 0 ? ", top " : ", low ", FormatCount(context.bits, "bit"));
    if (context.order == 0) most_common_word = table[0];
    predictors.push_back(
        {context.order == 0 ? "most common value" : "Markov model", context.order == 0 ? "" : detail,
         [&view, context, majority_table = std::move(table)](uint64_t first,
                                                             std::span<uint64_t> predictions) {
           context.ForEachPosition(view, {first, first + predictions.size()},
                                   [&](uint64_t position, uint64_t context_value) {
                                     predictions[position - first] = majority_table[context_value];
                                   });
         }});
  }
  return predictors;
}

}  // namespace discern
