// Some kernels abort on inputs for which others return an error.
#pragma once

#include <executorch/runtime/executor/method.h>

namespace ptebench {

// Method::execute, with InvalidArgument for an abort. After one, the method is fit only to be destroyed.
executorch::runtime::Error execute_surviving_abort(executorch::runtime::Method& method);

// For the runtime's abort handler. Returns unless the abort is one that the above can survive.
void leave_survivable_abort();

}  // namespace ptebench
