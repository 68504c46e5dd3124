// A logarithm and an exponential without branches or calls, so that loops around them vectorize.
// Both are good to about 1e-11.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__GNUC__)
#define CELLTALLY_INLINE inline __attribute__((always_inline))
#else
#define CELLTALLY_INLINE inline
#endif

namespace celltally::joint {

constexpr double kLog2 = 0.6931471805599453;

template <class To, class From>
CELLTALLY_INLINE To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// For a positive, normal x.
CELLTALLY_INLINE double vector_log(double x) {
  constexpr std::uint64_t kOne = 0x3FF0000000000000, kRootHalf = 0x3FE6A09E667F3BCD;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000;
  const auto bits = same_bits<std::uint64_t>(x);
  const std::uint64_t exponent = (bits + (kOne - kRootHalf)) >> 52;
  const double mantissa = same_bits<double>(bits - (exponent << 52) + kOne);  // 0.71 to 1.41
  const double power = same_bits<double>(exponent | kTwoTo52) - (0x1p52 + 1023);
  const double s = (mantissa - 1) / (mantissa + 1), z = s * s, zz = z * z;
  const double series =
      (2 + z * (2. / 3)) + zz * ((2. / 5 + z * (2. / 7)) + zz * (2. / 9 + z * (2. / 11)));
  return power * kLog2 + s * series;
}

// For x below 700. Anything below -700 counts as -700.
CELLTALLY_INLINE double vector_exp(double x) {
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  x = x < -700 ? -700 : x;
  const double rounded = x * (1 / kLog2) + kRounder;
  const double r = x - (rounded - kRounder) * kLog2, rr = r * r;
  const double high = (1. / 720 + r * (1. / 5040)) + rr * (1. / 40320 + r * (1. / 362880));
  const double series =
      (1 + r) + rr * ((1. / 2 + r * (1. / 6)) + rr * ((1. / 24 + r * (1. / 120)) + rr * high));
  return series * same_bits<double>((same_bits<std::uint64_t>(rounded) + 1023) << 52);
}

}  // namespace celltally::joint
