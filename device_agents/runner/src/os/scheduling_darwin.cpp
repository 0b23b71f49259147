#include "os/scheduling.h"

namespace ptebench {

std::vector<std::unique_ptr<ThreadWatch>> watch_threads() {
  return {};
}

}  // namespace ptebench
