// What inputs and outputs share: dtype names and layouts.
#pragma once

#include <executorch/runtime/core/evalue.h>

#include <string>

#include "core/json.h"

namespace ptebench {

using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using executorch::runtime::EValue;

// As torch spells it, such as "float32".
std::string dtype_name(ScalarType type);

// {dtype, shape} of a tensor; for anything else {dtype: "int", "float", "bool", "str" or "none", value}.
Json describe_value(const EValue& value);

// Copy between the tensor's own dimension order, such as channels-last, and row-major order.
void copy_to_row_major(const Tensor& tensor, uint8_t* row_major);
void copy_from_row_major(const uint8_t* row_major, const Tensor& tensor);

}  // namespace ptebench
