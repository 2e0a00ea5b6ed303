#include "common/data/generators.h"

#include <algorithm>
#include <bit>

#include "common/ciphers/cipher_fields.h"
#include "common/data/lcg.h"

namespace discern {
namespace {

constexpr uint32_t kMaxLfsrDegree = 1 << 16;
constexpr int kMaxLfsrTaps = 256;
constexpr int kMaxRc4KeyBytes = 256;

// Returns null if `section` names a cipher.
const GeneratorFamily* FindGeneratorFamily(const v1::Generator& section) {
  const auto found = std::ranges::find(ListGeneratorFamilies(), section.name(), &GeneratorFamily::name);
  return found != ListGeneratorFamilies().end() ? &*found : nullptr;
}

// Returns the count of numbers in the generator's default state, and the width of each in bits.
std::pair<int, int> GetStateSize(const v1::Spec& spec, const v1::Generator& section) {
  if (const GeneratorFamily* family = FindGeneratorFamily(section)) {
    return {section.taps().empty() ? family->state_size : (std::ranges::max(section.taps()) + 63) / 64,
            family->state_bits};
  }
  const Cipher cipher = GetCipher(spec, section);
  return {cipher.key_words, cipher.word_bits};
}

// Returns the largest output before `section.shift` is applied. A cipher outputs one block at a time if it
// has at most 64 bits, and otherwise one word.
uint64_t GetMaxOutput(const v1::Spec& spec, const v1::Generator& section) {
  if (section.has_modulus()) return section.modulus() - 1;
  if (const GeneratorFamily* family = FindGeneratorFamily(section)) return MakeLowBitMask(family->bits);
  const Cipher cipher = GetCipher(spec, section);
  return MakeLowBitMask(cipher.block_bits() <= 64 ? cipher.block_bits() : cipher.word_bits);
}

// Returns a generator that outputs the encryptions of the blocks 0, 1, 2, ... under `key`.
SymbolGenerator MakeCounterModeGenerator(const Cipher& cipher, int rounds, const Words& key) {
  const size_t words_per_symbol = cipher.block_bits() <= 64 ? cipher.block_words : 1;
  return [=, key_batches = Broadcast(key), blocks = std::vector<WordBatch>(cipher.block_words),
          counter = uint64_t{0}, buffered_symbols = Words(),
          used_count = size_t{0}](std::span<uint64_t> out) mutable {
    for (uint64_t& symbol : out) {
      if (used_count == buffered_symbols.size()) {
        for (int i = 0, shift = 0; i < cipher.block_words; ++i, shift += cipher.word_bits) {
          for (int lane = 0; lane < kLanes; ++lane)
            blocks.rbegin()[i][lane] =
                shift < 64 ? ((counter + lane) >> shift) & MakeLowBitMask(cipher.word_bits) : 0;
        }
        counter += kLanes;
        cipher.Encrypt(rounds, key_batches, blocks);
        buffered_symbols.clear();
        for (int lane = 0; lane < kLanes; ++lane) {
          for (size_t i = 0; i < blocks.size(); ++i) {
            if (i % words_per_symbol == 0) buffered_symbols.push_back(0);
            buffered_symbols.back() |= blocks[i][lane]
                                       << (words_per_symbol - 1 - i % words_per_symbol) * cipher.word_bits;
          }
        }
        used_count = 0;
      }
      symbol = buffered_symbols[used_count++];
    }
  };
}

absl::Status ResolveGeneratorName(const v1::Spec& spec, v1::Generator& section, const std::string& path) {
  if (section.name().empty())
    return FieldError(path + ".name", "is required; `discern catalog` lists the generators");
  if (const auto family = FindByName(ListGeneratorFamilies(), section.name(), "", ""); family.ok()) {
    section.set_name((*family)->name);
    return section.has_rounds() ? FieldError(path + ".rounds", "is only for a cipher") : absl::OkStatus();
  }
  if (FindCipher(spec, section.name(), "").ok()) return ResolveCipher(spec, section, path).status();
  std::vector<std::string> names = ListNames(ListGeneratorFamilies());
  std::ranges::copy(ListNames(ListCiphers()), std::back_inserter(names));
  return MakeUnknownCipherError(
      FindName(names, section.name(), "cipher or generator", path + ".name").status());
}

absl::Status CheckGeneratorState(const v1::Spec& spec, const v1::Generator& section,
                                 const std::string& path) {
  if (section.state().empty()) return absl::OkStatus();
  const auto [size, bits] = GetStateSize(spec, section);
  if (section.name() == "rc4" ? section.state_size() > kMaxRc4KeyBytes : section.state_size() != size)
    return FieldError(path, absl::StrCat("has ", FormatCount(section.state_size(), "number"), ", and ",
                                         section.name(), " takes ", size));
  // For the xorshift and xoshiro generators, the zero state is a fixed point.
  if (section.name().starts_with("xo") && std::ranges::max(section.state()) == 0)
    return FieldError(path, "must not be all zeros, since the generator would output only zeros");
  return CheckRange(path, std::ranges::max(section.state()), 0, MakeLowBitMask(bits));
}

}  // namespace

absl::Status ResolveGenerator(const v1::Spec& spec, v1::Generator& section, const std::string& path) {
  RETURN_IF_ERROR(ResolveGeneratorName(spec, section, path));
  if (section.name() == "lcg") {
    RETURN_IF_ERROR(Lcg::Resolve(section, path));
  } else if (section.has_multiplier() || section.has_increment() || section.has_modulus()) {
    return FieldError(path + ".name", "must be lcg if multiplier, increment or modulus is set");
  }
  if (section.name() == "lfsr") {
    if (section.taps().empty())
      std::ranges::copy(std::array{64, 63, 61, 60}, RepeatedFieldBackInserter(section.mutable_taps()));
    if (section.taps_size() > kMaxLfsrTaps)
      return FieldError(path + ".taps", absl::StrCat("must have at most ", kMaxLfsrTaps, " entries"));
    for (const uint32_t tap : section.taps())
      RETURN_IF_ERROR(CheckRange(path + ".taps", tap, 1, kMaxLfsrDegree));
  } else if (!section.taps().empty()) {
    return FieldError(path + ".taps", "is only for lfsr");
  }
  RETURN_IF_ERROR(CheckGeneratorState(spec, section, path + ".state"));
  const uint32_t bits = std::bit_width(GetMaxOutput(spec, section));
  if (!section.has_shift()) section.set_shift(0);
  RETURN_IF_ERROR(CheckRange(path + ".shift", section.shift(), 0, bits - 1));
  if (!section.has_bits()) section.set_bits(bits - section.shift());
  return CheckRange(path + ".bits", section.bits(), 1, bits - section.shift());
}

SymbolSize GetSymbolSize(const v1::Spec& spec, const v1::Generator& section) {
  const int bits = static_cast<int>(section.bits());
  const uint64_t max_output = GetMaxOutput(spec, section) >> section.shift();
  return {bits, max_output < MakeLowBitMask(bits) ? max_output + 1 : 0};
}

std::string DescribeGenerator(const v1::Generator& section) {
  std::string text = section.name();
  if (section.has_rounds()) text = DescribeCipher(section) + " in counter mode";
  if (section.has_modulus()) text = "the LCG " + Lcg::FromSection(section).Describe();
  if (!section.taps().empty())
    text = absl::StrCat("an LFSR of ", FormatCount(std::ranges::max(section.taps()), "bit"));
  return section.shift() == 0 ? text
                              : absl::StrCat(text, " without its ", FormatCount(section.shift(), "low bit"));
}

SymbolGenerator MakeGenerator(const v1::Spec& spec, const v1::Generator& section, uint64_t state_index,
                              const TrialResources& resources) {
  const auto [size, bits] = GetStateSize(spec, section);
  const Words state = section.state().empty() ? GenerateRandomWords(spec.seed(), RngStream::kGeneratorStates,
                                                                    state_index, bits, size)
                                              : Words(section.state().begin(), section.state().end());
  const GeneratorFamily* family = FindGeneratorFamily(section);
  return [generate = family != nullptr ? family->make(section, state)
                                       : MakeCounterModeGenerator(resources.GetRunnableCipher(spec, section),
                                                                  static_cast<int>(section.rounds()), state),
          shift = section.shift(),
          mask = MakeLowBitMask(static_cast<int>(section.bits()))](std::span<uint64_t> out) {
    generate(out);
    for (uint64_t& symbol : out) symbol = (symbol >> shift) & mask;
  };
}

}  // namespace discern
