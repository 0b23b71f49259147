#include "tracing/tracer.h"

#include "core/files.h"
#include "tracing/attach_tracer.h"

namespace ptebench {

Tracer::Tracer(const Job& job) : job_(job), probe_(job["inner_operators"].bool_or(true) ? this : nullptr) {}

void Tracer::follow(executorch::runtime::Method& method, bool traced) {
  attach_tracer(method, traced ? &log_ : nullptr);
  probe_.set(traced);
  if (traced) log_.clock().now();  // a note that is due is better taken before the inference
}

void Tracer::check() const {
  if (!probe_.is_confused()) return;
  throw Retry(Failure("this XNNPACK does not read the clock between its operators as expected"),
              Json::object({{"inner_operators", false}}));
}

void Tracer::take_reading(size_t number) {
  if (number >= readings_.size()) readings_.resize(2 * number + 64);
  readings_[number] = log_.clock().now();
}

void Tracer::invoked(const XnnpackRuntime& runtime) {
  if (log_.current_chain_id() < 0) return;  // the method runs untraced, on the way to a step
  int64_t start = readings_[0];
  for (size_t i = 0; i < runtime.ends.size(); ++i) {
    const int64_t end = readings_[runtime.ends[i]];
    log_.log_inner_operator(runtime.names[i], start, end);
    start = end;
  }
  if (log_.current_chain_id() != 0) return;
  const size_t instruction = log_.current_debug_handle();
  if (instruction >= calls_.size()) calls_.resize(instruction + 1);
  calls_[instruction] = &runtime;
}

Json Tracer::describe_calls() const {
  Json calls = Json::array();
  for (size_t instruction = 0; instruction < calls_.size(); ++instruction) {
    if (const XnnpackRuntime* runtime = calls_[instruction]) {
      calls.push(
          Json::object({{"instruction", instruction}, {"graph", runtime->graph.describe(runtime->names)}}));
    }
  }
  return calls;
}

void Tracer::write_etdump(const char* name) {
  write_file_atomically(job_.output_path(name), serialize_etdump(log_.take_blocks()));
  write_file_atomically(job_.output_path(std::string(name) + ".waits.json"),
                        log_.clock().take_notes().dump());
}

}  // namespace ptebench
