// Every sample in one launch. Only a few figures for each leave the device.
#include "core/pass.h"
#include "os/process.h"
#include "quality/scoring.h"

namespace ptebench {
namespace {

Json run_quality(const Job& job) {
  Json result = job["quality"]["tokens"].is_null() ? score_outputs(job) : score_passages(job);
  return result.set("peak_rss_bytes", peak_rss_bytes());
}

const PassRegistration kQuality("quality", run_quality);

}  // namespace
}  // namespace ptebench
