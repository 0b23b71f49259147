// Inferences for minutes on end, flat out or at a camera's pace. Each window is logged as it ends.
#include <algorithm>
#include <cmath>
#include <map>

#include "core/loop.h"
#include "core/pass.h"
#include "model/model.h"
#include "os/clock.h"
#include "os/process.h"
#include "sampling/line_log.h"
#include "sampling/sampler.h"
#include "sampling/sleep.h"

namespace ptebench {
namespace {

constexpr double kBinsPerE = 500;  // so a bin of latency is 0.2% wide

struct Window {
  int64_t start_ns;
  int64_t start_cpu_ns = cpu_time_ns();
  int64_t inferences = 0;
  int64_t busy_ns = 0;
  int64_t frames = 0;
  int64_t missed = 0;
  std::map<long, int64_t> latencies = {};

  Json describe(int64_t end_ns) const {
    Json bins = Json::array();
    for (const auto& [bin, count] : latencies) {
      bins.push(Json::array().push(std::llround(std::exp(static_cast<double>(bin) / kBinsPerE))).push(count));
    }
    return Json::object({{"start_ns", start_ns},
                         {"end_ns", end_ns},
                         {"cpu_ns", cpu_time_ns() - start_cpu_ns},
                         {"inferences", inferences},
                         {"busy_ns", busy_ns},
                         {"frames", frames},
                         {"missed", missed},
                         {"latencies", bins}});
  }
};

// Frames arrive on the clock. One is due when the next arrives, and of those that wait only the newest is
// kept.
class Camera {
 public:
  Camera(int64_t start_ns, double rate) : start_ns_(start_ns), period_ns_(1e9 / rate) {}

  // Returns once there is another frame.
  void process_frame(Model& model, Window& window) {
    const auto newest = static_cast<int64_t>(static_cast<double>(now_ns() - start_ns_) / period_ns_);
    const int64_t dropped = std::max<int64_t>(0, newest - next_);
    next_ += dropped + 1;
    const int64_t latency_ns = model.infer();
    window.missed += dropped + (now_ns() > arrival_ns(next_));
    window.frames += dropped + 1;
    window.busy_ns += latency_ns;
    ++window.latencies[std::lround(std::log(static_cast<double>(latency_ns) + 1) * kBinsPerE)];
    sleep_until_ns(arrival_ns(next_));
  }

 private:
  int64_t arrival_ns(int64_t frame) const {
    return start_ns_ + static_cast<int64_t>(static_cast<double>(frame) * period_ns_);
  }

  const int64_t start_ns_;
  const double period_ns_;
  int64_t next_ = 0;
};

Json run_sustained(const Job& job) {
  Model model(job);
  model.load();
  warm_up(job, model.first_inference(), [&] { return model.infer(); });

  job.enter_phase("inference");
  LineLog log(job, "windows.jsonl");
  Sampler sampler(job);
  const auto window_ns = static_cast<int64_t>(job["window_s"].as_double() * 1e9);
  const int64_t start_ns = now_ns();
  const int64_t last_start_ns = start_ns + job["windows"].as_int() * window_ns - window_ns / 2;
  std::optional<Camera> camera;
  if (!job["rate"].is_null()) camera.emplace(start_ns, job["rate"].as_double());
  int64_t latest_ns = start_ns;
  while (latest_ns < last_start_ns) {
    // A window holds whole inferences, and ends at the first mark that is half a window away or more.
    const int64_t end_ns = start_ns + (latest_ns - start_ns + window_ns * 3 / 2) / window_ns * window_ns;
    Window window{latest_ns};
    do {
      if (camera) {
        camera->process_frame(model, window);
      } else {
        window.busy_ns += model.infer();
      }
      ++window.inferences;
    } while ((latest_ns = now_ns()) < end_ns);
    log.add(window.describe(latest_ns));
  }
  sampler.finish();
  const std::optional<int64_t> peak = peak_rss_bytes();
  return model.describe().set("measured_ns", latest_ns - start_ns).set("peak_rss_bytes", peak);
}

const PassRegistration kSustained("sustained", run_sustained);

}  // namespace
}  // namespace ptebench
