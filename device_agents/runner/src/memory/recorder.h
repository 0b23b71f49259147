// Keeps the process's live blocks and its peaks, and logs every change between `start` and `stop`.
//
// Resident memory only falls when something is released, so reading it before each release, and at the
// end, finds its peak without polling.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <optional>

#include "memory/block_table.h"
#include "memory/event.h"
#include "memory/record_file.h"

namespace ptebench::memory {

struct Peaks {
  std::optional<uint64_t> heap;
  std::optional<uint64_t> resident;
  std::optional<uint64_t> anonymous;
  std::optional<uint64_t> file;
};

struct Summary {
  Peaks load;
  Peaks first_inference;
  Peaks steady;
  std::optional<uint64_t> baseline_resident;
  std::optional<uint64_t> census_event;  // how many events came before the peak's census
  uint64_t events = 0;                   // those that happened
  uint64_t stored_events = 0;
  bool write_failed = false;
};

struct LogPaths {
  const char* events;
  const char* baseline_census;
  const char* peak_census;
};

class Recorder {
 public:
  static Recorder& instance();

  // False if the files cannot be created.
  bool start(const LogPaths& paths, uint64_t event_limit);
  void stop();
  const Summary& summary() const { return summary_; }

  void enter(Phase phase);
  void begin_call(Call call, int32_t chain, uint32_t instruction);
  void end_call();
  void begin_delegate_init();
  void allocator_used(uint32_t allocator, uint64_t size, uint8_t file = 0, uint64_t offset = 0);
  std::optional<uint64_t> heap_bytes();
  uint64_t event_count();

  // For the interposer. A release is reported before it happens, so that no other thread can be handed the
  // address first.
  void watch_allocations();
  void allocated(const void* pointer, uint64_t size);
  std::optional<Block> freeing(const void* pointer);
  void mapped(const void* pointer, uint64_t size, Kind kind);
  std::optional<Block> unmapping(const void* pointer, uint64_t size);
  void discarding_pages();

  // Without the interposer, the caller declares the blocks that it knows of, and withdraws them before
  // they are freed. The rest of the heap is one block, whose size is sampled.
  bool watches_allocations() const { return watching_; }
  void declare(const void* pointer, uint64_t size, Kind kind);
  void withdraw(const void* pointer);

 private:
  class Lock;

  void add(BlockTable& table, Block block);
  void drop(const Block& block);
  void log(Event event);
  void sample_boundary();
  void sample_heap();
  void sample_resident(bool at_phase_end);
  Peaks& peaks();

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  bool watching_ = false;
  bool recording_ = false;
  pthread_t main_thread_{};
  Phase phase_ = Phase::ProgramLoad;

  BlockTable blocks_;
  BlockTable mappings_;  // apart, because a part of one can be unmapped
  uint64_t heap_bytes_ = 0;
  uint32_t next_number_ = 0;

  RecordFile events_;
  uint64_t event_limit_ = 0;
  uint64_t zero_ns_ = 0;  // moves on while the recorder writes files, which the timeline leaves out

  RecordFile census_;
  bool census_works_ = false;
  uint64_t census_resident_ = 0;
  uint64_t high_water_ = 0;
  Summary summary_;
};

}  // namespace ptebench::memory
