// The process that the cold pass starts: it loads the model, runs it once, and says when it did each.
#include <sys/resource.h>

#include "core/pass.h"
#include "model/model.h"
#include "os/clock.h"

namespace ptebench {
namespace {

class TimedLoader : public executorch::runtime::DataLoader {
 public:
  template <typename T>
  using Result = executorch::runtime::Result<T>;

  TimedLoader(ModelHooks::Loader inner, int64_t& spent_ns) : inner_(std::move(inner)), spent_ns_(spent_ns) {}

  Result<executorch::runtime::FreeableBuffer> load(size_t offset, size_t size,
                                                   const SegmentInfo& info) const override {
    const int64_t start = now_ns();
    auto buffer = inner_->load(offset, size, info);
    spent_ns_ += now_ns() - start;
    return buffer;
  }

  executorch::runtime::Error load_into(size_t offset, size_t size, const SegmentInfo& info,
                                       void* buffer) const override {
    const int64_t start = now_ns();
    const auto error = inner_->load_into(offset, size, info, buffer);
    spent_ns_ += now_ns() - start;
    return error;
  }

  Result<size_t> size() const override { return inner_->size(); }

 private:
  const ModelHooks::Loader inner_;
  int64_t& spent_ns_;
};

int64_t bytes_from_storage() {
  constexpr int64_t kBlock = 512;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_inblock * kBlock;
}

Json run_first_output(const Job& job) {
  const int64_t ready_ns = now_ns();
  int64_t reading_ns = 0;
  ModelHooks hooks;
  hooks.wrap_loader = [&](const std::string&, ModelHooks::Loader loader) {
    return std::make_unique<TimedLoader>(std::move(loader), reading_ns);
  };
  Model model(job, hooks);
  model.program().load();
  const int64_t preparing_ns = now_ns() - ready_ns - reading_ns;
  const Json loading = Json::object({{"reading_ns", reading_ns}, {"preparing_ns", preparing_ns}});

  model.create_inputs();  // not timed: an app has its own
  const int64_t first_ns = model.first_inference();
  const int64_t bytes_read = bytes_from_storage();
  return model.describe()
      .update(loading)
      .set("ready_ns", ready_ns)
      .set("first_inference_ns", first_ns)
      .set("bytes_read", bytes_read);
}

const PassRegistration kFirstOutput("first_output", run_first_output);

}  // namespace
}  // namespace ptebench
