// A language model's distribution after each token of each passage, against the next token and the reference.
#include <algorithm>
#include <cmath>
#include <optional>

#include "language/generator.h"
#include "os/clock.h"
#include "quality/distribution.h"
#include "quality/scoring.h"
#include "quality/streams.h"

namespace ptebench {
namespace {

struct PassageScores {
  double agreeing = 0, compared = 0, surprise = 0, divergence = 0, non_finite = 0;
};

class PassageScorer {
 public:
  PassageScorer(const Job& job, TokenMethod& method)
      : method_(method),
        context_(job["language_model"]["context_tokens"].as_int()),
        writes_(job["quality"]["reference"].string_or("") == "write"),
        distribution_(static_cast<size_t>(method.vocabulary())),
        reference_(static_cast<size_t>(method.vocabulary())) {
    if (job["quality"]["reference"].is_null()) return;
    const auto path = [&](const char* role) { return writes_ ? job.output_path(role) : job.file(role); };
    ids_.emplace(path("samples.reference_ids"), writes_ ? "wb" : "rb");
    logs_.emplace(path("samples.reference_logprobs"), writes_ ? "wb" : "rb");
  }

  // `tokens` has room for a whole call after `length`. The last token predicts none, so it is not fed.
  PassageScores score(const std::vector<int64_t>& tokens, int64_t length) {
    PassageScores scores;
    const int64_t most = method_.most_tokens(), step = method_.gives_every_row() ? most : 1;
    for (int64_t position = 0; position < length - 1;) {
      const int64_t end = std::min(length - 1, position + step);
      // A static shape is padded, and its padding may not pass the cache's end.
      const int64_t start = !method_.has_cache()   ? 0
                            : method_.is_dynamic() ? position
                                                   : std::min(position, context_ - most);
      method_.set_inputs(tokens.data() + start, method_.is_dynamic() ? end - start : most, start);
      const int64_t called = now_ns();
      method_.execute();
      inferences_ns_ += now_ns() - called;
      for (; position < end; ++position) {
        score_token(position - start, static_cast<int32_t>(tokens[static_cast<size_t>(position) + 1]),
                    scores);
      }
    }
    return scores;
  }

  int64_t finish() {
    if (writes_) ids_->finish();
    if (writes_) logs_->finish();
    return inferences_ns_;
  }

 private:
  void score_token(int64_t row, int32_t next, PassageScores& scores) {
    const Tensor& logits = method_.method().get_output(0).toTensor();
    const int64_t rows = logits.numel() / method_.vocabulary();
    if (!method_.gives_every_row()) row = rows - 1;
    if (row < 0 || row >= rows) throw Failure(method_.name() + " gave fewer logits than it took tokens");
    const auto* bytes = static_cast<const uint8_t*>(logits.const_data_ptr());
    const bool sound = distribution_.assign(logits.scalar_type(),
                                            bytes + row * method_.vocabulary() * logits.element_size());
    if (writes_) {
      if (sound) distribution_.compact_into(reference_);
      ids_->write(reference_.ids);
      logs_->write(reference_.logs);
    } else if (ids_) {
      ids_->read(reference_.ids);
      logs_->read(reference_.logs);
    }
    const bool compares = ids_ && !writes_;
    const double surprise = -distribution_.log_probability(next);
    const double divergence = compares ? distribution_.divergence_from(reference_) : 0;
    scores.compared += 1;
    scores.agreeing += sound && (!compares || distribution_.likeliest() == reference_.ids[0]);
    if (sound && std::isfinite(surprise + divergence)) {
      scores.surprise += surprise;
      scores.divergence += divergence;
    } else {
      scores.non_finite += 1;
    }
  }

  TokenMethod& method_;
  const int64_t context_;
  const bool writes_;
  Distribution distribution_;
  CompactDistribution reference_;
  std::optional<Stream> ids_, logs_;
  int64_t inferences_ns_ = 0;
};

}  // namespace

Json score_passages(const Job& job) {
  LoadedProgram program(job, methods_to_generate(job));
  program.load();
  job.enter_phase("create_inputs");
  // Whole chunks are faster, where they give the logits after every token.
  std::optional<TokenMethod> method(std::in_place, job["language_model"]["prefill"], program);
  if (!method->gives_every_row()) method.emplace(job["language_model"]["decode"], program);
  if (!method->is_dynamic() && !method->gives_every_row()) {
    throw Failure(method->name() + " cannot give the logits after a single token");
  }

  job.enter_phase("samples");
  PassageScorer scorer(job, *method);
  Stream passages(job.file("samples.tokens"), "rb"), scores(job.output_path(kScoresFile), "wb");
  const int64_t width = job["quality"]["tokens"].as_int();
  std::vector<int64_t> tokens(static_cast<size_t>(width + method->most_tokens()));
  for (int64_t sample = 0; sample < job["quality"]["samples"].as_int(); ++sample) {
    passages.read(tokens.data(), static_cast<size_t>(width) * sizeof(int64_t));
    const auto end = std::find_if(tokens.begin(), tokens.begin() + width, [](int64_t id) { return id < 0; });
    std::fill(end, tokens.end(), 0);
    const PassageScores found = scorer.score(tokens, end - tokens.begin());
    scores.write(&found, sizeof found);
  }
  scores.finish();
  const std::vector<std::string> columns{"agreeing", "compared", "surprise", "divergence", "non_finite"};
  return program.describe().set("columns", columns).set("inferences_ns", scorer.finish());
}

}  // namespace ptebench
