// Stands in for the C library's allocation functions, in the memory pass's own executable only. The dynamic
// linker binds every library to these, so delegates and kernels need no changes. Each one calls the real
// function and tells the recorder.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>

#include "memory/recorder.h"
#include "memory/thread_state.h"

// glibc declares these functions noexcept, and bionic does not.
#if defined(__GLIBC__)
#define LIBC_NOEXCEPT noexcept
#else
#define LIBC_NOEXCEPT
#endif

namespace ptebench::memory {
namespace {

Recorder& recorder() {
  return Recorder::instance();
}

[[gnu::constructor]] void announce() {
  recorder().watch_allocations();
}

// The C library's function of this name, looked up at its first use.
template <typename Function>
class Real {
 public:
  constexpr explicit Real(const char* name) : name_(name) {}

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    if (!found()) address_ = dlsym(RTLD_NEXT, name_);
    return reinterpret_cast<Function*>(address_.load())(arguments...);
  }

  bool found() const { return address_ != nullptr; }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};
};

Real<void*(size_t)> real_malloc("malloc");
Real<void*(size_t, size_t)> real_calloc("calloc");
Real<void*(void*, size_t)> real_realloc("realloc");
Real<void*(size_t, size_t)> real_memalign("memalign");
Real<void*(size_t, size_t)> real_aligned_alloc("aligned_alloc");
Real<int(void**, size_t, size_t)> real_posix_memalign("posix_memalign");
Real<void(void*)> real_free("free");
Real<void*(void*, size_t, int, int, int, off64_t)> real_mmap64("mmap64");
Real<void*(void*, size_t, size_t, int, ...)> real_mremap("mremap");
Real<int(void*, size_t)> real_munmap("munmap");
Real<int(void*, size_t, int)> real_madvise("madvise");

void* record(const Unrecorded& hook, void* pointer, size_t size) {
  if (hook.outermost() && pointer != nullptr) recorder().allocated(pointer, size);
  return pointer;
}

}  // namespace
}  // namespace ptebench::memory

using namespace ptebench::memory;

#pragma GCC visibility push(default)
extern "C" {

void* malloc(size_t size) LIBC_NOEXCEPT {
  const Unrecorded hook;
  return record(hook, real_malloc(size), size);
}

void* calloc(size_t count, size_t size) LIBC_NOEXCEPT {
  const Unrecorded hook;
  // Before glibc 2.34, dlsym calls calloc, and manages without.
  if (!hook.outermost() && !real_calloc.found()) return nullptr;
  return record(hook, real_calloc(count, size), count * size);
}

void* memalign(size_t alignment, size_t size) LIBC_NOEXCEPT {
  const Unrecorded hook;
  return record(hook, real_memalign(alignment, size), size);
}

void* aligned_alloc(size_t alignment, size_t size) LIBC_NOEXCEPT {
  const Unrecorded hook;
  return record(hook, real_aligned_alloc(alignment, size), size);
}

int posix_memalign(void** pointer, size_t alignment, size_t size) LIBC_NOEXCEPT {
  const Unrecorded hook;
  const int error = real_posix_memalign(pointer, alignment, size);
  if (error == 0) record(hook, *pointer, size);
  return error;
}

void* realloc(void* pointer, size_t size) LIBC_NOEXCEPT {
  const Unrecorded hook;
  const auto old = hook.outermost() && pointer != nullptr ? recorder().freeing(pointer) : std::nullopt;
  void* moved = real_realloc(pointer, size);
  const bool failed = moved == nullptr && size != 0;
  if (failed && old) record(hook, pointer, old->size);
  return record(hook, moved, size);
}

void free(void* pointer) LIBC_NOEXCEPT {
  if (pointer == nullptr) return;
  const Unrecorded hook;
  if (hook.outermost()) recorder().freeing(pointer);
  real_free(pointer);
}

void* mmap64(void* hint, size_t size, int protection, int flags, int fd, off64_t offset) LIBC_NOEXCEPT {
  const Unrecorded hook;
  if (hook.outermost() && (flags & MAP_FIXED) != 0) recorder().unmapping(hint, size);
  void* pages = real_mmap64(hint, size, protection, flags, fd, offset);
  // A mapping that cannot be touched only reserves addresses.
  if (hook.outermost() && pages != MAP_FAILED && protection != PROT_NONE) {
    recorder().mapped(pages, size, (flags & MAP_ANONYMOUS) != 0 ? Kind::MapAnonymous : Kind::MapFile);
  }
  return pages;
}

void* mmap(void* hint, size_t size, int protection, int flags, int fd, off_t offset) LIBC_NOEXCEPT {
  return mmap64(hint, size, protection, flags, fd, offset);
}

void* mremap(void* pages, size_t old_size, size_t size, int flags, ...) LIBC_NOEXCEPT {
  const Unrecorded hook;
  va_list rest;
  va_start(rest, flags);
  void* target = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  if (hook.outermost() && target != nullptr) recorder().unmapping(target, size);
  const auto old = hook.outermost() ? recorder().unmapping(pages, old_size) : std::nullopt;
  void* moved = real_mremap(pages, old_size, size, flags, target);
  if (old && moved == MAP_FAILED) recorder().mapped(pages, old_size, old->kind);
  if (old && moved != MAP_FAILED) recorder().mapped(moved, size, old->kind);
  return moved;
}

int munmap(void* pages, size_t size) LIBC_NOEXCEPT {
  const Unrecorded hook;
  if (hook.outermost() && size != 0) recorder().unmapping(pages, size);
  return real_munmap(pages, size);
}

int madvise(void* pages, size_t size, int advice) LIBC_NOEXCEPT {
  const Unrecorded hook;
  if (hook.outermost()) recorder().discarding_pages();
  return real_madvise(pages, size, advice);
}

}  // extern "C"
#pragma GCC visibility pop
