#include "language/token_method.h"

#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <algorithm>

#include "core/runtime.h"
#include "language/argmax.h"
#include "model/outputs.h"

namespace ptebench {
namespace {

namespace et = executorch::runtime;

// A tensor over memory that is not its own: [count], [1, count], or one number of rank 0.
class Row {
 public:
  Row(ScalarType type, int rank, int64_t count, void* data)
      : sizes_{1, static_cast<int32_t>(count)},
        strides_{static_cast<int32_t>(count), 1},
        impl_(type, rank, sizes_ + 2 - rank, data, dim_order_, strides_ + 2 - rank) {}

  EValue value() { return EValue(Tensor(&impl_)); }

 private:
  int32_t sizes_[2];
  int32_t strides_[2];
  uint8_t dim_order_[2] = {0, 1};
  executorch::aten::TensorImpl impl_;
};

int64_t element_count(const et::TensorInfo& info) {
  return static_cast<int64_t>(info.nbytes() / et::elementSize(info.scalar_type()));
}

bool is_row_of_integers(const et::TensorInfo& info) {
  const bool integers = info.scalar_type() == ScalarType::Long || info.scalar_type() == ScalarType::Int;
  return integers && element_count(info) > 0 &&
         (info.sizes().size() < 2 || (info.sizes().size() == 2 && info.sizes()[0] == 1));
}

}  // namespace

TokenMethod::TokenMethod(const Json& described, LoadedProgram& program)
    : name_(described["method"].as_string()),
      method_(program.method(name_)),
      dynamic_(described["dynamic"].as_bool()),
      unplanned_outputs_(allocate_unplanned_outputs(method_)) {
  const Failure unfit(name_ + " does not take tokens and a position, and give logits");
  const et::MethodMeta meta = method_.method_meta();
  if (meta.num_inputs() < 1) throw unfit;
  for (size_t i = 0; i < std::min<size_t>(meta.num_inputs(), 2); ++i) {
    const auto info = meta.input_tensor_meta(i);
    if (!info.ok() || !is_row_of_integers(*info)) throw unfit;
    const int64_t count = element_count(*info);
    if (i == 0) most_tokens_ = count;
    if (count != 1 && count < most_tokens_) throw unfit;
    arguments_.push_back(
        {info->scalar_type(), static_cast<int>(info->sizes().size()), count > 1, Buffer(info->nbytes())});
  }
  const auto logits = meta.output_tensor_meta(0);
  if (!logits.ok() || logits->sizes().empty() || !has_argmax(logits->scalar_type())) throw unfit;
  vocabulary_ = logits->sizes()[logits->sizes().size() - 1];
  if (element_count(*logits) < 1) throw unfit;
  every_row_ = element_count(*logits) >= vocabulary_ * most_tokens_;
}

template <typename Value>
void TokenMethod::set_argument(size_t index, int64_t count, Value value) {
  const Argument& argument = arguments_[index];
  if (!argument.each_token) count = 1;
  for (int64_t i = 0; i < count; ++i) {
    if (argument.type == ScalarType::Long) {
      reinterpret_cast<int64_t*>(argument.data.data())[i] = value(i);
    } else {
      reinterpret_cast<int32_t*>(argument.data.data())[i] = static_cast<int32_t>(value(i));
    }
  }
  Row row(argument.type, argument.rank, count, argument.data.data());
  const et::Error error = method_.set_input(row.value(), index);
  if (error != et::Error::Ok) {
    throw Failure(explain(name_ + " refused " + std::to_string(count) + " tokens", error));
  }
}

void TokenMethod::set_inputs(const int64_t* tokens, int64_t count, int64_t position) {
  position_ = position;
  set_argument(0, count, [&](int64_t i) { return tokens[i]; });
  if (has_cache()) set_argument(1, count, [&](int64_t i) { return position + i; });
  for (size_t i = 0; i < memory_.size(); ++i) {
    const et::Error error = method_.set_input(memory_[i], arguments_.size() + i);
    if (error != et::Error::Ok) throw Failure(explain(name_ + " refused the encoder's outputs", error));
  }
}

void TokenMethod::attend_to(const et::Method& encoder) {
  const size_t count = method_.inputs_size() - arguments_.size();
  if (count > encoder.outputs_size()) throw Failure(name_ + " takes more than the encoder gives");
  for (size_t i = encoder.outputs_size() - count; i < encoder.outputs_size(); ++i)
    memory_.push_back(encoder.get_output(i));
}

void TokenMethod::execute() {
  const et::Error error = method_.execute();
  if (error == et::Error::MemoryAllocationFailed) throw std::bad_alloc();
  if (error != et::Error::Ok) {
    throw Failure(explain(name_ + " failed at position " + std::to_string(position_), error),
                  "If its cache is shorter than the program says, ask for fewer tokens.");
  }
}

uint8_t* TokenMethod::logits(int64_t row) const {
  const Tensor& all = method_.get_output(0).toTensor();
  const int64_t rows = all.numel() / vocabulary_;
  if (rows < 1 || (every_row_ && row >= rows))
    throw Failure(name_ + " gave fewer logits than it took tokens");
  const int64_t skipped = (every_row_ ? row : rows - 1) * vocabulary_;
  return static_cast<uint8_t*>(all.mutable_data_ptr()) + skipped * all.element_size();
}

int64_t TokenMethod::best_token(int64_t row) const {
  return argmax(method_.get_output(0).toTensor().scalar_type(), logits(row), vocabulary_);
}

Json TokenMethod::describe_logits(const Job& job, int64_t row, const std::string& file) const {
  Row last(method_.get_output(0).toTensor().scalar_type(), 2, vocabulary_, logits(row));
  return describe_output(job, last.value(), file);
}

}  // namespace ptebench
