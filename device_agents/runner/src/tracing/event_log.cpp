#include "tracing/event_log.h"

#include <cstring>

namespace ptebench {

using executorch::runtime::kUnsetChainId;

EventLog::Entry EventLog::start_profiling(const char* name, ChainID chain, DebugHandle instruction) {
  const bool current = chain == kUnsetChainId;
  Entry entry{store(name), current ? chain_id_ : chain, current ? debug_handle_ : instruction, 0,
              IdType::kNone};
  const bool repeats_call = call_just_began_ && name && std::strncmp(name, "native_call_", 12) == 0;
  call_just_began_ = !repeats_call && name && std::strcmp(name, "OPERATOR_CALL") == 0;
  if (repeats_call) {
    kernel_event_ = entry.event_id;
  } else {
    latest_ = clock_.now();
  }
  kernel_just_ended_ = false;
  entry.start_time = latest_;
  return entry;
}

void EventLog::end_profiling(Entry entry) {
  if (!kernel_just_ended_) latest_ = clock_.now();
  kernel_just_ended_ = entry.event_id == kernel_event_;
  call_just_began_ = false;
  const auto name = static_cast<int32_t>(entry.event_id);
  records_.push_back(
      {entry.start_time, latest_, entry.chain_id, entry.debug_handle, name, IdType::kNone, 0, 0});
}

EventLog::Entry EventLog::start_profiling_delegate(const char* name, DelegateId id) {
  Entry entry = delegate_entry(name, id);
  entry.start_time = clock_.now();
  return entry;
}

void EventLog::end_profiling_delegate(Entry entry, const void* metadata, size_t size) {
  add_delegate_record(entry, clock_.now(), metadata, size);
}

void EventLog::log_profiling_delegate(const char* name, DelegateId id, et_timestamp_t start,
                                      et_timestamp_t end, const void* metadata, size_t size) {
  Entry entry = delegate_entry(name, id);
  entry.start_time = start;
  add_delegate_record(entry, end, metadata, size);
}

void EventLog::log_inner_operator(const std::string& name, et_timestamp_t start, et_timestamp_t end) {
  const auto id = static_cast<int32_t>(store(name.c_str(), name.size() + 1));
  records_.push_back({start, end, chain_id_, debug_handle_, id, IdType::kStr, 0, 0});
}

EventLog::Entry EventLog::delegate_entry(const char* name, DelegateId id) {
  if (name == nullptr) return {id, chain_id_, debug_handle_, 0, IdType::kInt};
  return {store(name), chain_id_, debug_handle_, 0, IdType::kStr};
}

void EventLog::add_delegate_record(const Entry& entry, et_timestamp_t end, const void* metadata,
                                   size_t size) {
  const auto stored_size = static_cast<uint32_t>(metadata ? size : 0);
  records_.push_back({entry.start_time, end, entry.chain_id, entry.debug_handle,
                      static_cast<int32_t>(entry.event_id), entry.delegate_event_id_type,
                      stored_size ? store(metadata, size) : 0, stored_size});
}

// Callers may free a name as soon as the hook returns, so it is copied.
uint32_t EventLog::store(const char* name) {
  return name ? store(name, std::strlen(name) + 1) : store("", 1);
}

uint32_t EventLog::store(const void* bytes, size_t size) {
  const size_t offset = text_used_;
  text_used_ += size;
  if (text_used_ > text_.size()) text_.resize(2 * text_used_);
  std::memcpy(text_.data() + offset, bytes, size);
  return static_cast<uint32_t>(offset);
}

void EventLog::keep_as_block(const char* name) {
  if (!records_.empty()) kept_.push_back({name, records_, std::string(text_.data(), text_used_)});
  kept_events_ += records_.size();
  end_block(true);
}

void EventLog::end_block(bool keep) {
  clock_.end_block(keep);
  records_.clear();
  text_used_ = 0;
  kernel_event_ = -1;
}

std::vector<EventBlock> EventLog::take_blocks() {
  std::vector<EventBlock> blocks;
  for (const Block& block : kept_) {
    auto& events = blocks.emplace_back(EventBlock{block.name}).events;
    for (const Record& record : block.records) {
      const bool numbered = record.id_type == IdType::kInt;
      events.push_back(ProfileEvent{numbered ? "" : block.text.c_str() + record.id, record.chain,
                                    static_cast<int32_t>(record.instruction), record.start, record.end,
                                    record.id_type != IdType::kNone, numbered ? record.id : -1,
                                    block.text.substr(record.metadata, record.metadata_size)});
    }
  }
  kept_.clear();
  kept_events_ = 0;
  return blocks;
}

}  // namespace ptebench
