#include <cryptopp/aes.h>
#include <cryptopp/chacha.h>
#include <cryptopp/hight.h>
#include <cryptopp/lea.h>
#include <cryptopp/modes.h>
#include <cryptopp/simeck.h>
#include <cryptopp/simon.h>
#include <cryptopp/speck.h>
#include <cryptopp/tea.h>
#include <rapidcheck.h>

#include <fstream>
#include <random>
#include <set>

#include "absl/strings/str_split.h"
#include "common/ciphers/chacha.h"
#include "common/ciphers/random.h"
#include "common/circuit/mode.h"
#include "common/schema/hex.h"
#include "common/schema/names.h"
#include "tests/support.h"

namespace discern {
namespace {

const Cipher& GetBuiltInCipher(std::string_view name) {
  return *FindByName(ListCiphers(), name, "cipher", "").value();
}

Words ExtractLane(ConstWordBatchSpan batches, int lane) {
  Words words;
  for (const WordBatch& batch : batches) words.push_back(batch[lane]);
  return words;
}

std::vector<WordBatch> GenerateRandomBatches(std::mt19937_64& random, int count, int word_bits) {
  std::vector<WordBatch> batches(count);
  for (WordBatch& batch : batches)
    std::ranges::generate(batch, [&] { return random() & MakeLowBitMask(word_bits); });
  return batches;
}

TEST(Ciphers, MatchTheDesignersVectorsOnEveryTarget) {
  ForEachVectorTarget([] {
    std::ifstream file(VECTORS_DIRECTORY "/ciphers.csv");
    std::string line;
    std::getline(file, line);
    std::set<std::string> checked_names;
    while (std::getline(file, line)) {
      const std::vector<std::string> fields = absl::StrSplit(line, ',');
      const Cipher& cipher = GetBuiltInCipher(*checked_names.insert(fields[0]).first);
      const auto parse_words = [&](int column, int count) {
        return count == 0 ? Words() : ParseHex(fields[column], cipher.word_bits, count, "").value();
      };
      const int rounds = std::stoi(fields[1]);
      EXPECT_EQ(rounds, cipher.name == "ideal" ? 1 : cipher.full_rounds);
      std::vector<WordBatch> block = Broadcast(parse_words(3, cipher.block_words));
      cipher.Encrypt(rounds, Broadcast(parse_words(2, cipher.key_words)), block);
      EXPECT_TRUE(block == Broadcast(parse_words(4, cipher.block_words))) << line;
    }
    EXPECT_EQ(checked_names.size(), ListCiphers().size());
  });
}

// Together with the full-round test vectors, this verifies every reduced round count: r rounds must equal r -
// 1 rounds followed by one more.
TEST(Ciphers, InvertRoundGivesRightWordDifferenceOfPreviousRound) {
  ForEachVectorTarget([] {
    std::mt19937_64 random(1);
    for (const Cipher& cipher : ListCiphers()) {
      if (cipher.inverse_round.words != 1) continue;
      const std::vector<WordBatch> key = GenerateRandomBatches(random, cipher.key_words, cipher.word_bits);
      const std::vector<WordBatch> pair = GenerateRandomBatches(random, 4, cipher.word_bits);
      std::vector<WordBatch> expected = pair;
      for (int rounds = 1; rounds <= cipher.full_rounds; ++rounds) {
        std::vector<WordBatch> encrypted = pair;
        cipher.Encrypt(rounds, key, encrypted);
        std::vector<WordBatch> inverted = encrypted;
        cipher.invert_round(rounds, inverted);
        // In these families, the round key cancels from the difference of the right words.
        for (int lane = 0; lane < kLanes; ++lane) {
          ASSERT_EQ(inverted[1][lane] ^ inverted[3][lane], expected[1][lane] ^ expected[3][lane])
              << cipher.name << " " << rounds;
        }
        expected = encrypted;
      }
    }
  });
}

// `constant` is what the first round constant XORs into the ciphertext, which invert_round does not remove.
TEST(Ciphers, InvertingFirstRoundUnderZeroKeyGivesPlaintext) {
  std::mt19937_64 random(1);
  for (const auto& [name, constant] :
       {std::pair("gift64", Words{0, 0, 0, 8}), {"skinny64/128", {0x1000, 0x1000, 0, 0x1000}}}) {
    const Cipher& cipher = GetBuiltInCipher(name);
    const std::vector<WordBatch> plaintext = GenerateRandomBatches(random, 4, 16);
    std::vector<WordBatch> block = plaintext;
    cipher.Encrypt(1, Broadcast(Words(cipher.key_words)), block);
    for (int i = 0; i < 4; ++i) {
      for (uint64_t& word : block[i]) word ^= constant[i];
    }
    cipher.invert_round(1, block);
    EXPECT_TRUE(block == plaintext) << name;
  }
}

TEST(Ciphers, InvertingTeaCycleUnderZeroKeyGivesPreviousState) {
  std::mt19937_64 random(1);
  for (const char* name : {"tea", "xtea"}) {
    std::vector<WordBatch> expected = GenerateRandomBatches(random, 2, 32);
    std::vector<WordBatch> inverted = expected;
    GetBuiltInCipher(name).Encrypt(4, Broadcast(Words(4)), expected);
    GetBuiltInCipher(name).Encrypt(5, Broadcast(Words(4)), inverted);
    GetBuiltInCipher(name).invert_round(5, inverted);
    EXPECT_TRUE(inverted == expected) << name;
  }
}

TEST(Ciphers, InvertingFirstLeaRoundUnderZeroRoundKeyGivesPlaintext) {
  std::mt19937_64 random(1);
  // This key cancels the key schedule's first constant, so the first round key is zero.
  Words key;
  for (int i = 0; i < 4; ++i) key.push_back(-std::rotl(0xc3efe9dbU, i));
  const std::vector<WordBatch> plaintext = GenerateRandomBatches(random, 4, 32);
  std::vector<WordBatch> block = plaintext;
  GetBuiltInCipher("lea").Encrypt(1, Broadcast(key), block);
  GetBuiltInCipher("lea").invert_round(1, block);
  EXPECT_TRUE(block == plaintext);
}

TEST(Ciphers, KatanInvertsThirteenRounds) {
  std::mt19937_64 random(1);
  const Cipher& cipher = GetBuiltInCipher("katan32");
  const std::vector<WordBatch> key = Broadcast(Words(5));
  for (const int rounds : {14, 15, 16, 61, 254}) {
    std::vector<WordBatch> expected = GenerateRandomBatches(random, 2, 16);
    std::vector<WordBatch> inverted = expected;
    cipher.Encrypt(rounds - 13, key, expected);
    cipher.Encrypt(rounds, key, inverted);
    cipher.invert_round(rounds, inverted);
    EXPECT_TRUE(inverted == expected) << rounds;
  }
}

using Bytes = std::vector<uint8_t>;

Bytes ToBigEndianBytes(const Words& words, int word_bits) {
  Bytes bytes;
  for (const uint64_t word : words) {
    for (int shift = word_bits - 8; shift >= 0; shift -= 8) bytes.push_back(word >> shift);
  }
  return bytes;
}

// Adapts the Crypto++ cipher `Reference` to big-endian blocks and keys, which Crypto++'s modes assume. It
// reverses each group of `kReversedBytes` bytes, or the entire block or key if that is 0.
template <class Reference, size_t kReversedBytes>
class BigEndianCipher : public Reference::Encryption {
 public:
  using Base = Reference::Encryption;

  explicit BigEndianCipher(Bytes key) {
    ReorderBytes(key);
    Base::SetKey(key.data(), key.size());
    native_.SetKey(key.data(), key.size());
  }

  void ProcessAndXorBlock(const uint8_t* in, const uint8_t* mask, uint8_t* out) const override {
    Bytes block(in, in + Reference::BLOCKSIZE);
    ReorderBytes(block);
    native_.ProcessString(block.data(), block.size());
    ReorderBytes(block);
    for (size_t i = 0; i < block.size(); ++i) out[i] = block[i] ^ (mask != nullptr ? mask[i] : 0);
  }

  size_t AdvancedProcessBlocks(const uint8_t* in, const uint8_t* mask, uint8_t* out, size_t length,
                               uint32_t flags) const override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): selects the generic loop over ProcessAndXorBlock.
    return CryptoPP::BlockTransformation::AdvancedProcessBlocks(in, mask, out, length, flags);
  }

 private:
  static void ReorderBytes(Bytes& bytes) {
    const size_t group_size = kReversedBytes == 0 ? bytes.size() : kReversedBytes;
    for (size_t i = 0; i < bytes.size(); i += group_size)
      std::ranges::reverse(std::span(bytes).subspan(i, group_size));
  }

  mutable CryptoPP::ECB_Mode<Reference>::Encryption native_;
};

Bytes EncryptWithCryptoPp(std::string_view mode, CryptoPP::BlockCipher& cipher, const Bytes& iv,
                          Bytes message) {
  const auto run = [&](auto&& encryption) { encryption.ProcessString(message.data(), message.size()); };
  if (mode == "ecb") run(CryptoPP::ECB_Mode_ExternalCipher::Encryption(cipher));
  if (mode == "cbc") run(CryptoPP::CBC_Mode_ExternalCipher::Encryption(cipher, iv.data()));
  if (mode == "cfb") run(CryptoPP::CFB_Mode_ExternalCipher::Encryption(cipher, iv.data()));
  if (mode == "ofb") run(CryptoPP::OFB_Mode_ExternalCipher::Encryption(cipher, iv.data()));
  if (mode == "ctr") run(CryptoPP::CTR_Mode_ExternalCipher::Encryption(cipher, iv.data()));
  return message;
}

template <class Reference, size_t kReversedBytes = 0>
void ExpectModesMatch(const Cipher& cipher) {
  std::mt19937_64 random(2);
  const int bits = cipher.word_bits;
  for (const Mode& mode : ListModes()) {
    for (const int block_count : {1, 2, 5}) {
      const std::vector<WordBatch> key = GenerateRandomBatches(random, cipher.key_words, bits);
      const std::vector<WordBatch> message =
          GenerateRandomBatches(random, block_count * cipher.block_words, bits);
      std::vector<WordBatch> iv = GenerateRandomBatches(random, cipher.block_words, bits);
      // The counter carries into the left word in one lane, and wraps in another.
      iv.back()[0] = MakeLowBitMask(bits);
      for (WordBatch& word : iv) word[1] = MakeLowBitMask(bits);
      Circuit circuit;
      std::vector<WordBatch> wires;
      const auto add_input = [&](const std::vector<WordBatch>& batches) {
        wires.insert(wires.end(), batches.begin(), batches.end());
        return circuit.AddInputs(static_cast<int>(batches.size()));
      };
      const Wires output = circuit.MakeContiguous(
          mode.Encrypt({cipher, cipher.full_rounds, add_input(key)}, add_input(iv), add_input(message)));
      wires.resize(circuit.wire_count());
      circuit.Run(wires);
      const ConstWordBatchSpan ciphertext = GetWireValues(output, wires);
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto get_lane_bytes = [&](ConstWordBatchSpan batches) {
          return ToBigEndianBytes(ExtractLane(batches, lane), bits);
        };
        BigEndianCipher<Reference, kReversedBytes> reference(get_lane_bytes(key));
        ASSERT_EQ(get_lane_bytes(ciphertext),
                  EncryptWithCryptoPp(mode.name, reference, get_lane_bytes(iv), get_lane_bytes(message)))
            << cipher.name << " " << mode.name << ", " << block_count << " blocks, lane " << lane;
      }
    }
  }
}

TEST(Modes, MatchCryptoPpOnEveryTarget) {
  ForEachVectorTarget([] {
    ExpectModesMatch<CryptoPP::SPECK64>(GetBuiltInCipher("speck64/96"));
    ExpectModesMatch<CryptoPP::SPECK128>(GetBuiltInCipher("speck128/256"));
    ExpectModesMatch<CryptoPP::SIMON64>(GetBuiltInCipher("simon64/128"));
    ExpectModesMatch<CryptoPP::SIMON128>(GetBuiltInCipher("simon128/192"));
    ExpectModesMatch<CryptoPP::SIMECK32, 1>(GetBuiltInCipher("simeck32/64"));
    ExpectModesMatch<CryptoPP::SIMECK64, 1>(GetBuiltInCipher("simeck64/128"));
    ExpectModesMatch<CryptoPP::TEA, 1>(GetBuiltInCipher("tea"));
    ExpectModesMatch<CryptoPP::XTEA, 1>(GetBuiltInCipher("xtea"));
    ExpectModesMatch<CryptoPP::HIGHT>(GetBuiltInCipher("hight"));
    ExpectModesMatch<CryptoPP::LEA, 4>(GetBuiltInCipher("lea"));
    ExpectModesMatch<CryptoPP::AES, 1>(GetBuiltInCipher("aes128"));
  });
}

TEST(ChaCha, MatchesRfc8439Section232) {
  const std::array<uint32_t, 12> input = {0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c,
                                          0x13121110, 0x17161514, 0x1b1a1918, 0x1f1e1d1c,
                                          0x00000001, 0x09000000, 0x4a000000, 0x00000000};
  EXPECT_THAT(ComputeChaChaBlock(input),
              ElementsAre(0xe4e7f110, 0x15593bd1, 0x1fdd0f50, 0xc47120a3, 0xc7f4d1c7, 0x0368c033, 0x9aaa2204,
                          0x4e6cd4c3, 0x466482d2, 0x09aa9f07, 0x05d7c214, 0xa2028bd9, 0xd19c12b5, 0xb94e16de,
                          0xe883d0cb, 0x4e3c50a2));
}

TEST(GenerateRandomWords, StartsWithTheKeystreamOfRfc8439AppendixA1) {
  ForEachVectorTarget([] {
    const Words words = GenerateRandomWords(0, RngStream::kTrain, 0, 32, 18);
    EXPECT_THAT(Words(words.begin(), words.begin() + 4),
                ElementsAre(0xade0b876, 0x903df1a0, 0xe56a5d40, 0x28bd8653));
    EXPECT_THAT(Words(words.begin() + 16, words.end()), ElementsAre(0xbee7079f, 0x7a385155));
  });
}

TEST(GenerateRandomWords, FollowsItsDocumentedLayoutOnEveryTarget) {
  ForEachVectorTarget([] {
    EXPECT_TRUE(rc::check([](uint64_t seed, uint64_t index_seed) {
      const int word_bits = *rc::gen::element(16, 24, 32, 48, 64);
      const RngStream stream = *rc::gen::element(RngStream::kTrain, RngStream::kTest, RngStream::kWeights);
      std::mt19937_64 random(index_seed);
      const WordBatch indices = GenerateRandomBatches(random, 1, 64)[0];
      std::vector<WordBatch> words(20);
      GenerateRandomWords(seed, stream, indices, word_bits, words);

      for (int lane = 0; lane < kLanes; ++lane) {
        const std::array<uint64_t, 4> key = {seed};
        const std::array<uint32_t, 3> nonce = {static_cast<uint32_t>(stream),
                                               static_cast<uint32_t>(indices[lane]),
                                               static_cast<uint32_t>(indices[lane] >> 32)};
        CryptoPP::ChaChaTLS::Encryption reference(reinterpret_cast<const uint8_t*>(key.data()), sizeof(key),
                                                  reinterpret_cast<const uint8_t*>(nonce.data()));
        for (const WordBatch& word : words) {
          uint64_t expected = 0;
          reference.ProcessString(reinterpret_cast<uint8_t*>(&expected), word_bits > 32 ? 8 : 4);
          RC_ASSERT(word[lane] == (expected & MakeLowBitMask(word_bits)));
        }
      }
    }));
  });
}

}  // namespace
}  // namespace discern
