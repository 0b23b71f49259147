#include "quality/distribution.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "language/argmax.h"
#include "quality/streams.h"

namespace ptebench {
namespace {

constexpr size_t kLikeliest = 64, kDrawn = 64;
constexpr double kLeastRest = 1e-6;  // below this, what the likeliest tokens leave is float32's rounding

}  // namespace

CompactDistribution::CompactDistribution(size_t vocabulary)
    : ids(std::min(vocabulary, kLikeliest + kDrawn)), logs(ids.size()) {}

bool Distribution::assign(ScalarType type, const void* logits) {
  to_floats(type, logits, logits_.size(), logits_.data());
  likeliest_ = static_cast<int32_t>(argmax(type, logits, static_cast<int64_t>(logits_.size())));
  const float largest = logits_[static_cast<size_t>(likeliest_)];
  double total = 0;
  for (const float logit : logits_) total += std::exp(logit - largest);
  log_total_ = largest + std::log(total);
  return std::isfinite(log_total_);
}

double Distribution::divergence_from(const CompactDistribution& reference) const {
  const size_t size = reference.ids.size(), whole = size == logits_.size() ? size : kLikeliest;
  double divergence = 0, rest = 1, own_rest = 1;
  for (size_t i = 0; i < whole; ++i) {
    const double own = log_probability(reference.ids[i]), probability = std::exp(double{reference.logs[i]});
    if (probability > 0) divergence += probability * (reference.logs[i] - own);
    rest -= probability;
    own_rest -= std::exp(own);
  }
  if (whole == size || rest < kLeastRest) return std::max(divergence, 0.0);
  // The rest as one token, which is exact, and then the divergence within it, from the drawn ones.
  double ratios = 0, log_ratios = 0;
  for (size_t i = whole; i < size; ++i) {
    const double log_ratio = log_probability(reference.ids[i]) - reference.logs[i];
    ratios += std::exp(log_ratio) / kDrawn;
    log_ratios += log_ratio / kDrawn;
  }
  const double within = ratios > 0 ? std::log(ratios) - log_ratios : 0;
  return std::max(divergence + rest * (std::log(rest / std::max(own_rest, 1e-12)) + within), 0.0);
}

void Distribution::compact_into(CompactDistribution& compact) const {
  const size_t size = compact.ids.size(), whole = size == logits_.size() ? size : kLikeliest;
  std::vector<int32_t> ids(logits_.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::partial_sort(ids.begin(), ids.begin() + static_cast<ptrdiff_t>(whole), ids.end(),
                    [&](int one, int other) {
                      return logits_[one] != logits_[other] ? logits_[one] > logits_[other] : one < other;
                    });
  std::copy_n(ids.begin(), whole, compact.ids.begin());
  if (whole < size) {
    std::vector<double> mass(ids.size() - whole);
    double total = 0;
    for (size_t i = 0; i < mass.size(); ++i) mass[i] = total += std::exp(log_probability(ids[whole + i]));
    for (size_t i = 0; i < kDrawn; ++i) {
      const auto drawn = std::lower_bound(mass.begin(), mass.end(), (i + 0.5) / kDrawn * total);
      compact.ids[whole + i] = ids[whole + static_cast<size_t>(drawn - mass.begin())];
    }
  }
  for (size_t i = 0; i < size; ++i) compact.logs[i] = static_cast<float>(log_probability(compact.ids[i]));
}

}  // namespace ptebench
