// On a Mac, ExecuTorch's calls to XNNPACK stay inside one library, where nothing can step in. XNNPACK's
// readings of the clock leave it, so this library takes their place. dyld lets only a library do that.
#pragma once

namespace ptebench::xnnpack_clock {

// From now on, the library that holds `function` gets zero in place of each reading.
void stop_for(const void* function);

// Lets it read the real clock, for a traced inference.
void set_running(bool is_running);

// Whether a reading of that library has come here, which shows that dyld did interpose.
bool was_reached();

}  // namespace ptebench::xnnpack_clock
