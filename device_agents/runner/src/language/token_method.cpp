#include "language/token_method.h"

#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <algorithm>
#include <cstring>

#include "core/runtime.h"
#include "language/argmax.h"
#include "model/outputs.h"

namespace ptebench {
namespace {

namespace et = executorch::runtime;

// A tensor over memory that is not its own. It has the last `rank` of the three sizes.
class View {
 public:
  View(ScalarType type, int rank, int64_t rows, int64_t columns, void* data)
      : sizes_{1, static_cast<int32_t>(rows), static_cast<int32_t>(columns)},
        strides_{static_cast<int32_t>(rows * columns), static_cast<int32_t>(columns), 1},
        impl_(type, rank, sizes_ + 3 - rank, data, dim_order_, strides_ + 3 - rank) {}

  EValue value() { return EValue(Tensor(&impl_)); }

 private:
  int32_t sizes_[3];
  int32_t strides_[3];
  uint8_t dim_order_[3] = {0, 1, 2};
  executorch::aten::TensorImpl impl_;
};

template <typename Number>
std::vector<float> as_floats(const void* data, int64_t count) {
  const auto* numbers = static_cast<const Number*>(data);
  std::vector<float> floats(static_cast<size_t>(count));
  std::transform(numbers, numbers + count, floats.begin(),
                 [](Number one) { return static_cast<float>(one); });
  return floats;
}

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
  std::vector<size_t> places{0};
  if (has_cache()) places.push_back(static_cast<size_t>(described["position"].int_or(1)));
  for (const size_t place : places) {
    const auto info = meta.input_tensor_meta(place);
    if (!info.ok()) throw unfit;
    int64_t count = element_count(*info);
    if (place == 0 && count > 0 && info->sizes().size() == 3 && has_argmax(info->scalar_type())) {
      embedding_size_ = info->sizes()[2];
      count /= embedding_size_;
    } else if (!is_row_of_integers(*info)) {
      throw unfit;
    }
    if (place == 0) most_tokens_ = count;
    if (count != 1 && count < most_tokens_) throw unfit;
    const auto rank = static_cast<int>(info->sizes().size());
    arguments_.push_back({place, info->scalar_type(), rank, count > 1, Buffer(info->nbytes())});
  }
  const auto logits = meta.output_tensor_meta(0);
  if (!logits.ok() || logits->sizes().empty() || !has_argmax(logits->scalar_type())) throw unfit;
  vocabulary_ = logits->sizes()[logits->sizes().size() - 1];
  if (element_count(*logits) < 1) throw unfit;
  every_row_ = element_count(*logits) >= vocabulary_ * most_tokens_;
}

template <typename Value>
void TokenMethod::set_integers(const Argument& argument, int64_t count, Value value) {
  if (!argument.each_token) count = 1;
  for (int64_t i = 0; i < count; ++i) {
    if (argument.type == ScalarType::Long) {
      reinterpret_cast<int64_t*>(argument.data.data())[i] = value(i);
    } else {
      reinterpret_cast<int32_t*>(argument.data.data())[i] = static_cast<int32_t>(value(i));
    }
  }
  set_argument(argument, count);
}

void TokenMethod::set_argument(const Argument& argument, int64_t count, int64_t width) {
  View view(argument.type, argument.rank, width ? count : 1, width ? width : count, argument.data.data());
  const et::Error error = method_.set_input(view.value(), argument.place);
  if (error != et::Error::Ok) {
    throw Failure(explain(name_ + " refused " + std::to_string(count) + " tokens", error));
  }
}

void TokenMethod::set_inputs(const int64_t* tokens, int64_t count, int64_t position) {
  if (embedding_size_)
    throw Failure(name_ + " takes embeddings, and the job names no method that gives them");
  set_integers(arguments_[0], count, [&](int64_t i) { return tokens[i]; });
  set_other_inputs(count, position);
}

int64_t TokenMethod::embeddings_in(const Tensor& tensor) const {
  if (tensor.scalar_type() != arguments_[0].type || tensor.dim() < 1 ||
      tensor.size(tensor.dim() - 1) != embedding_size_ || !embedding_size_) {
    throw Failure(name_ + " takes other embeddings than the program's other methods give");
  }
  return tensor.numel() / embedding_size_;
}

void TokenMethod::copy_embeddings(const Tensor& from, int64_t first, int64_t count, int64_t to) {
  if (first + count > embeddings_in(from)) throw Failure(name_ + " was given too few embeddings");
  const int64_t bytes = embedding_size_ * from.element_size();
  std::memcpy(arguments_[0].data.data() + to * bytes,
              static_cast<const uint8_t*>(from.const_data_ptr()) + first * bytes,
              static_cast<size_t>(count * bytes));
}

void TokenMethod::set_embeddings(int64_t count, int64_t position) {
  set_argument(arguments_[0], count, embedding_size_);
  set_other_inputs(count, position);
}

void TokenMethod::set_other_inputs(int64_t count, int64_t position) {
  position_ = position;
  if (has_cache()) set_integers(arguments_[1], count, [&](int64_t i) { return position + i; });
  for (const auto& [place, value] : memory_) {
    const et::Error error = method_.set_input(value, place);
    if (error != et::Error::Ok) throw Failure(explain(name_ + " refused the encoder's outputs", error));
  }
}

void TokenMethod::attend_to(const et::Method& encoder) {
  const size_t count = method_.inputs_size() - arguments_.size();
  if (count > encoder.outputs_size()) throw Failure(name_ + " takes more than the encoder gives");
  size_t output = encoder.outputs_size() - count;
  for (size_t place = 1; place < method_.inputs_size(); ++place) {
    if (place != arguments_.back().place) memory_.emplace_back(place, encoder.get_output(output++));
  }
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
  const Tensor& all = output();
  const int64_t rows = all.numel() / vocabulary_;
  if (rows < 1 || (every_row_ && row >= rows))
    throw Failure(name_ + " gave fewer logits than it took tokens");
  const int64_t skipped = (every_row_ ? row : rows - 1) * vocabulary_;
  return static_cast<uint8_t*>(all.mutable_data_ptr()) + skipped * all.element_size();
}

int64_t TokenMethod::best_token(int64_t row) const {
  return argmax(output().scalar_type(), logits(row), vocabulary_);
}

std::vector<float> TokenMethod::logits_as_floats(int64_t row) const {
  const ScalarType type = output().scalar_type();
  if (type == ScalarType::Half) return as_floats<executorch::aten::Half>(logits(row), vocabulary_);
  if (type == ScalarType::BFloat16) return as_floats<executorch::aten::BFloat16>(logits(row), vocabulary_);
  return as_floats<float>(logits(row), vocabulary_);
}

Json TokenMethod::describe_logits(const Job& job, int64_t row, const std::string& file) const {
  View last(output().scalar_type(), 2, 1, vocabulary_, logits(row));
  return describe_output(job, last.value(), file);
}

}  // namespace ptebench
