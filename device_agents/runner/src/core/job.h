#pragma once

#include <string>
#include <string_view>

#include "core/failure.h"
#include "core/json.h"

namespace ptebench {

// The job file, and the folder that it is in.
class Job {
 public:
  explicit Job(const std::string& job_path);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  const Json& operator[](std::string_view key) const { return spec_[key]; }
  const Json& spec() const { return spec_; }

  // The path of a file that the job was given, by its role.
  std::string file(std::string_view role) const;

  // Where to write `name`, so that it is pulled with the result.
  std::string output_path(std::string_view name) const;

  // Records what the runner is doing, for the report of a crash. Writes a file, and allocates nothing.
  void enter_phase(const char* name) const;

  void adapt(const Json& changes) { spec_.update(changes); }

 private:
  Json spec_;
  std::string folder_;
  std::string phase_path_;
};

// A failure that other settings may avoid: the pass starts over, with `changes` made to the job.
class Retry : public Failure {
 public:
  Retry(const Failure& cause, Json changes) : Failure(cause), changes_(std::move(changes)) {}

  const Json& changes() const { return changes_; }

 private:
  Json changes_;
};

}  // namespace ptebench
