// A census lists the pages that are resident at one moment, the recorder's own left out. The host lays the
// live blocks over it to learn what each of them really costs.
#pragma once

#include "memory/record_file.h"

namespace ptebench::memory {

// Replaces the file's content with (start, end, os::Region) triples of uint64. False if it could not.
bool take_census(RecordFile& file);

}  // namespace ptebench::memory
