#include "core/deadline.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/result.h"

namespace ptebench {
namespace {

constexpr int kTimedOutStatus = 124;
constexpr double kLongestSeconds = 1e8;  // Darwin refuses more

// Made ready beforehand, as a signal handler may not allocate.
std::string timeout_report, timeout_partial_path, timeout_result_path;

void report_timeout(int) {
  const int file = open(timeout_partial_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  const auto size = static_cast<ssize_t>(timeout_report.size());
  if (file >= 0 && write(file, timeout_report.data(), timeout_report.size()) == size && close(file) == 0) {
    rename(timeout_partial_path.c_str(), timeout_result_path.c_str());
  }
  _exit(kTimedOutStatus);
}

void set_alarm(int64_t microseconds) {
  itimerval timer{};
  timer.it_value.tv_sec = static_cast<time_t>(microseconds / 1000000);
  timer.it_value.tv_usec = static_cast<suseconds_t>(microseconds % 1000000);
  setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace

Deadline::Deadline(const Job& job) {
  const double seconds = std::min(job["deadline_s"].double_or(0), kLongestSeconds);
  if (seconds <= 0) return;

  char message[80];
  std::snprintf(message, sizeof message, "the launch did not finish within %g s", seconds);
  const Failure failure(message, "Raise --timeout, or lower --iterations and --warmup.");
  timeout_report = error_result(job, failure).set("timed_out", true).dump();
  timeout_result_path = job.output_path(kResultFile);
  timeout_partial_path = timeout_result_path + ".partial";

  struct sigaction action{};
  action.sa_handler = report_timeout;
  sigaction(SIGALRM, &action, nullptr);
  sigset_t alarm_only;
  sigemptyset(&alarm_only);
  sigaddset(&alarm_only, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &alarm_only, nullptr);
  set_alarm(std::max<int64_t>(1, static_cast<int64_t>(seconds * 1e6)));
}

Deadline::~Deadline() {
  set_alarm(0);
}

}  // namespace ptebench
