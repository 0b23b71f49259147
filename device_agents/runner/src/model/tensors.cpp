#include "model/tensors.h"

#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <cctype>
#include <cstring>

namespace ptebench {
namespace {

// Calls copy(offset in the tensor, offset in row-major order, bytes) until the whole tensor is covered.
template <typename Copy>
void for_each_run(const Tensor& tensor, Copy copy) {
  // The trailing dimensions that are already in row-major order make one run.
  ssize_t outer_dims = tensor.dim();
  size_t run = 1;
  while (outer_dims > 0 && static_cast<size_t>(tensor.strides()[outer_dims - 1]) == run) {
    run *= tensor.size(--outer_dims);
  }
  const size_t width = tensor.element_size();
  for (size_t element = 0; element < static_cast<size_t>(tensor.numel()); element += run) {
    size_t offset = 0;
    size_t rest = element / run;
    for (ssize_t dim = outer_dims - 1; dim >= 0; --dim) {
      offset += rest % tensor.size(dim) * tensor.strides()[dim];
      rest /= tensor.size(dim);
    }
    copy(offset * width, element * width, run * width);
  }
}

Json describe_scalar(const char* dtype, Json value) {
  return Json::object({{"dtype", dtype}, {"value", std::move(value)}});
}

}  // namespace

std::string dtype_name(ScalarType type) {
  constexpr std::pair<ScalarType, const char*> kRenamed[] = {
      {ScalarType::Byte, "uint8"},
      {ScalarType::Char, "int8"},
      {ScalarType::Short, "int16"},
      {ScalarType::Int, "int32"},
      {ScalarType::Long, "int64"},
      {ScalarType::Half, "float16"},
      {ScalarType::Float, "float32"},
      {ScalarType::Double, "float64"},
      {ScalarType::ComplexHalf, "complex32"},
      {ScalarType::ComplexFloat, "complex64"},
      {ScalarType::ComplexDouble, "complex128"},
  };
  for (const auto& [known, name] : kRenamed) {
    if (type == known) return name;
  }
  std::string name = executorch::runtime::toString(type);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

Json describe_value(const EValue& value) {
  if (value.isInt()) return describe_scalar("int", value.toInt());
  if (value.isDouble()) return describe_scalar("float", value.toDouble());
  if (value.isBool()) return describe_scalar("bool", value.toBool());
  if (value.isString()) return describe_scalar("str", std::string(value.toString()));
  if (!value.isTensor()) return describe_scalar(value.isNone() ? "none" : "list", nullptr);
  const Tensor& tensor = value.toTensor();
  const std::vector<int32_t> shape(tensor.sizes().begin(), tensor.sizes().end());
  return Json::object({{"dtype", dtype_name(tensor.scalar_type())}, {"shape", shape}});
}

void copy_to_row_major(const Tensor& tensor, uint8_t* row_major) {
  const auto* data = static_cast<const uint8_t*>(tensor.const_data_ptr());
  for_each_run(tensor, [&](size_t own, size_t plain, size_t bytes) {
    std::memcpy(row_major + plain, data + own, bytes);
  });
}

void copy_from_row_major(const uint8_t* row_major, const Tensor& tensor) {
  auto* data = static_cast<uint8_t*>(tensor.mutable_data_ptr());
  for_each_run(tensor, [&](size_t own, size_t plain, size_t bytes) {
    std::memcpy(data + own, row_major + plain, bytes);
  });
}

}  // namespace ptebench
