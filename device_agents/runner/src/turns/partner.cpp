#include "turns/partner.h"

#include <signal.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>

#include "os/clock.h"
#include "os/pool_spin.h"
#include "os/process.h"
#include "turns/meeting.h"

namespace ptebench {
namespace {

// Any other message is the sender's CPU time.
constexpr int64_t kYourTurn = -1;
constexpr int64_t kStartOver = -2;

constexpr useconds_t kNapMicroseconds = 50;
constexpr int64_t kLongestSpinNs = 200'000'000;

// False where there is no /proc. The CPU time spent while waiting is reported either way.
bool is_runnable(int64_t thread) {
  std::FILE* file = std::fopen(("/proc/self/task/" + std::to_string(thread) + "/stat").c_str(), "r");
  if (!file) return false;
  char line[64] = {};
  const char* name_end = std::fgets(line, sizeof line, file) ? std::strrchr(line, ')') : nullptr;
  std::fclose(file);
  return name_end && std::strncmp(name_end, ") R", 3) == 0;
}

bool other_threads_are_runnable() {
  int runnable = 0;
  for (const int64_t thread : thread_ids()) runnable += is_runnable(thread);
  return runnable > 1;
}

}  // namespace

Partner::Partner(const Job& job) : side_(static_cast<int>(job["side"].as_int())) {
  signal(SIGPIPE, SIG_IGN);
  job.enter_phase("meeting");
  let_threads_fall_asleep();
  socket_ = meet_other_side(job);
}

Partner::~Partner() {
  close(socket_);
}

bool Partner::turn_of(int side) {
  const int previous = running_;
  running_ = side;
  if (previous == side_ && side != side_) {
    send(kYourTurn);
  } else if (previous != kNobody && previous != side_ && side == side_) {
    receive();
  }
  return side == side_;
}

void Partner::start_over() {
  running_ = kNobody;
  send(kStartOver);
  receive();  // the other side has woken, and so takes no later message for this one
}

Json Partner::finish() {
  // The side with the last turn speaks first, so that the other's exit cannot disturb that turn.
  if (running_ == side_) send(cpu_time_ns());
  const int64_t partner_cpu_ns = receive();
  if (running_ != side_) send(cpu_time_ns());
  return Json::object({{"waiting_ns", waiting_ns_},
                       {"waiting_cpu_ns", waiting_cpu_ns_},
                       {"partner_cpu_time_ns", partner_cpu_ns}});
}

// An idle thread pool spins before it sleeps, for microseconds or milliseconds depending on its version.
void Partner::let_threads_fall_asleep() {
  end_long_spin();
  const int64_t give_up_ns = now_ns() + kLongestSpinNs;
  while (threads_sleep_ && other_threads_are_runnable()) {
    usleep(kNapMicroseconds);
    threads_sleep_ = now_ns() < give_up_ns;
  }
}

void Partner::send(int64_t message) {
  let_threads_fall_asleep();  // any message wakes the other side
  if (write(socket_, &message, sizeof message) != sizeof message) throw other_side_ended();
}

int64_t Partner::receive() {
  const int64_t start_ns = now_ns();
  const int64_t start_cpu_ns = cpu_time_ns();
  int64_t message = 0;
  ssize_t size = 0;
  do {
    size = read(socket_, &message, sizeof message);
  } while (size < 0 && errno == EINTR);
  waiting_cpu_ns_ += cpu_time_ns() - start_cpu_ns;
  waiting_ns_ += now_ns() - start_ns;
  if (size != sizeof message) throw other_side_ended();
  if (message == kStartOver) {
    running_ = kNobody;
    send(kYourTurn);
    throw Retry(Failure("the other side is starting over"), Json::object());
  }
  return message;
}

}  // namespace ptebench
