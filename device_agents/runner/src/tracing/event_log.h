// A tracer that costs little more than reading the clock: it appends to two buffers, which every inference
// reuses so that they stay in the cache. The ETDump is built when the measuring is over.
#pragma once

#include <string>
#include <vector>

#include "tracing/etdump_writer.h"
#include "tracing/silent_tracer.h"
#include "tracing/watched_clock.h"

namespace ptebench {

class EventLog final : public SilentTracer {
 public:
  Entry start_profiling(const char* name, ChainID chain, DebugHandle instruction) override;
  void end_profiling(Entry entry) override;
  Entry start_profiling_delegate(const char* name, DelegateId id) override;
  void end_profiling_delegate(Entry entry, const void* metadata, size_t size) override;
  void log_profiling_delegate(const char* name, DelegateId id, et_timestamp_t start, et_timestamp_t end,
                              const void* metadata, size_t size) override;

  void log_inner_operator(const std::string& name, et_timestamp_t start, et_timestamp_t end);

  // Either ends what was logged since the last call of either.
  void keep_as_block(const char* name);
  void discard() { end_block(false); }

  WatchedClock& clock() { return clock_; }

  size_t kept_events() const { return kept_events_; }
  std::vector<EventBlock> take_blocks();

 private:
  using IdType = executorch::runtime::DelegateDebugIdType;

  struct Record {
    et_timestamp_t start;
    et_timestamp_t end;
    ChainID chain;
    DebugHandle instruction;
    int32_t id;  // where its name is in the text, unless a delegate gave it a number
    IdType id_type;
    uint32_t metadata;  // also in the text
    uint32_t metadata_size;
  };

  struct Block {
    std::string name;
    std::vector<Record> records;
    std::string text;
  };

  void end_block(bool keep);
  Entry delegate_entry(const char* name, DelegateId id);
  void add_delegate_record(const Entry& entry, et_timestamp_t end, const void* metadata, size_t size);
  uint32_t store(const void* bytes, size_t size);
  uint32_t store(const char* name);

  // A kernel's call is two events, OPERATOR_CALL and native_call_NAME, with nothing between their starts or
  // their ends. They share their readings of the clock, which are most of what tracing costs.
  et_timestamp_t latest_ = 0;
  int64_t kernel_event_ = -1;
  bool call_just_began_ = false;
  bool kernel_just_ended_ = false;

  WatchedClock clock_;
  std::vector<Record> records_;
  std::vector<char> text_;  // only grows; `text_used_` of it is in use
  size_t text_used_ = 0;
  std::vector<Block> kept_;
  size_t kept_events_ = 0;
};

}  // namespace ptebench
