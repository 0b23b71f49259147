// The best that XNNPACK does on this device with the job's threads: arithmetic, in a matrix product that
// fits the caches, and reading, in one of a single row whose weights do not.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "core/pass.h"
#include "core/threads.h"
#include "os/clock.h"
#include "os/cpus.h"
#include "os/scheduling.h"
#include "xnnpack/library.h"

namespace ptebench {
namespace {

using xnnpack::find;
using xnnpack::kSuccess;

enum Datatype { kFloat32 = 1, kFloat16 = 2, kInt8 = 3, kInt8ByChannel = 6 };
constexpr uint32_t kInput = 0, kOutput = 1, kInputFlag = 1, kOutputFlag = 2, kNoId = UINT32_MAX;

constexpr size_t kCachedWidth = 512;
constexpr size_t kStreamedWidth = 4096;  // 64 MiB of weights
constexpr size_t kFewestRows = 12, kMostRows = 3072;
constexpr int64_t kLongEnoughNs = 2'000'000;  // beside waking the threads
constexpr int64_t kBudgetNs = 40'000'000;

template <typename... Arguments>
bool call(const char* name, Arguments... arguments) {
  auto* const function = find<int(Arguments...)>(name);
  return function && function(arguments...) == kSuccess;
}

using Threads = std::vector<std::unique_ptr<ThreadWatch>>;

int64_t worked_ns(const Threads& threads) {
  int64_t total = 0;
  for (const auto& thread : threads) total += thread->read().on_core_ns;
  return total;
}

// Pages that are never written cost no memory.
std::unique_ptr<void, decltype(&std::free)> zeros(size_t floats) {
  void* const block = std::calloc(floats + 64, sizeof(float));  // XNNPACK reads past the end
  if (!block) throw std::bad_alloc();
  return {block, std::free};
}

// `rows` by `width` inputs, times square weights.
class Product {
 public:
  Product(Datatype type, size_t rows, size_t width)
      : input_(zeros(rows * width)), output_(zeros(rows * width)), weights_(zeros(width * width)) {
    std::fill_n(static_cast<char*>(input_.get()), rows * width * sizeof(float), 0);
    const size_t activations[] = {rows, width}, square[] = {width, width};
    const std::vector<float> scales(width, 1);
    void* subgraph = nullptr;
    uint32_t id = 0, weights = 0;
    const auto define = [&](const size_t* shape, void* data, uint32_t external, uint32_t flags) {
      const size_t rank = 2, channel = 0;
      uint32_t* const out = data ? &weights : &id;
      if (type != kInt8)
        return call("xnn_define_tensor_value", subgraph, type, rank, shape, data, external, flags, out);
      return data ? call("xnn_define_channelwise_quantized_tensor_value", subgraph, kInt8ByChannel,
                         scales.data(), rank, channel, shape, data, external, flags, out)
                  : call("xnn_define_quantized_tensor_value", subgraph, type, 0, 1.0f, rank, shape, data,
                         external, flags, out);
    };
    void* const none = nullptr;
    const struct {
      uint32_t id;
      void* data;
    } externals[] = {{kInput, input_.get()}, {kOutput, output_.get()}};
    ready_ = call("xnn_initialize", none) && call("xnn_create_subgraph", 2u, 0u, &subgraph) &&
             define(activations, nullptr, kInput, kInputFlag) &&
             define(activations, nullptr, kOutput, kOutputFlag) && define(square, weights_.get(), kNoId, 0) &&
             call("xnn_define_fully_connected", subgraph, -INFINITY, INFINITY, kInput, weights, kNoId,
                  kOutput, 0u) &&
             call("xnn_create_runtime_v4", subgraph, none, none, native_thread_pool(), 0u, &runtime_) &&
             call("xnn_reshape_runtime", runtime_) &&
             call("xnn_setup_runtime_v2", runtime_, size_t{2}, externals);
    if (subgraph) call("xnn_delete_subgraph", subgraph);
  }
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  ~Product() {
    if (runtime_) call("xnn_delete_runtime", runtime_);
  }

  // The fastest of at least two runs. Nothing where the processor lacks the type.
  std::optional<int64_t> fastest_ns(int64_t budget_ns) const {
    auto* const invoke = find<int(void*)>("xnn_invoke_runtime");
    const Threads threads = watch_threads();
    const auto cores = std::clamp<int64_t>(static_cast<int64_t>(allowed_cpus().size()), 1, thread_count());
    int64_t fastest = INT64_MAX;
    const int64_t deadline = now_ns() + budget_ns;
    for (int runs = 0; runs < 2 || now_ns() < deadline; ++runs) {
      const int64_t worked = worked_ns(threads);
      const int64_t start = now_ns();
      if (!ready_ || invoke(runtime_) != kSuccess) return std::nullopt;
      int64_t took = now_ns() - start;
      // The threads share a product evenly, so the rest of a much longer run went to other processes.
      const int64_t own = (worked_ns(threads) - worked) / cores;
      if (own > 0 && took > own + own / 4) took = own;
      fastest = std::min(fastest, std::max<int64_t>(took, 1));
    }
    return fastest;
  }

 private:
  std::unique_ptr<void, decltype(&std::free)> input_, output_, weights_;
  void* runtime_ = nullptr;
  bool ready_ = false;
};

std::optional<double> per_second(size_t amount, std::optional<int64_t> ns) {
  if (!ns) return std::nullopt;
  return static_cast<double>(amount) * 1e9 / static_cast<double>(*ns);
}

std::optional<double> best_flops(Datatype type) {
  for (size_t rows = kFewestRows;; rows *= 4) {
    const Product product(type, rows, kCachedWidth);
    if (rows < kMostRows && product.fastest_ns(0).value_or(kLongEnoughNs) < kLongEnoughNs) continue;
    return per_second(2 * rows * kCachedWidth * kCachedWidth, product.fastest_ns(kBudgetNs));
  }
}

Json run_limits(const Job& job) {
  Json flops = Json::object();
  for (const Json& kind : job["arithmetic"].items()) {
    const std::string& name = kind.as_string();
    flops.set(name, best_flops(name == "int8" ? kInt8 : name == "float16" ? kFloat16 : kFloat32));
  }
  const auto streamed_ns = Product(kFloat32, 1, kStreamedWidth).fastest_ns(kBudgetNs);
  return Json::object(
      {{"flops_per_s", flops},
       {"bytes_per_s", per_second(kStreamedWidth * kStreamedWidth * sizeof(float), streamed_ns)}});
}

const PassRegistration kLimits("limits", run_limits);

}  // namespace
}  // namespace ptebench
