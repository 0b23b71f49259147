// Seeded tensor values, the same on every device.
#pragma once

#include <string>
#include <vector>

#include "model/tensors.h"

namespace ptebench {

// Whether the job's `integer_inputs` decides this type's values.
bool is_integer(ScalarType type);

// Fills `count` elements. `integers` is "mixed", "zeros" or "ones".
void generate(ScalarType type, uint64_t seed, const std::string& integers, size_t count, uint8_t* out);

// `count` token ids below `vocabulary`. A longer series starts with the shorter one.
std::vector<int64_t> seeded_tokens(uint64_t seed, int64_t count, int64_t vocabulary);

}  // namespace ptebench
