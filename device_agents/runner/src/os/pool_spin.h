// An idle thread of the pool spins 1,000 times before it sleeps, but 100,000 times in a build for Android.
#pragma once

namespace ptebench {

// Makes the threads of `pool` spin as they do on Android, or those of no pool if it is null.
// It changes nothing on Apple's systems, nor in a build with the NDK.
void set_long_spin(void* pool);

bool spin_is_long();

// Lets the pool's threads sleep now. They spin again once this thread has given them more work.
void end_long_spin();

}  // namespace ptebench
