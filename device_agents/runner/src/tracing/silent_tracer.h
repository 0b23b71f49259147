// An EventTracer that ignores every hook. A pass overrides the ones that it needs.
#pragma once

#include <executorch/runtime/core/event_tracer.h>

namespace ptebench {

class SilentTracer : public executorch::runtime::EventTracer {
 public:
  using AllocatorID = executorch::runtime::AllocatorID;
  using ChainID = executorch::runtime::ChainID;
  using DebugHandle = executorch::runtime::DebugHandle;
  using DelegateId = executorch::runtime::DelegateDebugIntId;
  using Entry = executorch::runtime::EventTracerEntry;
  using Logged = executorch::runtime::Result<bool>;
  using Tensor = executorch::aten::Tensor;

  void create_event_block(const char*) override {}

  // The runtime passes no chain or handle here: they are in `chain_id_` and `debug_handle_`.
  Entry start_profiling(const char*, ChainID, DebugHandle) override { return {}; }
  void end_profiling(Entry) override {}

  Entry start_profiling_delegate(const char*, DelegateId) override { return {}; }
  void end_profiling_delegate(Entry, const void*, size_t) override {}
  void log_profiling_delegate(const char*, DelegateId, et_timestamp_t, et_timestamp_t, const void*,
                              size_t) override {}

  AllocatorID track_allocator(const char*) override { return 0; }
  void track_allocation(AllocatorID, size_t) override {}

  Logged log_evalue(const executorch::runtime::EValue&, executorch::runtime::LoggedEValueType) override {
    return false;
  }
  Logged log_intermediate_output_delegate(const char*, DelegateId, const Tensor&) override { return false; }
  Logged log_intermediate_output_delegate(const char*, DelegateId,
                                          const executorch::runtime::ArrayRef<Tensor>) override {
    return false;
  }
  Logged log_intermediate_output_delegate(const char*, DelegateId, const int&) override { return false; }
  Logged log_intermediate_output_delegate(const char*, DelegateId, const bool&) override { return false; }
  Logged log_intermediate_output_delegate(const char*, DelegateId, const double&) override { return false; }
  void set_delegation_intermediate_output_filter(executorch::runtime::EventTracerFilterBase*) override {}
};

}  // namespace ptebench
