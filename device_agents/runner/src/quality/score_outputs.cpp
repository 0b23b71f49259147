// A method's outputs on each sample, against the reference's and the labels.
#include <algorithm>
#include <cmath>
#include <optional>

#include "core/runtime.h"
#include "model/call.h"
#include "model/inputs.h"
#include "model/outputs.h"
#include "os/clock.h"
#include "quality/scoring.h"
#include "quality/streams.h"

namespace ptebench {
namespace {

struct Sums {
  double signal = 0, error = 0, own = 0, product = 0;
  int64_t non_finite = 0;

  double cosine() const {
    if (non_finite) return 0;
    return signal > 0 && own > 0 ? product / std::sqrt(signal * own) : error == 0;
  }
};

// An infinity that both have is how a model rules a class out.
Sums sum_up(const float* actual, const float* expected, size_t count) {
  Sums sums;
  for (size_t i = 0; i < count; ++i) {
    const double one = actual[i], other = expected[i], difference = one - other;
    if (!std::isfinite(difference)) {
      sums.non_finite += one != other;
      continue;
    }
    sums.signal += other * other;
    sums.error += difference * difference;
    sums.own += one * one;
    sums.product += one * other;
  }
  return sums;
}

// What an output decides at each of its places: the largest along an axis, a side of a threshold, or its
// own value. A NaN decides NaN, which equals nothing.
class Decider {
 public:
  Decider(const Json& rule, const Tensor& output) {
    if (!rule["threshold"].is_null()) threshold_ = rule["threshold"].as_double();
    if (rule["axis"].is_null()) return;
    const ssize_t axis = output.dim() + rule["axis"].as_int();
    classes_ = static_cast<size_t>(output.size(axis));
    for (ssize_t dim = axis + 1; dim < output.dim(); ++dim) stride_ *= static_cast<size_t>(output.size(dim));
  }

  size_t places(size_t count) const { return count / classes_; }

  float at(const float* values, size_t place) const {
    const float* first = values + place / stride_ * stride_ * classes_ + place % stride_;
    size_t best = 0;
    for (size_t i = 0; i < classes_; ++i) {
      if (std::isnan(first[i * stride_])) return NAN;
      if (first[i * stride_] > first[best * stride_]) best = i;
    }
    if (classes_ > 1) return static_cast<float>(best);
    return threshold_ ? static_cast<float>(*first > *threshold_) : *first;
  }

 private:
  size_t classes_ = 1, stride_ = 1;
  std::optional<double> threshold_;
};

// One output of the method, and its reference.
class ScoredOutput {
 public:
  ScoredOutput(const Job& job, size_t number, const Json& described)
      : name_("output " + std::to_string(number)),
        index_(static_cast<size_t>(described["index"].as_int())),
        elements_(described["elements"].int_or(-1)) {
    const std::string role = "samples.output." + std::to_string(number);
    const std::string reference = job["quality"]["reference"].string_or("");
    if (reference == "write") written_.emplace(job.output_path(role), "wb");
    if (reference == "read") read_.emplace(job.file(role), "rb");
  }

  const Tensor& tensor(executorch::runtime::Method& method) const {
    return method.get_output(index_).toTensor();
  }

  void take(const Tensor& tensor, size_t rows) {
    const size_t count = static_cast<size_t>(tensor.numel());
    if (elements_ < 0) elements_ = static_cast<int64_t>(count / rows);
    if (count != elements() * rows) {
      throw Failure(name_ + " has " + std::to_string(count / rows) + " elements for a sample, not " +
                        std::to_string(elements_),
                    "Every sample's output must have the shape of the reference's.");
    }
    const void* numbers = tensor.const_data_ptr();
    if (!std::is_sorted(tensor.dim_order().begin(), tensor.dim_order().end())) {
      row_major_.resize(tensor.nbytes());
      copy_to_row_major(tensor, row_major_.data());
      numbers = row_major_.data();
    }
    actual_.resize(count);
    to_floats(tensor.scalar_type(), numbers, count, actual_.data());
  }

  const float* actual(size_t row) const { return actual_.data() + row * elements(); }

  // Once for each sample. Without a reference it is the output itself.
  const float* next_expected(size_t row) {
    if (written_) written_->write(actual(row), elements() * sizeof(float));
    if (!read_) return actual(row);
    expected_.resize(elements());
    read_->read(expected_);
    return expected_.data();
  }

  size_t elements() const { return static_cast<size_t>(elements_); }

  void finish() {
    if (written_) written_->finish();
  }

 private:
  std::string name_;
  size_t index_;
  int64_t elements_;
  std::optional<Stream> read_, written_;
  std::vector<uint8_t> row_major_;
  std::vector<float> actual_, expected_;
};

// Whole numbers for each place of a sample, from a file that the job may lack.
class PlaceValues {
 public:
  PlaceValues(const Job& job, const std::string& name, int32_t otherwise)
      : values_(static_cast<size_t>(job["quality"][name].int_or(0))), otherwise_(otherwise) {
    if (!values_.empty()) file_.emplace(job.file("samples." + name), "rb");
  }

  void next(size_t places) {
    if (!file_) return;
    if (places != values_.size()) {
      throw Failure("a sample's output has " + std::to_string(places) + " places, but the samples describe " +
                    std::to_string(values_.size()));
    }
    file_->read(values_);
  }

  int32_t operator[](size_t place) const { return file_ ? values_[place] : otherwise_; }

 private:
  std::vector<int32_t> values_;
  const int32_t otherwise_;
  std::optional<Stream> file_;
};

struct Decisions {
  double agreeing = 0, compared = 0, correct = 0, reference_correct = 0, labelled = 0;

  void count(float actual, float expected, int32_t label) {
    compared += 1;
    agreeing += actual == expected;
    if (label < 0) return;
    labelled += 1;
    correct += actual == static_cast<float>(label);
    reference_correct += expected == static_cast<float>(label);
  }
};

class OutputScorer {
 public:
  explicit OutputScorer(const Job& job)
      : rule_(job["quality"]["decision"]),
        labels_(job, "labels", -1),
        counted_(job, "counted", 1),
        scores_(job.output_path(kScoresFile), "wb") {
    for (const Json& one : job["quality"]["outputs"].items())
      outputs_.emplace_back(job, outputs_.size(), one);
  }

  // Of the method's `rows` samples, the first `used` are real.
  void score(executorch::runtime::Method& method, size_t rows, size_t used) {
    for (ScoredOutput& output : outputs_) output.take(output.tensor(method), rows);
    const Decider decider(rule_, outputs_[0].tensor(method));
    for (size_t row = 0; row < used; ++row) score_row(decider, row);
  }

  Json finish() {
    scores_.finish();
    std::vector<std::string> columns{"agreeing", "compared", "correct",   "reference_correct",
                                     "labelled", "cosine",   "non_finite"};
    std::vector<size_t> elements;
    for (ScoredOutput& output : outputs_) {
      output.finish();
      for (const char* name : {"signal.", "error.", "strays."})
        columns.push_back(name + std::to_string(elements.size()));
      elements.push_back(output.elements());
    }
    return Json::object({{"columns", columns}, {"elements", elements}});
  }

 private:
  void score_row(const Decider& decider, size_t row) {
    Decisions decisions;
    double cosine = 0, non_finite = 0;
    energies_.clear();
    for (ScoredOutput& output : outputs_) {
      const float *actual = output.actual(row), *expected = output.next_expected(row);
      const Sums sums = sum_up(actual, expected, output.elements());
      if (energies_.empty()) {
        cosine = sums.cosine();
        if (!rule_.is_null()) decisions = decide(decider, actual, expected, output.elements());
      }
      non_finite += static_cast<double>(sums.non_finite);
      energies_.insert(energies_.end(), {sums.signal, sums.error, static_cast<double>(sums.non_finite)});
    }
    const double first[] = {decisions.agreeing, decisions.compared,
                            decisions.correct,  decisions.reference_correct,
                            decisions.labelled, cosine,
                            non_finite};
    scores_.write(first, sizeof first);
    scores_.write(energies_);
  }

  Decisions decide(const Decider& decider, const float* actual, const float* expected, size_t elements) {
    const size_t places = decider.places(elements);
    labels_.next(places);
    counted_.next(places);
    Decisions decisions;
    for (size_t place = 0; place < places; ++place) {
      if (counted_[place])
        decisions.count(decider.at(actual, place), decider.at(expected, place), labels_[place]);
    }
    return decisions;
  }

  const Json& rule_;
  PlaceValues labels_, counted_;
  Stream scores_;
  std::vector<ScoredOutput> outputs_;
  std::vector<double> energies_;
};

}  // namespace

Json score_outputs(const Job& job) {
  const Json& quality = job["quality"];
  LoadedProgram program(job, method_to_call(job));
  program.load();
  auto& method = program.method(method_to_call(job).names[0]);
  job.enter_phase("create_inputs");
  const std::vector<Buffer> unplanned_outputs = allocate_unplanned_outputs(method);
  Inputs inputs(job, method, "sample_inputs");
  std::vector<Stream> files;
  while (files.size() < inputs.tensor_count()) {
    files.emplace_back(job.file("samples.input." + std::to_string(files.size())), "rb");
  }
  const bool has_state = quality["has_state"].bool_or(false);
  if (has_state) program.remember_state();

  job.enter_phase("samples");
  OutputScorer scorer(job);
  const size_t count = static_cast<size_t>(quality["samples"].as_int());
  const size_t rows = static_cast<size_t>(quality["rows"].as_int());
  int64_t inferences_ns = 0;
  for (size_t first = 0; first < count; first += rows) {
    const size_t used = std::min(rows, count - first);
    if (has_state) program.reset_state();
    inputs.refill([&](size_t tensor, const Buffer& values) {
      files[tensor].read(values.data(), values.size() / rows * used);
    });
    inputs.restore();
    const int64_t start = now_ns();
    const executorch::runtime::Error error = method.execute();
    inferences_ns += now_ns() - start;
    if (error == executorch::runtime::Error::MemoryAllocationFailed) throw std::bad_alloc();
    if (error != executorch::runtime::Error::Ok) {
      throw Failure(explain("the model failed on sample " + std::to_string(first), error),
                    "Check that the samples suit the model.");
    }
    scorer.score(method, rows, used);
  }
  return program.describe().update(scorer.finish()).set("inferences_ns", inferences_ns);
}

}  // namespace ptebench
