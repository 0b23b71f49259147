#pragma once

#include <stdexcept>
#include <string>

namespace ptebench {

// Ends the job. The cause and the next step become the result's `error` and `remedy`.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, std::string remedy = "")
      : std::runtime_error(message), remedy_(std::move(remedy)) {}

  const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

}  // namespace ptebench
