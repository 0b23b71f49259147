#include "language/argmax.h"

#include <cstring>
#include <limits>

namespace ptebench {
namespace {

constexpr int64_t kBlock = 64;

// A float's bits as an integer that sorts as the float does. Half precision then needs no conversion.
template <typename Bits>
Bits rank_at(const uint8_t* numbers, int64_t index) {
  Bits bits;
  std::memcpy(&bits, numbers + index * sizeof bits, sizeof bits);
  return static_cast<Bits>(bits ^ (bits >> (8 * sizeof bits - 1) & std::numeric_limits<Bits>::max()));
}

// Few blocks hold a new best, and the test for one has no branch, so the compiler vectorizes it.
template <typename Bits>
int64_t find_largest(const uint8_t* numbers, int64_t count) {
  int64_t best = 0;
  Bits best_rank = rank_at<Bits>(numbers, 0);
  for (int64_t start = 0; start < count; start += kBlock) {
    if (start + kBlock <= count) {
      Bits better = 0;
      for (int64_t i = 0; i < kBlock; ++i) better |= rank_at<Bits>(numbers, start + i) > best_rank;
      if (!better) continue;
    }
    for (int64_t i = start; i < count && i < start + kBlock; ++i) {
      const Bits rank = rank_at<Bits>(numbers, i);
      if (rank <= best_rank) continue;
      best = i;
      best_rank = rank;
    }
  }
  return best;
}

}  // namespace

bool has_argmax(ScalarType type) {
  return type == ScalarType::Float || type == ScalarType::Half || type == ScalarType::BFloat16;
}

int64_t argmax(ScalarType type, const void* numbers, int64_t count) {
  const auto* bytes = static_cast<const uint8_t*>(numbers);
  return type == ScalarType::Float ? find_largest<int32_t>(bytes, count)
                                   : find_largest<int16_t>(bytes, count);
}

}  // namespace ptebench
