// Writes a standard ETDump from events that were timed earlier. ETDumpGen cannot: it reads the clock itself.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace ptebench {

struct ProfileEvent {
  std::string name;    // empty for an event that a delegate identifies by number
  int32_t chain = -1;  // -1 and 0 are the runtime's values outside any instruction
  int32_t instruction = 0;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  bool in_delegate = false;  // reported by a delegate, about its own operators
  int32_t delegate_id = -1;
  std::string delegate_metadata = {};
};

struct AllocationEvent {
  int32_t allocator = 0;
  uint64_t size = 0;
};

// The runtime names its blocks "Default" for loading and "Execute" for each inference.
struct EventBlock {
  std::string name;
  std::vector<std::string> allocators = {};  // the first has the id 1, as in ETDumpGen
  std::vector<std::variant<ProfileEvent, AllocationEvent>> events = {};  // in the order that they ended
};

// The content of an ETDump file.
std::string serialize_etdump(const std::vector<EventBlock>& blocks);

}  // namespace ptebench
