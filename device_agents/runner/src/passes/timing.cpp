// Load time, the first inference and steady latency, with nothing attached.
#include "core/loop.h"
#include "core/pass.h"
#include "model/model.h"
#include "model/outputs.h"
#include "os/process.h"

namespace ptebench {
namespace {

Json run_timing(const Job& job) {
  Model model(job);
  model.load();
  note_peak_rss();
  const Step step = [&] { return model.infer(); };
  const int64_t first_ns = model.first_inference();
  const std::vector<int64_t> warmup_ns = warm_up(job, first_ns, step);
  const std::vector<int64_t> latency_ns = measure(job, step);
  const std::optional<int64_t> peak = peak_rss_bytes();  // before the result takes memory of its own

  Json result = model.describe();
  result.set("warmup_ns", warmup_ns).set("latency_ns", latency_ns).set("peak_rss_bytes", peak);
  return result.set("timed_outputs", count_non_finite(model.method()));
}

const PassRegistration kTiming("timing", run_timing);

}  // namespace
}  // namespace ptebench
