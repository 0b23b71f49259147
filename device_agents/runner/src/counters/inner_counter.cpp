#include "counters/inner_counter.h"

#include "tracing/attach_tracer.h"

namespace ptebench {

void InnerCounter::start(executorch::runtime::Method& method, Counters& counters) {
  if (!stopwatch_) stopwatch_.emplace(counters);
  ++inferences_;
  attach_tracer(method, this);
  probe_.set(true);
}

void InnerCounter::stop(executorch::runtime::Method& method) {
  probe_.set(false);
  attach_tracer(method, nullptr);
}

void InnerCounter::take_reading(size_t number) {
  stopwatch_->stop();
  const size_t events = stopwatch_->event_count();
  stretches_.resize((number + 1) * events);
  for (size_t event = 0; event < events; ++event)
    stretches_[number * events + event] = stopwatch_->net(event);
  stopwatch_->start();
}

void InnerCounter::invoked(const XnnpackRuntime& runtime) {
  if (chain_id_ != 0) return;
  const size_t events = stopwatch_->event_count();
  Call& call = calls_[debug_handle_];
  call.runtime = &runtime;
  call.counts.resize(runtime.ends.size() * events);
  for (auto& series : call.counts) series.resize(inferences_);
  for (size_t index = 0, reading = 1; index < runtime.ends.size(); ++index) {
    for (; reading <= runtime.ends[index]; ++reading) {
      for (size_t event = 0; event < events; ++event) {
        call.counts[index * events + event].back() += stretches_[reading * events + event];
      }
    }
  }
}

Json InnerCounter::describe(const Counters& counters) const {
  Json operators = Json::array();
  if (!can_count()) return operators;
  for (const auto& [instruction, call] : calls_) {
    auto series = call.counts.begin();
    for (const std::string& name : call.runtime->names) {
      Json counts = Json::object();
      for (const std::string& event : counters.counted) {
        std::vector<int64_t> each = *series++;
        each.resize(inferences_);
        counts.set(event, each);
      }
      operators.push(Json::object({{"instruction", instruction}, {"name", name}, {"counts", counts}}));
    }
  }
  return operators;
}

}  // namespace ptebench
