// CPU counters for whole inferences with nothing attached, and then for each operator.
#include "os/counters.h"

#include "core/loop.h"
#include "core/pass.h"
#include "counters/inner_counter.h"
#include "counters/operator_counter.h"
#include "model/model.h"
#include "os/clock.h"

namespace ptebench {
namespace {

constexpr int64_t kFewestOperatorInferences = 3;

std::vector<CounterEvent> events_of(const Job& job) {
  std::vector<CounterEvent> events;
  for (const Json& event : job["events"].items()) {
    // In hexadecimal, because a raw event may use all 64 bits.
    const uint64_t config = std::stoull(event["config"].as_string(), nullptr, 16);
    events.push_back({event["name"].as_string(), static_cast<uint32_t>(event["type"].as_int()), config,
                      event["user"].bool_or(true), event["kernel"].bool_or(false),
                      static_cast<uint64_t>(event["preferred_raw"].int_or(0))});
  }
  return events;
}

Json describe_refusals(const Counters& counters) {
  Json refused = Json::object();
  for (const CounterRefusal& refusal : counters.refused) {
    refused.set(refusal.name, Json::object({{"kind", refusal.kind}, {"detail", refusal.detail}}));
  }
  return refused;
}

// {event: {per_inference: [...], read_cost: [...]}}
Json count_inferences(const Job& job, Model& model, Counters& counters) {
  CounterStopwatch stopwatch(counters);
  std::vector<std::vector<int64_t>> counts(stopwatch.event_count()), costs(counts);
  stopwatch.start();  // the first read faults its buffers in
  stopwatch.stop();
  measure(job, [&] {
    model.set_inputs();
    stopwatch.start();
    model.execute();
    stopwatch.stop();
    for (size_t event = 0; event < counts.size(); ++event) {
      counts[event].push_back(stopwatch.net(event));
      costs[event].push_back(stopwatch.read_cost(event));
    }
    return 0;
  });
  Json described = Json::object();
  for (size_t event = 0; event < counts.size(); ++event) {
    described.set(counters.counted[event],
                  Json::object({{"per_inference", counts[event]}, {"read_cost", costs[event]}}));
  }
  return described;
}

// Up to `operator_iterations` inferences, within another `budget_s`.
template <typename Infer>
void for_operator_inferences(const Job& job, const Infer& infer) {
  const int64_t most = job["operator_iterations"].int_or(0);
  const int64_t deadline_ns = now_ns() + static_cast<int64_t>(job["budget_s"].double_or(1) * 1e9);
  for (int64_t done = 0; done < most && (done < kFewestOperatorInferences || now_ns() < deadline_ns); ++done)
    infer();
}

Json count_operators(const Job& job, Model& model, Counters& counters) {
  if (!PTEBENCH_HAS_TRACER || job["operator_iterations"].int_or(0) == 0) return nullptr;
  job.enter_phase("operators");
  OperatorCounter counter(model.method(), counters);
  for_operator_inferences(job, [&] {
    model.set_inputs();
    counter.next_inference();
    model.execute();
  });
  return counter.describe();
}

// In inferences of their own, because these readings would swell the count of the call around them.
Json count_inner_operators(const Job& job, Model& model, Counters& counters, InnerCounter& counter) {
  if (!counter.can_count()) return nullptr;
  for_operator_inferences(job, [&] {
    model.set_inputs();
    counter.start(model.method(), counters);
    model.execute();
    counter.stop(model.method());
  });
  return counter.describe(counters);
}

Json run_counters(const Job& job) {
  const std::vector<CounterEvent> events = events_of(job);
  InnerCounter inner_counter;
  Model model(job);
  model.load();
  warm_up(job, model.first_inference(), [&] { return model.infer(); });

  const std::unique_ptr<Counters> counters = open_counters(events);
  Json result = model.describe();
  result.set("source", counters->source).set("refused", describe_refusals(*counters));
  result.set("counts", Json::object()).set("operators", nullptr).set("fault", nullptr);
  Json as_raw = Json::object();
  for (const auto& [name, number] : counters->counted_as_raw) as_raw.set(name, number);
  result.set("counted_as_raw", as_raw);
  if (counters->counted.empty()) return result;

  result.set("counts", count_inferences(job, model, *counters));
  result.set("operators", count_operators(job, model, *counters));
  result.set("inner_operators", count_inner_operators(job, model, *counters, inner_counter));
  if (const std::string fault = counters->fault(); !fault.empty()) result.set("fault", fault);
  return result;
}

const PassRegistration kCounters("counters", run_counters);

}  // namespace
}  // namespace ptebench
