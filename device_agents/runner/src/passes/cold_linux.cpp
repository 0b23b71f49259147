// Starts a fresh runner with none of its own pages or the model's in memory, and times it to its first
// output.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "cold/cold_files.h"
#include "core/files.h"
#include "core/model_roles.h"
#include "core/pass.h"
#include "core/result.h"
#include "os/clock.h"

namespace ptebench {
namespace {

constexpr int kNotStarted = 127;

// Not from /proc/self/exe, which in a portable bundle is the loader.
std::filesystem::path own_bundle() {
  Dl_info program{};
  dladdr(reinterpret_cast<void*>(&own_bundle), &program);
  return std::filesystem::absolute(program.dli_fname ? program.dli_fname : "").parent_path().parent_path();
}

// The host cannot know where the copy of the bundle will be, and writes a mark in its place.
std::string placed(const Json& word, const Job& job, const std::string& bundle) {
  std::string text = word.as_string();
  const std::string& mark = job["bundle_mark"].as_string();
  const size_t at = text.find(mark);
  return at == std::string::npos ? text : text.replace(at, mark.size(), bundle);
}

// Returns the path of the fresh process's job.
std::string stage_cold_start(const Job& job, ColdFiles& cold) {
  Json files = Json::object();
  for (const Json::Member& file : job["files"].members()) files.set(file.key, job.file(file.key));
  for (const std::string& role : model_roles(job)) files.set(role, cold.model(job.file(role), role));
  for (const Json& name : job["bundle_files"].items()) {
    cold.copy(own_bundle() / name.as_string(), "bundle/" + name.as_string());
  }
  Json spec = job.spec();
  spec.set("pass", "first_output").set("files", files).set("deadline_s", job["start_deadline_s"]);
  const std::string path = cold.folder() / "job.json";
  write_file_atomically(path, spec.dump());
  return path;
}

// Returns the time at which it began.
int64_t run_fresh_process(const Job& job, const std::string& bundle, const std::string& job_path) {
  for (const Json::Member& variable : job["variables"].members()) {
    setenv(variable.key.c_str(), placed(variable.value, job, bundle).c_str(), 1);
  }
  std::vector<std::string> words;
  for (const Json& word : job["command"].items()) words.push_back(placed(word, job, bundle));
  words.push_back(job_path);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // Not posix_spawn, which Android has only from version 9.
  const int64_t began_ns = now_ns();
  const pid_t child = vfork();
  if (child == 0) {
    execv(arguments[0], arguments.data());
    _exit(kNotStarted);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) {
    throw NoColdStart(std::string("cannot start a process: ") + std::strerror(errno));
  }
  if (WIFSIGNALED(status)) {
    throw Failure(std::string("the fresh process was ended by a signal: ") + strsignal(WTERMSIG(status)),
                  "Run the timing pass, which tells more of a crash.");
  }
  if (WEXITSTATUS(status) == kNotStarted)
    throw NoColdStart("no program can start from the device's `workdir`");
  return began_ns;
}

Json measure_cold_start(const Job& job) {
  // Beside the job's folder, all of which is pulled. The agent clears the one around it, also after a kill.
  ColdFiles cold(std::filesystem::absolute(job.output_path("..")));
  const std::string job_path = stage_cold_start(job, cold);
  job.enter_phase("cold_start");
  const int64_t began_ns = run_fresh_process(job, cold.folder() / "bundle", job_path);

  if (!std::filesystem::exists(cold.folder() / kResultFile))
    throw NoColdStart("the fresh process left no result");
  Json result = Json::parse(read_file(cold.folder() / kResultFile));
  if (result["timed_out"].bool_or(false)) throw NoColdStart("it took longer than --timeout");
  if (!result["error"].is_null()) throw Failure(result["error"].as_string(), result["remedy"].string_or(""));
  if (!result["adapted"].is_null()) throw Retry(Failure("the fresh process started over"), result["adapted"]);
  return result.set("pass", job["pass"]).set("starting_ns", result["ready_ns"].as_int() - began_ns);
}

Json run_cold(const Job& job) {
  for (const std::string& role : model_roles(job)) {
    if (access(job.file(role).c_str(), R_OK) != 0) throw Failure("cannot open " + job.file(role));
  }
  try {
    return measure_cold_start(job);
  } catch (const NoColdStart& obstacle) {
    return Json::object({{"obstacle", obstacle.what()}});
  } catch (const std::filesystem::filesystem_error& error) {
    return Json::object({{"obstacle", "cannot copy its files on the device: " + error.code().message()}});
  }
}

const PassRegistration kCold("cold", run_cold);

}  // namespace
}  // namespace ptebench
