// Nothing but inferences, for a profiler outside the process. The result says how many there were, and when.
#include <optional>

#include "core/loop.h"
#include "core/pass.h"
#include "model/model.h"
#include "os/clock.h"
#include "tracing/operator_marks.h"

namespace ptebench {
namespace {

Json run_steady(const Job& job) {
  const auto most_marks = static_cast<size_t>(job["operator_marks"].int_or(0));
  std::optional<OperatorMarks> marks;
  if (PTEBENCH_HAS_TRACER && most_marks > 0) marks.emplace();
  Model model(job);
  model.load();
  warm_up(job, model.first_inference(), [&] { return model.infer(); });
  if (marks) marks->start(model, most_marks);

  int64_t start_ns = 0;
  int64_t inferences = 0;
  std::optional<int64_t> filled_ns;  // later samples could not be named, so the stretch ends there
  measure(job, [&] {
    if (!filled_ns && inferences++ == 0) start_ns = now_ns();
    model.set_inputs();
    model.execute();
    if (marks && marks->is_full() && !filled_ns) filled_ns = now_ns();
    return 0;
  });
  const int64_t end_ns = filled_ns.value_or(now_ns());
  const Json steady = Json::object({{"inferences", inferences},
                                    {"start_ns", inferences > 0 ? start_ns : end_ns},
                                    {"end_ns", end_ns},
                                    {"marks", marks ? marks->finish(job) : Json()}});
  return model.describe().set("steady", steady);
}

const PassRegistration kSteady("steady", run_steady);

}  // namespace
}  // namespace ptebench
