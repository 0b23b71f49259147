#include "memory/thread_state.h"

#include <pthread.h>

namespace ptebench::memory {
namespace {

// One word behind a pthread key: before Android 10, the first use of a thread_local calls malloc.
constexpr uintptr_t kUnrecorded = 1;
constexpr int kSourceShift = 1;

pthread_key_t key() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static pthread_key_t created;
  pthread_once(&once, [] { pthread_key_create(&created, nullptr); });
  return created;
}

uintptr_t state() {
  return reinterpret_cast<uintptr_t>(pthread_getspecific(key()));
}

void set_state(uintptr_t word) {
  pthread_setspecific(key(), reinterpret_cast<void*>(word));
}

void set_source(Source source) {
  set_state((state() & kUnrecorded) | static_cast<uintptr_t>(source) << kSourceShift);
}

}  // namespace

Source current_source() {
  return static_cast<Source>(state() >> kSourceShift);
}

SourceScope::SourceScope(Source source) : outer_(current_source()) {
  set_source(source);
}

SourceScope::~SourceScope() {
  set_source(outer_);
}

Unrecorded::Unrecorded() : outermost_((state() & kUnrecorded) == 0) {
  if (outermost_) set_state(state() | kUnrecorded);
}

Unrecorded::~Unrecorded() {
  if (outermost_) set_state(state() & ~kUnrecorded);
}

}  // namespace ptebench::memory
