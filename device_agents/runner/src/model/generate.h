// Seeded tensor values, the same on every device.
#pragma once

#include <string>

#include "model/tensors.h"

namespace ptebench {

// Whether the job's `integer_inputs` decides this type's values.
bool is_integer(ScalarType type);

// Fills `count` elements. `integers` is "mixed", "zeros" or "ones".
void generate(ScalarType type, uint64_t seed, const std::string& integers, size_t count, uint8_t* out);

}  // namespace ptebench
