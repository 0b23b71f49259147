#include "tracing/attach_tracer.h"

namespace ptebench {
namespace {

using executorch::runtime::EventTracer;
using executorch::runtime::Method;
using TracerMember = EventTracer* Method::*;

// ExecuTorch has a getter but no setter. An explicit instantiation may name a private member, and the
// compiler still checks its name and type against the SDK's header.
TracerMember tracer_member();

template <TracerMember member>
struct Reveal {
  friend TracerMember tracer_member() { return member; }
};

template struct Reveal<&Method::event_tracer_>;

}  // namespace

void attach_tracer(Method& method, EventTracer* tracer) {
  method.*tracer_member() = tracer;
}

}  // namespace ptebench
