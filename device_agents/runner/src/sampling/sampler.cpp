#include "sampling/sampler.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "os/clock.h"
#include "os/process.h"
#include "sampling/line_log.h"

namespace ptebench {
namespace {

constexpr size_t kLongestAnswer = 1 << 16;

Json first_line(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return nullptr;
  char text[256];
  const ssize_t size = read(file, text, sizeof text);
  close(file);
  return size > 0 ? Json(std::string(text, std::find(text, text + size, '\n'))) : Json();
}

Json output_of(const std::string& command) {
  std::FILE* pipe = popen(command.c_str(), "r");
  if (!pipe) return nullptr;
  std::string said;
  char block[4096];
  while (const size_t size = std::fread(block, 1, sizeof block, pipe)) {
    if (said.size() < kLongestAnswer) said.append(block, size);
  }
  pclose(pipe);
  return said;
}

// The CPU time of this thread, and of the commands that it ran.
int64_t own_cost_ns(bool runs_commands) {
  timespec own{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
  rusage children{};
  if (runs_commands) getrusage(RUSAGE_CHILDREN, &children);
  const int64_t seconds = own.tv_sec + children.ru_utime.tv_sec + children.ru_stime.tv_sec;
  const int64_t microseconds = children.ru_utime.tv_usec + children.ru_stime.tv_usec;
  return seconds * 1000000000 + microseconds * 1000 + own.tv_nsec;
}

Json take_sample(const Json& probe) {
  const int64_t start_ns = now_ns();
  Json lines = Json::array();
  for (const Json& path : probe["files"].items()) lines.push(first_line(path.as_string()));
  Json sample = Json::object({{"lines", lines}, {"cpu_ns", cpu_time_ns()}});
  if (!probe["command"].is_null()) sample.set("said", output_of(probe["command"].as_string()));
  if (const char* state = thermal_state()) sample.set("thermal_state", state);
  if (const auto energy = energy_nanojoules()) sample.set("energy_nj", energy);
  return sample.set("ns", (start_ns + now_ns()) / 2);
}

}  // namespace

Sampler::Sampler(const Job& job) {
  for (const Json& probe : job["probes"].items()) {
    threads_.emplace_back([this, &job, &probe] {
      try {
        follow(job, probe);
      } catch (const std::exception&) {
        const std::lock_guard lock(mutex_);
        failure_ = std::current_exception();
      }
    });
  }
}

void Sampler::follow(const Job& job, const Json& probe) {
  LineLog log(job, probe["log"].as_string());
  log.add(probe);
  const bool runs_commands = !probe["command"].is_null();
  const double period_ns = probe["period_s"].as_double() * 1e9;
  const double most_cores = probe["most_cores"].double_or(1);
  const int64_t start_ns = now_ns();
  const int64_t earlier_cost_ns = own_cost_ns(runs_commands);
  const auto cost_ns = [&] { return own_cost_ns(runs_commands) - earlier_cost_ns; };
  while (true) {
    const auto began_ns = static_cast<double>(now_ns() - start_ns);
    Json sample = take_sample(probe);
    log.add(sample.set("cost_ns", cost_ns()));
    const double due_ns = std::max(began_ns + period_ns, static_cast<double>(cost_ns()) / most_cores);
    const std::chrono::nanoseconds wait(start_ns + static_cast<int64_t>(due_ns) - now_ns());
    std::unique_lock lock(mutex_);
    if (stopping_.wait_for(lock, wait, [this] { return stopped_; })) return;
  }
}

void Sampler::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  stopping_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Sampler::finish() {
  stop();
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace ptebench
