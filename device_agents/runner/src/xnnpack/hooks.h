// In an ExecuTorch built with the event tracer, XNNPACK times each operator even when nothing is traced,
// which costs about 100 ns an operator. Where the build can step in, the runner switches that off.
// A shared XNNPACK also reads the runner's clock between its operators, which is how they are told apart.
#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <vector>

#include "xnnpack/graph.h"

namespace ptebench {

// Whether the XNNPACK runtimes made so far run without that timing, unless an XnnpackProbe asks for it.
bool xnnpack_timing_is_off();

// One delegate's.
struct XnnpackRuntime {
  unsigned char* timing_flag = nullptr;
  void** pool = nullptr;           // where it keeps its thread pool
  std::vector<std::string> names;  // of its operators, as ExecuTorch numbers them
  std::vector<size_t> ends;        // the reading that ends each operator; reading 0 starts the first
  XnnpackGraph graph;
};

class XnnpackListener {
 public:
  virtual ~XnnpackListener() = default;

  // Before a runtime's first operator, and after each. An operator with several parts has a reading for each.
  virtual void take_reading(size_t number) = 0;
  virtual void invoked(const XnnpackRuntime& runtime) = 0;

  // Reading a graph stirs the heap, which changes the instructions of later allocations.
  virtual bool wants_graphs() const { return false; }
};

// Follows the XNNPACK runtimes that are made while it lives. Use it only while their methods are loaded.
class XnnpackProbe {
 public:
  // Without a listener, or in a build that cannot listen, ExecuTorch reports the operators as it usually
  // does.
  explicit XnnpackProbe(XnnpackListener* listener);
  XnnpackProbe(const XnnpackProbe&) = delete;
  XnnpackProbe& operator=(const XnnpackProbe&) = delete;
  ~XnnpackProbe();

  // It starts switched on.
  void set(bool timing);

  bool is_listening() const { return listener_ != nullptr; }
  bool has_heard_of_any() const { return listener_ && !runtimes_.empty(); }

  // Whether an XNNPACK has read the clock in a way that does not fit its own account.
  bool is_confused() const { return confused_; }

  // Takes the pool from every runtime, for good. False, with nothing changed, if it cannot.
  bool leave_pool();

  // For the hooks.
  void add(void* runtime, void* subgraph, void* pool, unsigned char* timing_flag);
  bool reports(void* runtime) const { return listener_ && runtimes_.count(runtime); }
  int invoke(void* runtime, int (*real)(void*));

 private:
  XnnpackListener* listener_;
  std::unordered_map<void*, XnnpackRuntime> runtimes_;
  bool timing_ = true;
  bool confused_ = false;
};

}  // namespace ptebench
