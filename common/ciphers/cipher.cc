#include "common/ciphers/cipher.h"

#include "common/ciphers/cipher_list.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/ciphers/cipher.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::HWY_NAMESPACE {
namespace {

// A GCC vector extension type. Unlike Highway's vector types, it has the C++ operators that the ciphers use.
using Vector = uint64_t __attribute__((vector_size(HWY_MAX_BYTES)));
constexpr int kVectorsPerBatch = sizeof(WordBatch) / sizeof(Vector);

template <class C>
void Encrypt(int rounds, ConstWordBatchSpan key, WordBatchSpan blocks) {
  for (int i = 0; i < kVectorsPerBatch; ++i) {
    EncryptBlocks<C>(rounds, reinterpret_cast<const Vector*>(key.data()) + i,
                     reinterpret_cast<Vector*>(blocks.data()) + i, std::ssize(blocks), kVectorsPerBatch);
  }
}

template <class C>
void InvertRound(int rounds, WordBatchSpan blocks) {
  for (int i = 0; i < kVectorsPerBatch; ++i)
    InvertRoundOfBlocks<C>(rounds, reinterpret_cast<Vector*>(blocks.data()) + i, std::ssize(blocks),
                           kVectorsPerBatch);
}

// Returns the built-in ciphers, with the functions that are compiled for this Highway target.
std::span<const Cipher> GetCipherTable() {
  static const auto* const kCiphers = [] {
    auto* rows = new std::vector<Cipher>;
    ForEachCipher([&]<class C>(C, std::string_view name) {
      rows->push_back({.name = std::string(name),
                       .index = static_cast<int>(rows->size()),
                       .word_bits = C::kWordBits,
                       .block_words = C::kBlockWords,
                       .key_words = C::kKeyWords,
                       .full_rounds = C::kFullRounds,
                       .inverse_round = C::kInverseRound,
                       .difference = Words(C::kDifference.begin(), C::kDifference.end()),
                       .invert_round = InvertRound<C>,
                       .encrypt_built_in = Encrypt<C>});
    });
    return rows;
  }();
  return *kCiphers;
}

}  // namespace
}  // namespace discern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern {

HWY_EXPORT(GetCipherTable);

std::span<const Cipher> ListCiphers() { return HWY_DYNAMIC_DISPATCH(GetCipherTable)(); }

}  // namespace discern
#endif
