// bare_loop MODEL THREADS WARMUP ITERATIONS: prints the median nanoseconds of an inference, then those of one
// with its input copied in, then the resident bytes that the model adds: at the peak of loading, and at the
// end. WEIGHT_CACHE switches XNNPACK's on. It shares no code with the runner.
#include <dlfcn.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/backend/interface.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace executorch::extension::threadpool {
struct ThreadPool {
  bool _unsafe_reset_threadpool(uint32_t count);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

// XNNPACK's own timing of each operator is switched off, unless XNNPACK_TIMING is set.
static const bool kTimed = std::getenv("XNNPACK_TIMING") != nullptr;

extern "C" int xnn_create_runtime_v4(void* graph, void* weights, void* space, void* pool, uint32_t flags,
                                     void** runtime) {
  const auto create = reinterpret_cast<decltype(&xnn_create_runtime_v4)>(dlsym(RTLD_NEXT, __func__));
  return create(graph, weights, space, pool, kTimed ? flags : flags & ~0x8u, runtime);
}

// ExecuTorch asks only while it loads, and is told of no operators.
extern "C" int xnn_get_runtime_profiling_info(void*, int, size_t room, void* answer, size_t*) {
  std::fill_n(static_cast<char*>(answer), room, 0);
  return 0;
}

using Clock = std::chrono::steady_clock;

static long long median_ns(std::vector<Clock::duration> samples) {
  std::sort(samples.begin(), samples.end());
  return std::chrono::nanoseconds(samples[samples.size() / 2]).count();
}

static long long status_bytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind(key + ":", 0) == 0) return std::stoll(line.substr(key.size() + 1)) * 1024;
  }
  std::abort();
}

int main(int, char** argv) {
  using namespace executorch::extension;
  using executorch::runtime::Error;
  threadpool::get_threadpool()->_unsafe_reset_threadpool(std::atoi(argv[2]));
  executorch::runtime::BackendOption cache{"weight_cache_enabled", std::getenv("WEIGHT_CACHE") != nullptr};
  if (executorch::runtime::set_option("XnnpackBackend", {&cache, 1}) != Error::Ok) return 1;
  const long long before = status_bytes("RssAnon");
  Module module(argv[1], Module::LoadMode::File);
  executorch::runtime::Method* method = *module.method("forward");
  const long long peak = status_bytes("VmHWM") - status_bytes("RssFile") - before;  // code does not count
  const auto sizes = method->method_meta().input_tensor_meta(0)->sizes();
  const TensorPtr input = rand({sizes.begin(), sizes.end()});

  std::vector<Clock::duration> alone, with_input;
  for (int i = -std::atoi(argv[3]); i < std::atoi(argv[4]); ++i) {
    const auto before_input = Clock::now();
    if (method->set_input(*input, 0) != Error::Ok) return 1;
    const auto start = Clock::now();
    if (method->execute() != Error::Ok) return 1;
    const auto end = Clock::now();
    if (i < 0) continue;
    alone.push_back(end - start);
    with_input.push_back(end - before_input);
  }
  std::printf("%lld %lld %lld %lld\n", median_ns(alone), median_ns(with_input), peak,
              status_bytes("RssAnon") - before);
}
