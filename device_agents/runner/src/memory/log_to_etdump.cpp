#include "memory/log_to_etdump.h"

#include <fstream>

#include "memory/event.h"
#include "tracing/etdump_writer.h"

namespace ptebench::memory {

std::string log_to_etdump(const std::string& log_path, const std::vector<std::string>& allocators) {
  std::vector<EventBlock> blocks{{"Default", allocators}};
  Event phase{}, call{};
  std::ifstream log(log_path, std::ios::binary);
  for (Event event; log.read(reinterpret_cast<char*>(&event), sizeof event);) {
    auto& events = blocks.back().events;
    if (event.kind == Kind::AllocatorUse) {
      events.emplace_back(AllocationEvent{static_cast<int32_t>(event.detail), event.size});
    } else if (event.kind == Kind::CallBegin) {
      call = event;
    } else if (event.kind == Kind::CallEnd) {
      events.emplace_back(ProfileEvent{kCallNames[call.source], static_cast<int32_t>(call.address),
                                       static_cast<int32_t>(call.detail), call.time_ns, event.time_ns});
    } else if (event.kind == Kind::Phase) {
      const auto ended = static_cast<Phase>(phase.detail), begun = static_cast<Phase>(event.detail);
      if (ended != Phase::ProgramLoad) {
        const char* name = ended == Phase::MethodLoad ? "Program::load_method" : "Method::execute";
        events.emplace_back(ProfileEvent{name, -1, 0, phase.time_ns, event.time_ns});
      }
      if (begun == Phase::FirstInference || begun == Phase::SteadyState)
        blocks.push_back({"Execute", allocators});
      phase = event;
    }
  }
  return serialize_etdump(blocks);
}

}  // namespace ptebench::memory
