// Working windows between idle ones, while a meter is read. The result says when each was.
#include "core/loop.h"
#include "core/pass.h"
#include "model/model.h"
#include "os/clock.h"
#include "os/pool_spin.h"
#include "sampling/sampler.h"
#include "sampling/sleep.h"

namespace ptebench {
namespace {

// `work` takes the time at which to stop, and returns its inferences.
template <typename Work>
Json window(int64_t length_ns, const Work& work) {
  const int64_t start_cpu_ns = cpu_time_ns();
  const int64_t start_ns = now_ns();
  const int64_t inferences = work(start_ns + length_ns);
  return Json::object({{"start_ns", start_ns},
                       {"end_ns", now_ns()},
                       {"cpu_ns", cpu_time_ns() - start_cpu_ns},
                       {"inferences", inferences}});
}

Json run_energy(const Job& job) {
  Model model(job);
  model.load();
  warm_up(job, model.first_inference(), [&] { return model.infer(); });

  const auto idle = [](int64_t end_ns) {
    end_long_spin();
    sleep_until_ns(end_ns);
    return 0;
  };
  const auto work = [&](int64_t end_ns) {
    int64_t inferences = 0;
    for (; inferences == 0 || now_ns() < end_ns; ++inferences) {
      model.set_inputs();
      model.execute();
    }
    return inferences;
  };
  job.enter_phase("inference");
  const auto length_ns = static_cast<int64_t>(job["window_s"].as_double() * 1e9);
  const int64_t start_ns = now_ns();
  Sampler sampler(job);
  Json windows = Json::array().push(window(length_ns, idle));
  for (int64_t round = 0; round < job["rounds"].as_int(); ++round) {
    windows.push(window(length_ns, work));
    windows.push(window(length_ns, idle));
  }
  sampler.finish();
  const int64_t measured_ns = now_ns() - start_ns;
  Json result = model.describe();
  return result.set("windows", windows).set("window_s", job["window_s"]).set("measured_ns", measured_ns);
}

const PassRegistration kEnergy("energy", run_energy);

}  // namespace
}  // namespace ptebench
