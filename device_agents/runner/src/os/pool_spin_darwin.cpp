#include "os/pool_spin.h"

namespace ptebench {

void set_long_spin(void*) {}

bool spin_is_long() {
  return false;
}

void end_long_spin() {}

}  // namespace ptebench
