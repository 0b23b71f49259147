#include "model/outputs.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/files.h"
#include "core/runtime.h"
#include "model/tensors.h"

namespace ptebench {
namespace {

struct NonFinite {
  int64_t nan = 0;
  int64_t inf = 0;
  int64_t minus_inf = 0;

  void count(double value) {
    nan += std::isnan(value);
    inf += std::isinf(value);
    minus_inf += std::isinf(value) && value < 0;
  }

  template <typename T>
  void count_all(const Tensor& tensor) {
    const auto* values = static_cast<const T*>(tensor.const_data_ptr());
    const size_t size = tensor.nbytes() / sizeof(T);
    for (size_t i = 0; i < size; ++i) count(static_cast<double>(values[i]));
  }

  void count_in(const EValue& value) {
    if (value.isDouble()) count(value.toDouble());
    if (!value.isTensor()) return;
    const Tensor& tensor = value.toTensor();
    const ScalarType type = tensor.scalar_type();
    if (type == ScalarType::Float || type == ScalarType::ComplexFloat) count_all<float>(tensor);
    if (type == ScalarType::Double || type == ScalarType::ComplexDouble) count_all<double>(tensor);
    if (type == ScalarType::Half || type == ScalarType::ComplexHalf)
      count_all<executorch::aten::Half>(tensor);
    if (type == ScalarType::BFloat16) count_all<executorch::aten::BFloat16>(tensor);
  }

  Json describe() const { return Json::object({{"nan", nan}, {"inf", inf}, {"minus_inf", minus_inf}}); }
};

void save_tensor(const Tensor& tensor, const std::string& path) {
  // The usual case needs no copy, which would count towards the peak memory.
  if (std::is_sorted(tensor.dim_order().begin(), tensor.dim_order().end())) {
    write_file(path, tensor.const_data_ptr(), tensor.nbytes());
    return;
  }
  const Buffer row_major(tensor.nbytes());
  copy_to_row_major(tensor, row_major.data());
  write_file(path, row_major.data(), row_major.size());
}

}  // namespace

std::vector<Buffer> allocate_unplanned_outputs(executorch::runtime::Method& method) {
  std::vector<Buffer> buffers;
  for (size_t i = 0; i < method.outputs_size(); ++i) {
    if (!method.get_output(i).isTensor()) continue;
    const auto info = method.method_meta().output_tensor_meta(i);
    if (!info.ok()) throw Failure(explain("cannot read output " + std::to_string(i), info.error()));
    if (info->is_memory_planned()) continue;
    const Buffer& buffer = buffers.emplace_back(info->nbytes());
    const auto error = method.set_output_data_ptr(buffer.data(), buffer.size(), i);
    if (error != executorch::runtime::Error::Ok) {
      throw Failure(explain("cannot give memory to output " + std::to_string(i), error));
    }
  }
  return buffers;
}

Json describe_output(const Job& job, const EValue& value, const std::string& file) {
  NonFinite found;
  found.count_in(value);
  Json output = describe_value(value).update(found.describe());
  const auto largest = static_cast<uint64_t>(job["largest_output"].int_or(INT64_MAX));
  if (value.isTensor() && !file.empty() && value.toTensor().nbytes() <= largest) {
    save_tensor(value.toTensor(), job.output_path(file));
    output.set("file", file);
  }
  return output;
}

std::string output_file(const Job& job, size_t index) {
  return job["save_outputs"].bool_or(false) ? "output_" + std::to_string(index) + ".bin" : "";
}

Json count_non_finite(const executorch::runtime::Method& method) {
  NonFinite found;
  for (size_t i = 0; i < method.outputs_size(); ++i) found.count_in(method.get_output(i));
  return found.describe();
}

}  // namespace ptebench
