#include "core/loop.h"

#include <algorithm>

#include "os/clock.h"

namespace ptebench {
namespace {

constexpr double kDefaultBudgetSeconds = 1.0;
constexpr double kWarmupShare = 0.2;
constexpr int64_t kMostWarmups = 2000;
constexpr int64_t kDefaultFewest = 3;
constexpr int64_t kDefaultMost = 10000;
constexpr int64_t kMostReserved = 1 << 20;

double budget_ns(const Job& job) {
  return job["budget_s"].double_or(kDefaultBudgetSeconds) * 1e9;
}

std::vector<int64_t> repeat(const Step& step, int64_t fewest, int64_t most, double allowed_ns) {
  std::vector<int64_t> samples;
  samples.reserve(static_cast<size_t>(std::clamp<int64_t>(most, 0, kMostReserved)));
  const int64_t start = now_ns();
  for (int64_t done = 0; done < most; ++done) {
    if (done >= fewest && static_cast<double>(now_ns() - start) >= allowed_ns) break;
    samples.push_back(step());
  }
  return samples;
}

}  // namespace

std::vector<int64_t> warm_up(const Job& job, int64_t first_inference_ns, const Step& step) {
  job.enter_phase("warmup");
  const int64_t most = static_cast<double>(first_inference_ns) < budget_ns(job) ? kMostWarmups : 0;
  return repeat(step, job["warmup"].int_or(1), job["warmup"].int_or(most), budget_ns(job) * kWarmupShare);
}

std::vector<int64_t> measure(const Job& job, const Step& step) {
  job.enter_phase("inference");
  const int64_t fewest = job["iterations"].int_or(job["min_iterations"].int_or(kDefaultFewest));
  return repeat(step, fewest, most_iterations(job), budget_ns(job) * (1 - kWarmupShare));
}

int64_t most_iterations(const Job& job) {
  return job["iterations"].int_or(job["max_iterations"].int_or(kDefaultMost));
}

}  // namespace ptebench
