// What the recorder knows about the calling thread.
#pragma once

#include "memory/event.h"

namespace ptebench::memory {

Source current_source();

// Blocks that this thread allocates meanwhile have this source.
class SourceScope {
 public:
  explicit SourceScope(Source source);
  SourceScope(const SourceScope&) = delete;
  ~SourceScope();

 private:
  Source outer_;
};

// What this thread allocates meanwhile is not recorded: it is the recorder's own, or a part of an
// allocation that is being recorded, such as the mmap inside a malloc.
class Unrecorded {
 public:
  Unrecorded();
  Unrecorded(const Unrecorded&) = delete;
  ~Unrecorded();

  bool outermost() const { return outermost_; }

 private:
  bool outermost_;
};

}  // namespace ptebench::memory
