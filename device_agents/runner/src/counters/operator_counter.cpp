#include "counters/operator_counter.h"

#include <cstring>

#include "tracing/attach_tracer.h"

namespace ptebench {

OperatorCounter::OperatorCounter(executorch::runtime::Method& method, Counters& counters)
    : method_(method), counters_(counters), stopwatch_(counters) {
  attach_tracer(method_, this);
}

OperatorCounter::~OperatorCounter() {
  attach_tracer(method_, nullptr);
}

OperatorCounter::Entry OperatorCounter::start_profiling(const char* name, ChainID, DebugHandle) {
  if (std::strcmp(name, "OPERATOR_CALL") != 0 && std::strcmp(name, "DELEGATE_CALL") != 0) return {};
  // The call itself runs untraced: a delegate that sees a tracer reports its operators, at a cost of its own.
  attach_tracer(method_, nullptr);
  in_call_ = true;
  stopwatch_.start();
  return {};
}

void OperatorCounter::end_profiling(Entry) {
  if (!in_call_) return;
  stopwatch_.stop();
  in_call_ = false;
  attach_tracer(method_, this);
  std::vector<Series>& by_event = counts_[{chain_id_, debug_handle_}];
  by_event.resize(stopwatch_.event_count());
  for (size_t event = 0; event < by_event.size(); ++event) {
    by_event[event].resize(inferences_);
    by_event[event].back() += stopwatch_.net(event);
  }
}

Json OperatorCounter::describe() const {
  Json operators = Json::array();
  for (const auto& [instruction, by_event] : counts_) {
    Json counts = Json::object();
    for (size_t event = 0; event < by_event.size(); ++event) {
      Series series = by_event[event];
      series.resize(inferences_);  // a branch that the last inferences did not take
      counts.set(counters_.counted[event], series);
    }
    operators.push(Json::object(
        {{"chain", instruction.first}, {"instruction", instruction.second}, {"counts", counts}}));
  }
  return operators;
}

}  // namespace ptebench
