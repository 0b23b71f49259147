// Nothing but inferences, for a profiler outside the process. The result says how many there were, and when.
#include "core/loop.h"
#include "core/pass.h"
#include "model/model.h"
#include "os/clock.h"

namespace ptebench {
namespace {

Json run_steady(const Job& job) {
  Model model(job);
  model.load();
  warm_up(job, model.first_inference(), [&] { return model.infer(); });

  int64_t start_ns = 0;
  int64_t inferences = 0;
  measure(job, [&] {
    if (inferences++ == 0) start_ns = now_ns();
    model.set_inputs();
    model.execute();
    return 0;
  });
  const int64_t end_ns = now_ns();
  const Json steady = Json::object(
      {{"inferences", inferences}, {"start_ns", inferences > 0 ? start_ns : end_ns}, {"end_ns", end_ns}});
  return model.describe().set("steady", steady);
}

const PassRegistration kSteady("steady", run_steady);

}  // namespace
}  // namespace ptebench
