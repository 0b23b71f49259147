#include "model/seeded.h"

#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <cstring>

#include "core/failure.h"

namespace ptebench {
namespace {

// SplitMix64. The distributions of <random> differ between standard libraries.
class SeededBits {
 public:
  explicit SeededBits(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

 private:
  uint64_t state_;
};

// Strictly between 0 and 1, which suits images, probabilities, logarithms, roots and divisors. Every type
// gets the leading bits of the same numbers, so a half-precision model sees nearly what its original sees.
template <typename T, int kBits>
void fill_real(SeededBits& random, size_t count, uint8_t* out) {
  for (size_t i = 0; i < count; ++i) {
    const auto numerator = static_cast<float>(random.next() >> (64 - kBits) | 1);
    reinterpret_cast<T*>(out)[i] = static_cast<T>(numerator / (1 << kBits));
  }
}

// Wide integers are mostly indices or masks, and 0 and 1 suit both. Bytes are mostly pixels or quantized
// values.
void fill_integer(SeededBits& random, ScalarType type, const std::string& integers, size_t count,
                  uint8_t* out) {
  if (integers != "mixed" && integers != "zeros" && integers != "ones") {
    throw Failure("integer_inputs is \"" + integers + "\", not mixed, zeros or ones");
  }
  const size_t width = executorch::runtime::elementSize(type);
  const bool mixed = integers == "mixed";
  const bool whole_bytes = mixed && width == 1 && type != ScalarType::Bool;
  const uint8_t constant = integers == "ones";
  std::memset(out, 0, count * width);
  for (size_t i = 0; i < count; ++i) {
    const auto byte = static_cast<uint8_t>(random.next() >> 56);
    const uint8_t bit = i == 0 ? 1 : byte & 1;                     // so that a mask never hides everything
    out[i * width] = whole_bytes ? byte : mixed ? bit : constant;  // every target is little-endian
  }
}

// Exponents below the bias: positive, finite and less than 1 in each of the 8-bit formats.
void fill_float8(SeededBits& random, size_t count, uint8_t* out) {
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<uint8_t>(0x28 + (random.next() >> 60));
}

bool is_float8(ScalarType type) {
  return dtype_name(type).rfind("float8", 0) == 0;
}

}  // namespace

bool is_integer(ScalarType type) {
  return !executorch::runtime::isFloatingType(type) && !executorch::runtime::isComplexType(type) &&
         !is_float8(type);
}

void generate(ScalarType type, uint64_t seed, const std::string& integers, size_t count, uint8_t* out) {
  SeededBits random(SeededBits(seed).next());
  const size_t parts = executorch::runtime::isComplexType(type) ? 2 * count : count;
  switch (type) {
    case ScalarType::Float:
    case ScalarType::ComplexFloat:
      return fill_real<float, 24>(random, parts, out);
    case ScalarType::Double:
    case ScalarType::ComplexDouble:
      return fill_real<double, 24>(random, parts, out);
    case ScalarType::Half:
    case ScalarType::ComplexHalf:
      return fill_real<executorch::aten::Half, 11>(random, parts, out);
    case ScalarType::BFloat16:
      return fill_real<executorch::aten::BFloat16, 8>(random, parts, out);
    default:
      return is_float8(type) ? fill_float8(random, count, out)
                             : fill_integer(random, type, integers, count, out);
  }
}

std::vector<int64_t> seeded_tokens(uint64_t seed, int64_t count, int64_t vocabulary) {
  SeededBits random(SeededBits(seed).next());
  std::vector<int64_t> tokens(static_cast<size_t>(count));
  for (int64_t& token : tokens)
    token = static_cast<int64_t>(random.next() % static_cast<uint64_t>(vocabulary));
  return tokens;
}

}  // namespace ptebench
