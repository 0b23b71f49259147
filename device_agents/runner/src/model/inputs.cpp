#include "model/inputs.h"

#include <algorithm>
#include <cmath>

#include "core/files.h"
#include "core/runtime.h"
#include "model/buffer.h"
#include "model/seeded.h"

namespace ptebench {
namespace {

using executorch::runtime::Error;
using executorch::runtime::TensorInfo;

constexpr char kInputsRemedy[] = "Give --inputs tensors like those that the model was exported with.";

// The program's sizes are the upper bounds of a dynamic shape.
std::vector<int32_t> choose_sizes(const TensorInfo& info, const Json& shape, const std::string& name) {
  const std::vector<int32_t> bounds(info.sizes().begin(), info.sizes().end());
  if (shape.is_null()) return bounds;
  std::vector<int32_t> sizes;
  double elements = 1, most_elements = 1;
  for (const Json& size : shape.items()) {
    sizes.push_back(static_cast<int32_t>(size.as_int()));
    elements *= sizes.back() == size.as_int() && sizes.back() >= 0 ? sizes.back() : HUGE_VAL;
  }
  for (const int32_t bound : bounds) most_elements *= bound;
  if (sizes.size() != bounds.size() || !(elements <= most_elements)) {
    throw Failure(
        name + " has shape " + shape.dump() + ", but the model takes at most " + Json(bounds).dump(),
        kInputsRemedy);
  }
  return sizes;
}

std::vector<int32_t> strides_for(const std::vector<int32_t>& sizes, const std::vector<uint8_t>& dim_order) {
  std::vector<int32_t> strides(sizes.size());
  int64_t stride = 1;
  for (auto dim = dim_order.rbegin(); dim != dim_order.rend(); ++dim) {
    strides.at(*dim) = static_cast<int32_t>(stride);
    stride *= std::max(sizes[*dim], 1);
  }
  return strides;
}

void read_values(const std::string& path, const std::string& name, const Buffer& row_major) {
  const size_t size = read_file_into(path, row_major.data(), row_major.size());
  if (size != row_major.size()) {
    throw Failure(name + " has " + std::to_string(size) + " bytes, but its shape needs " +
                      std::to_string(row_major.size()),
                  kInputsRemedy);
  }
}

}  // namespace

class Inputs::TensorInput {
 public:
  TensorInput(const TensorInfo& info, std::vector<int32_t> sizes)
      : sizes_(std::move(sizes)),
        dim_order_(info.dim_order().begin(), info.dim_order().end()),
        strides_(strides_for(sizes_, dim_order_)),
        impl_(info.scalar_type(), static_cast<ssize_t>(sizes_.size()), sizes_.data(), nullptr,
              dim_order_.data(), strides_.data()),
        data_(impl_.nbytes()) {
    impl_.set_data(data_.data());
    if (!info.is_memory_planned()) original_ = Buffer(data_.size());
  }

  Tensor tensor() { return Tensor(&impl_); }

  // `write` gets room for the values in row-major order. The usual layout needs no copy, which would count
  // towards the peak memory.
  template <typename Write>
  void fill(Write write) {
    if (std::is_sorted(dim_order_.begin(), dim_order_.end())) {
      write(data_);
    } else {
      const Buffer row_major(data_.size());
      write(row_major);
      copy_from_row_major(row_major.data(), tensor());
    }
    if (original_.data()) std::memcpy(original_.data(), data_.data(), data_.size());
  }

  void restore() {
    if (original_.data()) std::memcpy(data_.data(), original_.data(), data_.size());
  }

 private:
  std::vector<int32_t> sizes_;
  std::vector<uint8_t> dim_order_;
  std::vector<int32_t> strides_;
  executorch::aten::TensorImpl impl_;
  Buffer data_;
  Buffer original_;  // only for an unplanned input, which the method reads, and may write, in place
};

Inputs::Inputs(const Job& job, executorch::runtime::Method& method, const char* key)
    : method_(method), values_(method.inputs_size()) {
  const std::vector<Json>& given = job[key].items();
  if (given.size() > values_.size()) {
    throw Failure(std::to_string(given.size()) + " inputs were given, but the method takes " +
                      std::to_string(values_.size()),
                  kInputsRemedy);
  }
  for (size_t i = 0; i < values_.size(); ++i) {
    // Numbers, strings and None must equal what was traced, and only this deprecated call tells what that
    // was.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    values_[i] = method.get_input(i);
#pragma GCC diagnostic pop
    const Json& entry = i < given.size() ? given[i] : Json();
    if (values_[i].isTensor()) {
      add_tensor(job, i, entry);
    } else if (!entry["role"].is_null()) {
      throw Failure("input " + std::to_string(i) + " is not a tensor: export fixed its value", kInputsRemedy);
    }
  }
  hash_.add(describe().dump());
}

Inputs::~Inputs() = default;

void Inputs::add_tensor(const Job& job, size_t index, const Json& given) {
  const std::string name = "input " + std::to_string(index);
  const auto info = method_.method_meta().input_tensor_meta(index);
  if (!info.ok()) throw Failure(explain("cannot read " + name, info.error()));
  const std::string dtype = dtype_name(info->scalar_type());
  if (given["dtype"].string_or(dtype) != dtype) {
    throw Failure(name + " is " + given["dtype"].as_string() + ", but the model takes " + dtype,
                  kInputsRemedy);
  }

  tensors_.push_back(std::make_unique<TensorInput>(*info, choose_sizes(*info, given["shape"], name)));
  const Tensor tensor = tensors_.back()->tensor();
  tensors_.back()->fill([&](const Buffer& row_major) {
    if (given["role"].is_null()) {
      generate_values(job, index, tensor, row_major.data());
    } else {
      read_values(job.file(given["role"].as_string()), name, row_major);
    }
    hash_.add({reinterpret_cast<const char*>(row_major.data()), row_major.size()});
  });
  values_[index] = EValue(tensor);
}

void Inputs::generate_values(const Job& job, size_t index, const Tensor& tensor, uint8_t* row_major) {
  // Counted among tensors, so that one more scalar argument does not change them.
  const uint64_t seed = static_cast<uint64_t>(job["seed"].int_or(0)) * 0x10001 + tensors_.size();
  const bool zeroed = job["zero_input"].int_or(-1) == static_cast<int64_t>(index);
  const std::string integers = zeroed ? "zeros" : job["integer_inputs"].string_or("mixed");
  generate(tensor.scalar_type(), seed, integers, tensor.numel(), row_major);
  has_generated_tensors_ = true;
  if (is_integer(tensor.scalar_type())) generated_integers_.push_back(static_cast<int64_t>(index));
}

void Inputs::restore() {
  for (const auto& tensor : tensors_) tensor->restore();
  for (size_t i = 0; i < values_.size(); ++i) {
    const Error error = method_.set_input(values_[i], i);
    if (error != Error::Ok) {
      throw Failure(explain("the model refused input " + std::to_string(i), error), kInputsRemedy);
    }
  }
}

void Inputs::refill(const std::function<void(size_t tensor, const Buffer& values)>& write) {
  for (size_t i = 0; i < tensors_.size(); ++i)
    tensors_[i]->fill([&](const Buffer& values) { write(i, values); });
}

// A one-row table or the position of a full-length prompt takes only 0, and a divisor anything but 0.
Json Inputs::other_integers(const Job& job) const {
  if (generated_integers_.empty()) return nullptr;
  const std::string current = job["integer_inputs"].string_or("mixed");
  if (current != "ones") return Json::object({{"integer_inputs", current == "mixed" ? "zeros" : "ones"}});
  const auto next =
      std::upper_bound(generated_integers_.begin(), generated_integers_.end(), job["zero_input"].int_or(-1));
  if (next == generated_integers_.end() || generated_integers_.size() == 1) return nullptr;
  return Json::object({{"zero_input", *next}});
}

Json Inputs::describe() const {
  Json described = Json::array();
  for (const EValue& value : values_) described.push(describe_value(value));
  return described;
}

}  // namespace ptebench
