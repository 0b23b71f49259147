#include "os/page_cache.h"

namespace ptebench {

// The physical footprint leaves mapped files out.
void cache_in_single_pages(const std::string&) {}

}  // namespace ptebench
