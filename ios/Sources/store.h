#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/json.h"

namespace ptebench {

// Models and inputs, named by their SHA-256. A file gets in only once its hash has been checked here.
class Store {
 public:
  explicit Store(std::filesystem::path folder);

  std::filesystem::path path(const std::string& hash) const { return folder_ / hash; }
  std::vector<std::string> hashes() const;

  // Takes each whole `incoming-HASH` from the folder, and deletes the others.
  void accept_from(const std::filesystem::path& folder) const;

  // Removes the files that were wanted longest ago, but none of `keep`, until at most `limit` bytes remain.
  void trim(const Json& keep, int64_t limit) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace ptebench
