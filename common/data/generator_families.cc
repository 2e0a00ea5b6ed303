// The built-in generators that are not ciphers in counter mode. Each is seeded like its reference
// implementation, and produces the same output.

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

#include "common/ciphers/chacha.h"
#include "common/data/generators.h"
#include "common/data/lcg.h"

namespace discern {
namespace {

using Section = v1::Generator;

// Adapts `next`, which returns one symbol per call.
template <class Next>
SymbolGenerator WrapScalarGenerator(Next next) {
  return [next](std::span<uint64_t> out) mutable { std::ranges::generate(out, std::ref(next)); };
}

SymbolGenerator WrapLcg(Lcg lcg, uint64_t state, int shift = 0) {
  return WrapScalarGenerator([=]() mutable { return (state = lcg.Next(state)) >> shift; });
}

// Returns `seed` if it is a usable state of `lcg`, and otherwise a state derived from it.
uint64_t GetInitialLcgState(const Lcg& lcg, uint64_t seed) {
  return seed < lcg.wide_modulus() && (seed != 0 || lcg.increment != 0) ? seed : lcg.Seed(seed);
}

constexpr Lcg kMinstd = {16807, 0, 0x7fffffff};

SymbolGenerator MakeCustomLcg(const Section& section, const Words& state) {
  return WrapLcg(Lcg::FromSection(section), GetInitialLcgState(Lcg::FromSection(section), state[0]));
}

SymbolGenerator MakeRandu(const Section& /*section*/, const Words& state) {
  return WrapLcg({65539, 0, 1U << 31}, state[0] | 1);
}

SymbolGenerator MakeMinstd(const Section& /*section*/, const Words& state) {
  return WrapLcg(kMinstd, GetInitialLcgState(kMinstd, state[0]));
}

SymbolGenerator MakeJavaRandom(const Section& /*section*/, const Words& state) {
  constexpr Lcg kJava = {0x5deece66d, 11, uint64_t{1} << 48};
  return WrapLcg(kJava, (state[0] ^ kJava.multiplier) & MakeLowBitMask(48), 16);
}

// The additive feedback generator r[i] = r[i - 3] + r[i - 31]. Like srandom, this discards the first 310
// outputs.
SymbolGenerator MakeGlibcRandom(const Section& /*section*/, const Words& state) {
  std::array<uint32_t, 31> sums = {std::max(static_cast<uint32_t>(state[0]), 1U)};
  for (size_t i = 1; i < sums.size(); ++i) sums[i] = kMinstd.Next(sums[i - 1]);
  auto next = [sums, rear = size_t{0}]() mutable {
    const uint32_t sum = sums[(rear + 3) % 31] += sums[rear];
    rear = (rear + 1) % 31;
    return sum >> 1;
  };
  for (int i = 0; i < 310; ++i) next();
  return WrapScalarGenerator(next);
}

// `state` holds the first output bits, starting at the least significant bit of state[0].
SymbolGenerator MakeLfsr(const Section& section, const Words& state) {
  const std::vector<uint32_t> taps(section.taps().begin(), section.taps().end());
  const size_t degree = std::ranges::max(taps);
  std::vector<uint8_t> ring_buffer(std::bit_ceil(degree + 1));
  for (size_t i = 0; i < degree; ++i) ring_buffer[i] = (state[i / 64] >> (i % 64)) & 1;
  if (std::ranges::max(ring_buffer) == 0) ring_buffer[0] = 1;
  return WrapScalarGenerator([=, mask = ring_buffer.size() - 1, position = size_t{0}]() mutable {
    uint8_t bit = 0;
    for (const uint32_t tap : taps) bit ^= ring_buffer[(position + degree - tap) & mask];
    ring_buffer[(position + degree) & mask] = bit;
    return ring_buffer[position++ & mask];
  });
}

// Marsaglia, "Xorshift RNGs", 2003.
SymbolGenerator MakeXorshift32(const Section& /*section*/, const Words& state) {
  return WrapScalarGenerator([x = static_cast<uint32_t>(state[0])]() mutable {
    x ^= x << 13;
    x ^= x >> 17;
    return x ^= x << 5;
  });
}

SymbolGenerator MakeXorshift128(const Section& /*section*/, const Words& state) {
  return WrapScalarGenerator([s = std::array{state[0], state[1], state[2], state[3]}]() mutable {
    const uint64_t t = (s[0] ^ (s[0] << 11)) & MakeLowBitMask(32);
    s = {s[1], s[2], s[3], s[3] ^ (s[3] >> 19) ^ t ^ (t >> 8)};
    return s[3];
  });
}

// Vigna, "Further scramblings of Marsaglia's xorshift generators", 2017.
SymbolGenerator MakeXorshift128Plus(const Section& /*section*/, const Words& state) {
  return WrapScalarGenerator([first = state[0], second = state[1]]() mutable {
    const uint64_t sum = first + second;
    const uint64_t t = first ^ (first << 23);
    first = std::exchange(second, t ^ second ^ (t >> 18) ^ (second >> 5));
    return sum;
  });
}

// Blackman and Vigna, "Scrambled linear pseudorandom number generators", 2021.
SymbolGenerator MakeXoshiro256StarStar(const Section& /*section*/, const Words& state) {
  return WrapScalarGenerator([s = std::array{state[0], state[1], state[2], state[3]}]() mutable {
    const uint64_t output = std::rotl(s[1] * 5, 7) * 9;
    s = {s[0] ^ s[1] ^ s[3], s[0] ^ s[1] ^ s[2], s[0] ^ s[2] ^ (s[1] << 17), std::rotl(s[1] ^ s[3], 45)};
    return output;
  });
}

SymbolGenerator MakeMt19937(const Section& /*section*/, const Words& state) {
  return WrapScalarGenerator(std::mt19937(state[0]));
}

// O'Neill's PCG XSH RR. state[0] is the initial state, and state[1] selects the sequence.
SymbolGenerator MakePcg32(const Section& /*section*/, const Words& state) {
  const Lcg lcg = {6364136223846793005, state[1] << 1 | 1, 0};
  return WrapScalarGenerator([lcg, next = lcg.Next(lcg.increment + state[0])]() mutable {
    const uint64_t s = std::exchange(next, lcg.Next(next));
    return std::rotr(static_cast<uint32_t>((s ^ (s >> 18)) >> 27), static_cast<int>(s >> 59));
  });
}

SymbolGenerator MakeRc4(const Section& /*section*/, const Words& key) {
  std::array<uint8_t, 256> permutation;
  std::iota(permutation.begin(), permutation.end(), 0);
  for (size_t i = 0, j = 0; i < permutation.size(); ++i) {
    j = (j + permutation[i] + key[i % key.size()]) % 256;
    std::swap(permutation[i], permutation[j]);
  }
  return WrapScalarGenerator([permutation, i = uint8_t{0}, j = uint8_t{0}]() mutable {
    j += permutation[++i];
    std::swap(permutation[i], permutation[j]);
    return permutation[(permutation[i] + permutation[j]) % 256];
  });
}

// The 32-bit block counter carries into the nonce, which starts at 0.
SymbolGenerator MakeChaCha20(const Section& /*section*/, const Words& key) {
  std::array<uint32_t, 12> input = {};
  std::ranges::copy(key, input.begin());
  return WrapScalarGenerator(
      [input, block = std::array<uint32_t, kChaChaWords>(), used_count = size_t{0}]() mutable {
        if (used_count % kChaChaWords == 0) {
          block = ComputeChaChaBlock(input);
          if (++input[8] == 0) ++input[9];
        }
        return block[used_count++ % kChaChaWords];
      });
}

constexpr GeneratorFamily kGeneratorFamilies[] = {
    {"lcg", "Any linear congruential generator", 0, 1, 64, MakeCustomLcg},
    {"randu", "IBM's LCG, 65539 s mod 2^31", 31, 1, 31, MakeRandu},
    {"minstd", "Park and Miller's LCG, 16807 s mod 2^31 - 1", 31, 1, 31, MakeMinstd},
    {"glibc", "random() of the GNU C library", 31, 1, 31, MakeGlibcRandom},
    {"java", "nextInt() of java.util.Random", 32, 1, 64, MakeJavaRandom},
    {"lfsr", "Any linear feedback shift register", 1, 0, 64, MakeLfsr},
    {"xorshift32", "Marsaglia's, with shifts 13, 17 and 5", 32, 1, 32, MakeXorshift32},
    {"xorshift128", "Marsaglia's xor128", 32, 4, 32, MakeXorshift128},
    {"xorshift128+", "Vigna's, with shifts 23, 18 and 5", 64, 2, 64, MakeXorshift128Plus},
    {"xoshiro256**", "Blackman and Vigna's", 64, 4, 64, MakeXoshiro256StarStar},
    {"mt19937", "The Mersenne Twister", 32, 1, 32, MakeMt19937},
    {"pcg32", "O'Neill's XSH RR", 32, 2, 64, MakePcg32},
    {"rc4", "The stream cipher, with no bytes dropped", 8, 16, 8, MakeRc4},
    {"chacha20", "The keystream of RFC 8439", 32, 8, 32, MakeChaCha20},
};

}  // namespace

std::span<const GeneratorFamily> ListGeneratorFamilies() { return kGeneratorFamilies; }

}  // namespace discern
