#include "language/encoder.h"

#include "core/runtime.h"
#include "model/outputs.h"
#include "tracing/attach_tracer.h"

namespace ptebench {

namespace et = executorch::runtime;

Encoder::Encoder(const Job& job, et::Method& method)
    : method_(method),
      unplanned_outputs_(allocate_unplanned_outputs(method)),
      inputs_(job, method, "encoder_inputs") {
  attach_tracer(method_, nullptr);
  run();
}

void Encoder::run() {
  inputs_.restore();
  const et::Error error = method_.execute();
  if (error == et::Error::MemoryAllocationFailed) throw std::bad_alloc();
  if (error != et::Error::Ok) throw Failure(explain("the encoder failed", error));
}

}  // namespace ptebench
