// The memory log as an ETDump, made after the run so that building it is no part of what was measured.
#pragma once

#include <string>
#include <vector>

namespace ptebench::memory {

// The content of an ETDump that has the log's calls, and what the runtime's allocators were asked for.
std::string log_to_etdump(const std::string& log_path, const std::vector<std::string>& allocators);

}  // namespace ptebench::memory
