#include "request.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "core/files.h"
#include "core/json.h"
#include "ptebench_runner.h"
#include "store.h"

namespace ptebench {
namespace {

namespace fs = std::filesystem;

std::string signal_path;

// Only one of the host's tools tells how an app ended.
void record_signal(int number) {
  const char digits[] = {static_cast<char>('0' + number / 10), static_cast<char>('0' + number % 10)};
  const int file = open(signal_path.c_str(), O_WRONLY | O_CREAT, 0666);
  [[maybe_unused]] const bool recorded = write(file, digits, sizeof digits) > 0;
  raise(number);
}

void record_crashes_in(const fs::path& path) {
  signal_path = path;
  struct sigaction action{};
  action.sa_handler = record_signal;
  action.sa_flags = SA_RESETHAND;
  for (const int number : {SIGILL, SIGTRAP, SIGABRT, SIGFPE, SIGBUS, SIGSEGV, SIGSYS}) {
    sigaction(number, &action, nullptr);
  }
}

Json sizes_of_files(const fs::path& folder) {
  Json sizes = Json::object();
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file())
      sizes.set(entry.path().lexically_relative(folder).string(), entry.file_size());
  }
  return sizes;
}

// Adds `status` and `files` to the report.
void run_job(Json job, const Store& store, const fs::path& folder, Json& report) {
  Json files = Json::object();
  for (const Json::Member& file : job["files"].members()) {
    const fs::path path = store.path(file.value.as_string());
    if (!fs::exists(path)) return;  // iOS empties caches when storage runs low; the host sends it again
    files.set(file.key, path.string());
  }
  fs::create_directories(folder);
  write_file_atomically(folder / "job.json", job.set("files", files).dump());
  record_crashes_in(folder / "signal");
  const int log = open((folder / "runner.log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0666);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);

  report.set("status", ptebench_run((folder / "job.json").c_str()));
  std::fflush(nullptr);
  report.set("files", sizes_of_files(folder));
}

int serve(const fs::path& home, const std::string& token) {
  const fs::path documents = home / "Documents", jobs = documents / "jobs";
  const fs::path request_path = documents / ("request-" + token);
  const Json request = Json::parse(read_file(request_path));
  fs::remove(request_path);

  Json report = Json::object({{"token", token}, {"pid", getpid()}});
  const auto write_report = [&] { write_file_atomically(documents / "report.json", report.dump()); };
  try {
    fs::remove_all(jobs);
    write_report();
    const Store store(home / "Library/Caches/store");
    if (request["job"].is_null()) {
      store.accept_from(documents);
      store.trim(request["keep"], request["limit"].as_int());
    } else {
      run_job(request["job"], store, jobs / token, report);
    }
    report.set("stored", store.hashes());
  } catch (const std::exception& error) {
    report.set("error", error.what());
  }
  write_report();
  return static_cast<int>(report["status"].int_or(0));
}

}  // namespace
}  // namespace ptebench

int ptebench_serve_request(const char* home, const char* token) {
  try {
    return ptebench::serve(home, token);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
