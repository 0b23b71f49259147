#pragma once

#include <cstdio>
#include <memory>

#include "core/job.h"

namespace ptebench {

// One JSON value a line, written at once: it takes no memory, and outlasts a process that is killed.
class LineLog {
 public:
  LineLog(const Job& job, const std::string& name)
      : path_(job.output_path(name)), file_(std::fopen(path_.c_str(), "w")) {
    if (!file_) throw unwritable();
  }

  void add(const Json& value) {
    if (std::fputs((value.dump() + "\n").c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) {
      throw unwritable();
    }
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  Failure unwritable() const { return Failure("cannot write " + path_, "Free some space on the device."); }

  const std::string path_;
  const std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace ptebench
