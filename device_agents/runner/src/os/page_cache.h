// What the system's page cache holds of a file. None of this needs root.
#pragma once

#include <string>

namespace ptebench {

// Linux maps a whole piece of the cache, of up to 2 MiB, when one byte of it is used, and the pieces are as
// large as the writes that made the file. After this, a mapping's resident size follows only from its use.
void cache_in_single_pages(const std::string& path);

// Linux only. Whether no page of the file is in memory afterwards. Those that any process maps stay.
bool drop_from_cache(const std::string& path);

}  // namespace ptebench
