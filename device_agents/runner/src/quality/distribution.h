// One next-token distribution, and its compact form, which formats/token_distributions.py describes.
#pragma once

#include <vector>

#include "model/tensors.h"

namespace ptebench {

struct CompactDistribution {
  explicit CompactDistribution(size_t vocabulary);

  std::vector<int32_t> ids;
  std::vector<float> logs;
};

class Distribution {
 public:
  explicit Distribution(size_t vocabulary) : logits_(vocabulary) {}

  // False if the logits give none, as with a NaN among them.
  bool assign(ScalarType type, const void* logits);

  int32_t likeliest() const { return likeliest_; }
  double log_probability(int32_t token) const { return logits_.at(static_cast<size_t>(token)) - log_total_; }

  // The KL divergence of this one from `reference`, in nats.
  double divergence_from(const CompactDistribution& reference) const;
  void compact_into(CompactDistribution& compact) const;

 private:
  std::vector<float> logits_;
  int32_t likeliest_ = 0;
  double log_total_ = 0;
};

}  // namespace ptebench
