// A language model's prefill and greedy decoding, with the time of every token and nothing attached.
#include "core/loop.h"
#include "core/pass.h"
#include "language/generator.h"
#include "model/outputs.h"
#include "os/clock.h"
#include "os/process.h"

namespace ptebench {
namespace {

struct Timed {
  int64_t whole_ns = 0;
  int64_t execute_ns = 0;
};

struct Generation {
  std::optional<int64_t> encoder_ns;
  Timed prompt;
  std::vector<int64_t> token_ns;
  int64_t loop_ns = 0;
  int64_t whole_ns = 0;

  Json describe() const {
    return Json::object({{"ttft_ns", encoder_ns.value_or(0) + prompt.whole_ns},
                         {"encoder_ns", encoder_ns},
                         {"prefill_ns", prompt.execute_ns},
                         {"token_ns", token_ns},
                         {"loop_ns", loop_ns}});
  }
};

Timed time_to(Generator& generator, int64_t position) {
  Timed timed;
  const int64_t start = now_ns();
  while (generator.position() < position) {
    generator.set_inputs();
    const int64_t called = now_ns();
    generator.execute();
    timed.execute_ns += now_ns() - called;
    generator.advance();
  }
  timed.whole_ns = now_ns() - start;
  return timed;
}

template <typename AtFirstToken>
Generation generate(Generator& generator, AtFirstToken at_first_token) {
  Generation generation;
  generation.token_ns.reserve(static_cast<size_t>(generator.last_position() - generator.prompt_end()));
  const int64_t start = now_ns();
  generator.rewind_to_prompt();
  const int64_t ready = now_ns();
  if (generator.encode()) generation.encoder_ns = now_ns() - ready;
  generation.prompt = time_to(generator, generator.prompt_end());
  generation.whole_ns = now_ns() - start;
  at_first_token();
  while (generator.position() < generator.last_position()) {
    const Timed token = time_to(generator, generator.position() + 1);
    generation.token_ns.push_back(token.whole_ns);
    generation.loop_ns += token.whole_ns - token.execute_ns;
    generation.whole_ns += token.whole_ns;
  }
  return generation;
}

// The tokens and first logits for a prompt of an export's reference, whatever prompt was measured.
Json run_check(const Job& job, const Json& request, LoadedProgram& program, const std::string& file) {
  Generator generator(job, request, program);
  generator.run_to(generator.prompt_end());
  const Json logits = generator.describe_logits(file);
  generator.run_to(generator.last_position());
  return Json::object({{"token_ids", generator.generated()}, {"logits", logits}});
}

Json run_checks(const Job& job, LoadedProgram& program) {
  if (job["check"].is_null()) return nullptr;
  job.enter_phase("check");
  Json first = run_check(job, job["check"], program, "check_logits.bin"), longer = Json::array();
  for (const Json& request : job["check"]["longer"].items()) {
    const std::string file = "check_logits_" + std::to_string(longer.items().size() + 1) + ".bin";
    longer.push(run_check(job, request, program, file));
  }
  return first.set("longer", longer);
}

Json run_generate(const Job& job) {
  LoadedProgram program(job, methods_to_generate(job));
  program.load();
  note_peak_rss();
  job.enter_phase("create_inputs");
  Generator generator(job, job.spec(), program);
  job.enter_phase("depth");
  generator.run_to(generator.prompt_start());

  job.enter_phase("first_inference");
  Json logits;
  const Generation first =
      generate(generator, [&] { logits = generator.describe_logits(output_file(job, 0)); });
  const std::vector<int64_t> token_ids = generator.generated();
  warm_up(job, first.whole_ns, [&] { return generate(generator, [] {}).whole_ns; });

  std::vector<Generation> runs;
  bool repeatable = true;
  measure(job, [&] {
    runs.push_back(generate(generator, [] {}));
    repeatable = repeatable && generator.generated() == token_ids;
    return runs.back().whole_ns;
  });
  const std::optional<int64_t> peak = peak_rss_bytes();  // before the result takes memory of its own

  Json described = Json::array();
  for (const Generation& run : runs) described.push(run.describe());
  Json result = program.describe().update(generator.describe_inputs());
  result.set("outputs", Json::array().push(logits)).set("peak_rss_bytes", peak);
  result.set("timed_outputs", count_non_finite(generator.latest_method().method()));
  result.set(
      "generation",
      Json::object(
          {{"depth", generator.prompt_start()},
           {"prompt_tokens", generator.prompt_end() - generator.prompt_start() - generator.encoder_tokens()},
           {"encoder_tokens", generator.encoder_tokens()},
           {"chunk_tokens", generator.call_at(generator.prompt_start()).end - generator.prompt_start()},
           {"generate_tokens", token_ids.size()},
           {"prefill_calls", generator.prefill_calls()},
           {"token_ids", token_ids},
           {"repeatable", repeatable},
           {"first", first.describe()},
           {"runs", described}}));
  return result.set("check", run_checks(job, program));
}

const PassRegistration kGenerate("generate", run_generate);

}  // namespace
}  // namespace ptebench
