#include "tracing/operator_marks.h"

#include "core/files.h"
#include "os/clock.h"
#include "tracing/attach_tracer.h"

namespace ptebench {

void OperatorMarks::start(Model& model, size_t room) {
  if (!probe_.has_heard_of_any()) return;
  model.set_inputs();
  probe_.set(true);
  learning_ = true;
  attach_tracer(model.method(), this);
  model.execute();
  attach_tracer(model.method(), nullptr);
  learning_ = false;

  uint64_t number = 1;
  for (auto& [runtime, call] : calls_) {
    call.first_number = number;
    number += runtime->names.size();
  }
  marks_.resize(room);  // so that no page fault falls among the samples
  origin_ns_ = now_ns();
}

void OperatorMarks::take_reading(size_t number) {
  constexpr int kNumberBits = 20;
  if (learning_) return;
  full_ = used_ == marks_.size();
  if (full_) return;
  if (number == 0) invocation_start_ = used_;
  marks_[used_++] = static_cast<uint64_t>(now_ns() - origin_ns_) << kNumberBits;
}

void OperatorMarks::invoked(const XnnpackRuntime& runtime) {
  if (learning_ && chain_id_ == 0) calls_[&runtime] = {debug_handle_};
  const auto found = calls_.find(&runtime);
  if (learning_ || full_ || found == calls_.end()) return;
  for (size_t index = 0, reading = 0; index < runtime.ends.size(); ++index) {
    for (; reading < runtime.ends[index]; ++reading)
      marks_[invocation_start_ + reading] |= found->second.first_number + index;
  }
}

Json OperatorMarks::finish(const Job& job) {
  probe_.set(false);
  if (calls_.empty() || probe_.is_confused()) return nullptr;
  write_file(job.output_path("operator_marks.bin"), marks_.data(), used_ * sizeof(uint64_t));
  Json calls = Json::array();
  for (const auto& [runtime, call] : calls_) {
    calls.push(Json::object({{"instruction", call.instruction},
                             {"names", runtime->names},
                             {"graph", runtime->graph.describe(runtime->names)}}));
  }
  return Json::object({{"origin_ns", origin_ns_}, {"calls", calls}});
}

}  // namespace ptebench
