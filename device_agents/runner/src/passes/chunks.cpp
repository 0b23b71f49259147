// Finds the longest chunks in which a prompt gives the logits that its tokens give one at a time. A cache
// that is a ring, for one, can overwrite entries that a long chunk still needs.
#include <algorithm>
#include <cmath>
#include <functional>

#include "core/pass.h"
#include "language/generator.h"
#include "os/clock.h"

namespace ptebench {
namespace {

constexpr size_t kLogitsKept = 512;  // of each position
// Where rounding is coarse, two tokens a call show how much of a difference it makes alone.
constexpr double kOverRounding = 3, kMostRounding = 0.25;

using Logits = std::vector<float>;

Logits some_logits(const Generator& generator) {
  const Logits all = generator.latest_logits();
  const size_t stride = 1 + (all.size() - 1) / kLogitsKept;
  Logits some;
  for (size_t i = 0; i < all.size(); i += stride) some.push_back(all[i]);
  return some;
}

// Relative to the spread of the expected ones, since a shift of all logits alike means nothing.
double difference(const Logits& found, const Logits& expected) {
  double count = 0, sum = 0, squares = 0, error = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double one = found[i], other = expected[i];
    if (std::isfinite(one) != std::isfinite(other)) return HUGE_VAL;
    if (!std::isfinite(one) || (one == other && other < -1e4)) continue;  // a token that is ruled out
    count += 1;
    sum += other;
    squares += other * other;
    error += (one - other) * (one - other);
  }
  return error == 0 ? 0 : std::sqrt(error / std::max(squares - sum * sum / count, 1e-30));
}

// On a newly loaded program, whose state is clean. `go_on` sees the generator after each call.
void prefill(const Job& job, int64_t chunk, const std::function<bool(const Generator&)>& go_on) {
  LoadedProgram program(job, methods_to_generate(job));
  program.load();
  job.enter_phase("check");
  Generator generator(job, job.spec(), program);
  generator.limit_chunks(chunk);
  do {
    generator.run_to(generator.position() + 1);
  } while (go_on(generator) && generator.position() < generator.prompt_end());
}

// The logits after each token, as far as the budget lasts.
std::vector<Logits> one_at_a_time(const Job& job) {
  const double end_ns = static_cast<double>(now_ns()) + job["budget_s"].as_double() * 1e9;
  std::vector<Logits> logits;
  prefill(job, 1, [&](const Generator& generator) {
    logits.push_back(some_logits(generator));
    return static_cast<double>(now_ns()) < end_ns;
  });
  return logits;
}

double worst_difference(const Job& job, int64_t chunk, const std::vector<Logits>& expected) {
  double worst = 0;
  prefill(job, chunk, [&](const Generator& generator) {
    const auto seen = static_cast<size_t>(generator.position());
    if (seen > expected.size()) return false;
    worst = std::max(worst, difference(some_logits(generator), expected[seen - 1]));
    return true;
  });
  return worst;
}

int64_t power_of_two_below(int64_t number) {
  int64_t power = 1;
  while (2 * power < number) power *= 2;
  return power;
}

Json run_chunks(const Job& job) {
  const std::vector<Logits> expected = one_at_a_time(job);
  const int64_t longest = job["longest_chunk"].as_int();
  double tolerance = job["tolerance"].as_double();
  double found = worst_difference(job, longest, expected);
  if (found > tolerance && job["coarse"].bool_or(false)) {
    const double rounding = worst_difference(job, 2, expected);
    if (rounding <= kMostRounding) tolerance = std::max(tolerance, kOverRounding * rounding);
  }
  Json result = Json::object({{"checked_tokens", expected.size()}, {"difference", found}});
  int64_t chunk = longest;
  while (found > tolerance) {
    chunk = power_of_two_below(chunk);
    found = chunk == 1 ? 0 : worst_difference(job, chunk, expected);
  }
  if (chunk < longest) result.set("adapted", Json::object({{"chunk_tokens", chunk}}));
  return result;
}

const PassRegistration kChunks("chunks", run_chunks);

}  // namespace
}  // namespace ptebench
