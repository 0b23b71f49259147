#pragma once

#include "model/tensors.h"

namespace ptebench {

// float32, float16 and bfloat16.
bool has_argmax(ScalarType type);

// The index of the first largest of `count` numbers.
int64_t argmax(ScalarType type, const void* numbers, int64_t count);

}  // namespace ptebench
