// What the loops of kernels.py may call. The C library's own exp would keep them from being
// vectorised, so the functions that activations need are written out, to float precision.

union Argument {
  void* address;
  double number;
  long integer;
};

#define INLINE static inline __attribute__((always_inline))
#define FROM_THE_LIBRARY(name)                                     \
  INLINE float name(float x) { return __builtin_##name##f(x); }    \
  INLINE double name(double x) { return __builtin_##name(x); }

namespace kernels {

FROM_THE_LIBRARY(log)
FROM_THE_LIBRARY(log1p)
FROM_THE_LIBRARY(sqrt)
FROM_THE_LIBRARY(sin)
FROM_THE_LIBRARY(cos)
FROM_THE_LIBRARY(atanh)
INLINE double pow(double x, double y) { return __builtin_pow(x, y); }
INLINE double exp(double x) { return __builtin_exp(x); }
INLINE double expm1(double x) { return __builtin_expm1(x); }
INLINE double tanh(double x) { return __builtin_tanh(x); }
INLINE double erf(double x) { return __builtin_erf(x); }

// As in torch, NaN wins.
template <class T> INLINE T maximum(T a, T b) { return (a > b) | (a != a) ? a : b; }
template <class T> INLINE T minimum(T a, T b) { return (a < b) | (a != a) ? a : b; }
template <class T> INLINE T inverted(T x) { return ~x; }
INLINE bool inverted(bool x) { return !x; }

// e^x = 2 * half * (1 + rest), where half is a power of 2. It is 0 or infinite beyond the range.
struct Exponential {
  float half, rest;
};

INLINE Exponential exponential(float x) {
  x = x < -87.4f ? -87.4f : x;
  x = x > 89.2f ? 89.2f : x;
  const float rounder = 12582912.f + 126;  // adding it leaves the exponent in the lowest bits
  const float shifted = x * 1.44269504f + rounder, n = shifted - rounder;
  const float r = x - n * 0.693359375f + n * 2.12194440e-4f;  // log 2, in two parts
  const float tail = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)));
  const float half = __builtin_bit_cast(float, __builtin_bit_cast(unsigned, shifted) << 23);
  return {half, r + r * r * (0.5f + r * (1.f / 6 + r * tail))};
}

INLINE float exp(float x) {
  const auto [half, rest] = exponential(x);
  return half * (2 + 2 * rest);
}

INLINE float expm1(float x) {
  const auto [half, rest] = exponential(x);
  return x > 1 ? half * (2 + 2 * rest) - 1 : 2 * (half * rest + (half - 0.5f));
}

INLINE float tanh(float x) {
  const auto [half, rest] = exponential(-2 * __builtin_fabsf(x));
  const float less = half * rest + (half - 0.5f);  // half of expm1
  return __builtin_copysignf(less / (less + 1), x);
}

// Abramowitz and Stegun (1964), formula 7.1.26. Near 0 the series is more precise.
INLINE float erf(float x) {
  const float t = 1 / (1 + 0.3275911f * __builtin_fabsf(x)), s = x * x;
  const float tail = 1.421413741f + t * (-1.453152027f + t * 1.061405429f);
  const float far = 1 - t * (0.254829592f + t * (-0.284496736f + t * tail)) * exp(-s);
  const float near = 1.12837917f * x * (1 + s * (-1.f / 3 + s * (0.1f - s / 42)));
  return s < 0.06f ? near : __builtin_copysignf(far, x);
}

template <class T> INLINE T sigmoid(T x) { return 1 / (1 + exp(-x)); }

}  // namespace kernels
