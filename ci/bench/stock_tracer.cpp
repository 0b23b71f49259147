// Runs a model under ExecuTorch's own ETDumpGen, which is what the trace pass and the converter are held to.
//   stock_tracer MODEL.pte cost                  prints the slowdown under ETDumpGen and an empty tracer
//   stock_tracer MODEL.pte dump INFERENCES FILE  writes an ETDump
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "tracing/attach_tracer.h"
#include "tracing/silent_tracer.h"
#include "xnnpack/hooks.h"

namespace executorch::extension::threadpool {
class ThreadPool {  // the wheel exports these, but ships no header for them
 public:
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

using executorch::etdump::ETDumpGen;
using executorch::runtime::Error;
using executorch::runtime::EventTracer;

class Subject : executorch::extension::Module {
 public:
  explicit Subject(const char* path) : Module(path) {
    ET_CHECK(load_method("forward") == Error::Ok);
    const auto sizes = method_meta("forward")->input_tensor_meta(0)->sizes();
    input_ = executorch::extension::rand({sizes.begin(), sizes.end()});
  }

  double seconds(EventTracer* tracer) {
    auto& method = *methods_.at("forward").method;
    ptebench::attach_tracer(method, tracer);
    xnnpack_timer_.set(tracer != nullptr);
    ET_CHECK(method.set_input(*input_, 0) == Error::Ok);
    const auto start = std::chrono::steady_clock::now();
    ET_CHECK(method.execute() == Error::Ok);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  ptebench::XnnpackProbe xnnpack_timer_{nullptr};
  executorch::extension::TensorPtr input_;
};

// As the trace pass takes it: the median ratio of neighbours, whose order alternates.
double slowdown(Subject& subject, EventTracer* tracer) {
  std::vector<double> ratios;
  for (int pair = 0; pair < 1000; ++pair) {
    const double first = subject.seconds(pair % 2 ? tracer : nullptr);
    const double second = subject.seconds(pair % 2 ? nullptr : tracer);
    ratios.push_back(pair % 2 ? first / second : second / first);
  }
  std::sort(ratios.begin(), ratios.end());
  return ratios[ratios.size() / 2];
}

int main(int argc, char** argv) {
  ET_CHECK(argc == 3 || argc == 5);
  executorch::runtime::runtime_init();
  executorch::extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(1);
  Subject subject(argv[1]);
  ETDumpGen stock;
  if (argc == 3) {
    ptebench::SilentTracer empty;
    std::printf("%f %f\n", slowdown(subject, &stock), slowdown(subject, &empty));
    return 0;
  }
  for (int left = std::stoi(argv[3]); left > 0; --left) subject.seconds(&stock);
  const auto dump = stock.get_etdump_data();
  return std::ofstream(argv[4], std::ios::binary).write(static_cast<const char*>(dump.buf), dump.size) ? 0
                                                                                                       : 1;
}
