#include <unistd.h>

#include <numeric>

#include "core/failure.h"
#include "os/cpus.h"

namespace ptebench {

std::vector<int> allowed_cpus() {
  std::vector<int> cpus(static_cast<size_t>(sysconf(_SC_NPROCESSORS_ONLN)));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

std::vector<int> parked_cpus() {
  return {};
}

bool pin_to_cpus(const std::vector<int>&) {
  throw Failure("Apple's systems cannot pin threads to CPUs", "Leave --cpus out, and use --threads.");
}

bool pin_thread(int64_t, int) {
  return false;
}

}  // namespace ptebench
