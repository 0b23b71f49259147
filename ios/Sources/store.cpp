#include "store.h"

#include <CommonCrypto/CommonDigest.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

namespace ptebench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIncoming = "incoming-";

std::string sha256_of(const fs::path& path) {
  CC_SHA256_CTX context;
  CC_SHA256_Init(&context);
  std::ifstream file(path, std::ios::binary);
  std::vector<char> block(1 << 20);
  while (file.read(block.data(), static_cast<std::streamsize>(block.size())).gcount() > 0) {
    CC_SHA256_Update(&context, block.data(), static_cast<CC_LONG>(file.gcount()));
  }
  unsigned char digest[CC_SHA256_DIGEST_LENGTH];
  CC_SHA256_Final(digest, &context);
  char hex[2 * sizeof digest + 1];
  for (size_t i = 0; i < sizeof digest; ++i) std::snprintf(hex + 2 * i, 3, "%02x", digest[i]);
  return hex;
}

std::vector<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

}  // namespace

Store::Store(fs::path folder) : folder_(std::move(folder)) {
  fs::create_directories(folder_);
}

std::vector<std::string> Store::hashes() const {
  std::vector<std::string> names;
  for (const fs::path& file : files_in(folder_)) names.push_back(file.filename());
  return names;
}

void Store::accept_from(const fs::path& folder) const {
  for (const fs::path& file : files_in(folder)) {
    const std::string name = file.filename();
    if (name.rfind(kIncoming, 0) != 0) continue;
    const std::string hash = name.substr(kIncoming.size());
    if (sha256_of(file) == hash) {
      fs::rename(file, path(hash));
    } else {
      fs::remove(file);
    }
  }
}

void Store::trim(const Json& keep, int64_t limit) const {
  std::vector<fs::path> others;
  int64_t total = 0;
  for (const fs::path& file : files_in(folder_)) {
    total += static_cast<int64_t>(fs::file_size(file));
    const auto names_it = [&](const Json& hash) { return file.filename() == hash.as_string(); };
    if (std::any_of(keep.items().begin(), keep.items().end(), names_it)) {
      fs::last_write_time(file, fs::file_time_type::clock::now());
    } else {
      others.push_back(file);
    }
  }
  std::sort(others.begin(), others.end(), [](const fs::path& a, const fs::path& b) {
    return fs::last_write_time(a) < fs::last_write_time(b);
  });
  for (const fs::path& file : others) {
    if (total <= limit) break;
    total -= static_cast<int64_t>(fs::file_size(file));
    fs::remove(file);
  }
}

}  // namespace ptebench
