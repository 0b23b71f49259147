#include "memory/census.h"

#include "memory/os.h"
#include "memory/own_memory.h"

namespace ptebench::memory {
namespace {

void add_run(void* context, uint64_t start, uint64_t end, os::Region region) {
  auto& file = *static_cast<RecordFile*>(context);
  while (start < end) {
    const own::Span skipped = own::first_within({start, end});
    if (start < skipped.start) {
      const uint64_t run[] = {start, skipped.start, static_cast<uint64_t>(region)};
      if (file.full(sizeof run)) file.flush();
      file.append(run, sizeof run);
    }
    start = skipped.end;
  }
}

}  // namespace

bool take_census(RecordFile& file) {
  file.rewind();
  const bool visited = os::visit_resident_pages({add_run, &file});
  file.flush();
  return visited && !file.failed() && file.stored_bytes() > 0;
}

}  // namespace ptebench::memory
