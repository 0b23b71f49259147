#include "core/job.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "core/files.h"

namespace ptebench {

Job::Job(const std::string& job_path)
    : spec_(Json::parse(read_file(job_path))),
      folder_(job_path.substr(0, job_path.rfind('/') + 1)),
      phase_path_(output_path("phase")) {
  if (!spec_.is_object()) throw Failure(job_path + " is not a job file");
}

std::string Job::file(std::string_view role) const {
  const std::string path = spec_["files"][role].string_or("");
  if (path.empty()) throw Failure("the job names no file for \"" + std::string(role) + "\"");
  return path[0] == '/' ? path : folder_ + path;
}

std::string Job::output_path(std::string_view name) const {
  return folder_ + std::string(name);
}

void Job::enter_phase(const char* name) const {
  // Overwritten in place: ext4 flushes a file to disk when it is emptied and rewritten.
  const int file = open(phase_path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return;
  const ssize_t length = write(file, name, std::strlen(name));
  [[maybe_unused]] const bool recorded = length > 0 && ftruncate(file, length) == 0;
  close(file);
}

}  // namespace ptebench
