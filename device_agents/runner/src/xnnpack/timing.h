// In an ExecuTorch built with the event tracer, XNNPACK times each operator even when nothing is traced,
// which costs about 100 ns an operator. Where the build can step in, the runner switches that off.
#pragma once

#include <vector>

namespace ptebench {

// Whether the XNNPACK runtimes made so far run without that timing, unless an XnnpackTimer asks for it.
bool xnnpack_timing_is_off();

// The XNNPACK runtimes that are made while this lives can time their operators, and start by doing so.
class XnnpackTimer {
 public:
  XnnpackTimer();
  XnnpackTimer(const XnnpackTimer&) = delete;
  XnnpackTimer& operator=(const XnnpackTimer&) = delete;
  ~XnnpackTimer();

  // Only while the methods that own those runtimes are loaded.
  void set(bool timing);

  void add(unsigned char* flag) { flags_.push_back(flag); }

 private:
  std::vector<unsigned char*> flags_;
};

}  // namespace ptebench
