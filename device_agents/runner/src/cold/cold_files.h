// The files of a cold start, with none of their pages in memory. Linux only.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace ptebench {

// Why this device gives no cold start. It is no failure of the model.
struct NoColdStart : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A page that any process maps cannot be dropped, and one that is dropped is missed by all who use its file.
// So a cold start runs from copies that nobody else has open. Throws NoColdStart or filesystem_error.
class ColdFiles {
 public:
  explicit ColdFiles(const std::filesystem::path& parent);
  ColdFiles(const ColdFiles&) = delete;
  ~ColdFiles();  // removes the copies, and reads back what was dropped in place

  const std::filesystem::path& folder() const { return folder_; }

  // Both return the path to use. A large model is dropped where it lies, if it can be.
  std::string copy(const std::filesystem::path& file, const std::string& name);
  std::string model(const std::filesystem::path& file, const std::string& name);

 private:
  std::filesystem::path folder_;
  std::vector<std::string> dropped_in_place_;
};

}  // namespace ptebench
