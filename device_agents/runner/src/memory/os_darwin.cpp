#include <malloc/malloc.h>

#include "memory/os.h"
#include "os/footprint_darwin.h"

namespace ptebench::memory::os {

std::optional<Resident> resident() {
  const auto footprint = read_footprint();
  if (!footprint) return std::nullopt;
  return Resident{footprint->now, std::nullopt};
}

std::optional<uint64_t> resident_high_water() {
  const auto footprint = read_footprint();
  if (!footprint) return std::nullopt;
  return footprint->peak;
}

std::optional<uint64_t> heap_in_use() {
  malloc_statistics_t statistics{};
  malloc_zone_statistics(nullptr, &statistics);  // null sums all zones
  return statistics.size_in_use;
}

bool visit_resident_pages(PageVisitor) {
  return false;
}

}  // namespace ptebench::memory::os
