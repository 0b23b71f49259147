#include "memory/recorder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <type_traits>

#include "memory/census.h"
#include "memory/os.h"
#include "memory/own_memory.h"
#include "memory/thread_state.h"

namespace ptebench::memory {
namespace {

// malloc runs before constructors and after destructors, so this has neither.
Recorder the_recorder;
static_assert(std::is_trivially_destructible_v<Recorder>);

constexpr uint64_t kSampledAddress = 1;

// A census takes about a millisecond, so within a phase it is repeated only after this much more growth.
constexpr uint64_t kCensusGrowthDivisor = 400;

uint64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

uint64_t whole_pages(uint64_t size) {
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return (size + page - 1) / page * page;
}

void lift(std::optional<uint64_t>& peak, uint64_t value) {
  peak = std::max(peak.value_or(0), value);
}

Event creation(const Block& block) {
  return {0, block.address, block.size, 0, block.kind, static_cast<uint8_t>(block.source), 0};
}

Event marker(Kind kind, uint32_t detail) {
  return {0, 0, 0, detail, kind, 0, 0};
}

}  // namespace

class Recorder::Lock {
 public:
  explicit Lock(Recorder& recorder) : mutex_(recorder.mutex_) { pthread_mutex_lock(&mutex_); }
  Lock(const Lock&) = delete;
  ~Lock() {
    pthread_mutex_unlock(&mutex_);
    errno = callers_errno_;
  }

 private:
  const int callers_errno_ = errno;
  const Unrecorded unrecorded_;
  pthread_mutex_t& mutex_;
};

Recorder& Recorder::instance() {
  return the_recorder;
}

void Recorder::watch_allocations() {
  watching_ = true;
  // A forked child must neither inherit a held lock nor write to its parent's log.
  pthread_atfork(nullptr, nullptr, [] { the_recorder = Recorder(); });
}

bool Recorder::start(const LogPaths& paths, uint64_t event_limit) {
  const Lock lock(*this);
  if (!events_.open(paths.events) || !census_.open(paths.baseline_census)) return false;
  summary_ = {};
  event_limit_ = UINT64_MAX;  // what exists already is always logged
  main_thread_ = pthread_self();
  phase_ = Phase::ProgramLoad;
  next_number_ = 0;
  zero_ns_ = now_ns();
  recording_ = true;

  if (!watching_) {
    blocks_.clear();
    heap_bytes_ = 0;
  }
  for (BlockTable* table : {&blocks_, &mappings_}) {
    table->for_each([this](Block& block) {
      block.number = next_number_++;
      log(creation(block));
    });
  }
  if (watching_) lift(peaks().heap, heap_bytes_);
  sample_heap();

  // The first round pages in the recorder's own code and stack, which the baseline must already hold.
  census_works_ = false;
  high_water_ = os::resident_high_water().value_or(0);
  sample_resident(true);
  census_works_ = watching_ && take_census(census_) && take_census(census_);
  if (const auto resident = os::resident()) {
    summary_.baseline_resident = resident->anonymous + resident->file.value_or(0) - own::total_bytes();
  }
  census_resident_ = summary_.baseline_resident.value_or(0);
  census_.close();
  census_works_ = census_.open(paths.peak_census) && census_works_;
  zero_ns_ = now_ns();
  log(marker(Kind::Phase, static_cast<uint32_t>(phase_)));
  event_limit_ = event_limit;
  return true;
}

void Recorder::stop() {
  enter(Phase::Finished);
  const Lock lock(*this);
  recording_ = false;
  events_.close();
  census_.close();
  summary_.stored_events = events_.stored_bytes() / sizeof(Event);
  summary_.write_failed = events_.failed();
}

void Recorder::enter(Phase phase) {
  const Lock lock(*this);
  if (!recording_) return;
  sample_heap();
  sample_resident(true);
  phase_ = phase;
  log(marker(Kind::Phase, static_cast<uint32_t>(phase)));
  if (watching_ && phase != Phase::Finished) lift(peaks().heap, heap_bytes_);
}

void Recorder::begin_call(Call call, int32_t chain, uint32_t instruction) {
  const Lock lock(*this);
  sample_boundary();
  log({0, static_cast<uint64_t>(chain), 0, instruction, Kind::CallBegin, static_cast<uint8_t>(call), 0});
}

void Recorder::end_call() {
  const Lock lock(*this);
  sample_boundary();
  log(marker(Kind::CallEnd, 0));
}

void Recorder::begin_delegate_init() {
  const Lock lock(*this);
  sample_boundary();
  log(marker(Kind::DelegateInit, 0));
}

void Recorder::allocator_used(uint32_t allocator, uint64_t size, uint8_t file, uint64_t offset) {
  const Lock lock(*this);
  log({0, offset, size, allocator, Kind::AllocatorUse, file, 0});
}

std::optional<uint64_t> Recorder::heap_bytes() {
  const Lock lock(*this);
  return watching_ ? heap_bytes_ : os::heap_in_use();
}

uint64_t Recorder::event_count() {
  const Lock lock(*this);
  return summary_.events;
}

void Recorder::allocated(const void* pointer, uint64_t size) {
  const Lock lock(*this);
  add(blocks_, {address_of(pointer), size, 0, Kind::Allocate, current_source()});
}

std::optional<Block> Recorder::freeing(const void* pointer) {
  const Lock lock(*this);
  sample_resident(false);
  const auto block = blocks_.remove(address_of(pointer));
  if (block) drop(*block);
  return block;
}

void Recorder::mapped(const void* pointer, uint64_t size, Kind kind) {
  const Lock lock(*this);
  add(mappings_, {address_of(pointer), whole_pages(size), 0, kind, current_source()});
}

std::optional<Block> Recorder::unmapping(const void* pointer, uint64_t size) {
  const Lock lock(*this);
  sample_resident(false);
  const uint64_t start = address_of(pointer);
  const uint64_t end = start + whole_pages(size);
  std::optional<Block> last;
  while (const auto block = mappings_.remove_overlapping(start, end)) {
    last = block;
    drop(*block);
    const uint64_t block_end = block->address + block->size;
    if (block->address < start) {
      add(mappings_, {block->address, start - block->address, 0, block->kind, block->source});
    }
    if (end < block_end) add(mappings_, {end, block_end - end, 0, block->kind, block->source});
    if (block->address <= start && end <= block_end) break;
  }
  return last;
}

void Recorder::discarding_pages() {
  const Lock lock(*this);
  sample_resident(false);
}

void Recorder::declare(const void* pointer, uint64_t size, Kind kind) {
  const Lock lock(*this);
  if (const auto sampled = blocks_.remove(kSampledAddress)) drop(*sampled);
  add(blocks_, {address_of(pointer), size, 0, kind, current_source()});
  sample_heap();
}

void Recorder::withdraw(const void* pointer) {
  const Lock lock(*this);
  sample_boundary();
  if (const auto block = blocks_.remove(address_of(pointer))) drop(*block);
}

void Recorder::add(BlockTable& table, Block block) {
  if (const auto stale = table.remove(block.address)) drop(*stale);
  block.number = next_number_++;
  table.insert(block);
  if (block.kind != Kind::MapFile) heap_bytes_ += block.size;
  if (recording_ && watching_) lift(peaks().heap, heap_bytes_);
  log(creation(block));
}

void Recorder::drop(const Block& block) {
  if (block.kind != Kind::MapFile) heap_bytes_ -= block.size;
  log({0, block.address, block.size, block.number, Kind::Release, 0, 0});
}

void Recorder::log(Event event) {
  if (!recording_ || ++summary_.events > event_limit_) return;
  const uint64_t now = now_ns();
  event.time_ns = now - zero_ns_;
  event.on_worker = pthread_equal(pthread_self(), main_thread_) ? 0 : 1;
  if (events_.full(sizeof event)) {
    events_.flush();
    zero_ns_ += now_ns() - now;
  }
  events_.append(&event, sizeof event);
}

void Recorder::sample_boundary() {
  if (watching_) return;
  sample_heap();
  sample_resident(false);
}

void Recorder::sample_heap() {
  if (watching_ || !recording_) return;
  const auto in_use = os::heap_in_use();
  if (!in_use) return;
  lift(peaks().heap, *in_use);
  if (*in_use == heap_bytes_) return;
  if (const auto sampled = blocks_.remove(kSampledAddress)) drop(*sampled);
  if (*in_use > heap_bytes_) {
    add(blocks_, {kSampledAddress, *in_use - heap_bytes_, 0, Kind::Allocate, Source::Sampled});
  }
}

void Recorder::sample_resident(bool at_phase_end) {
  if (!recording_) return;
  const auto resident = os::resident();
  if (!resident) return;
  const auto without_own = [](uint64_t bytes) { return bytes - std::min(bytes, own::total_bytes()); };
  const uint64_t anonymous = without_own(resident->anonymous);
  const uint64_t total = anonymous + resident->file.value_or(0);
  lift(peaks().anonymous, anonymous);
  lift(peaks().resident, total);
  if (resident->file) lift(peaks().file, *resident->file);

  if (!watching_ && at_phase_end) {
    // Releases go unseen here, but a high-water mark that rose was reached in this phase.
    const uint64_t high_water = os::resident_high_water().value_or(0);
    if (high_water > high_water_) {
      lift(peaks().resident, without_own(high_water - std::min(high_water, resident->code)));
      if (!resident->file) lift(peaks().anonymous, without_own(high_water));
    }
    high_water_ = high_water;
  }

  const uint64_t growth = census_resident_ - summary_.baseline_resident.value_or(0);
  const uint64_t margin = at_phase_end ? 0 : growth / kCensusGrowthDivisor;
  if (census_works_ && total > census_resident_ + margin) {
    const uint64_t began = now_ns();
    census_works_ = take_census(census_);
    census_resident_ = total;
    summary_.census_event = census_works_ ? std::optional(summary_.events) : std::nullopt;
    zero_ns_ += now_ns() - began;
  }
}

Peaks& Recorder::peaks() {
  if (phase_ <= Phase::MethodLoad) return summary_.load;
  return phase_ == Phase::FirstInference ? summary_.first_inference : summary_.steady;
}

}  // namespace ptebench::memory
