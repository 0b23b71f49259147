#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "cold/cold_files.h"
#include "os/page_cache.h"

namespace ptebench {
namespace {

constexpr uintmax_t kLargestAlwaysCopied = 64 << 20;

bool lives_in_memory(const std::filesystem::path& path) {
  struct statfs system{};
  if (statfs(path.c_str(), &system) != 0) return false;
  const auto type = static_cast<uint32_t>(system.f_type);
  return type == TMPFS_MAGIC || type == RAMFS_MAGIC;
}

bool share_storage(const std::filesystem::path& one, const std::filesystem::path& other) {
  struct stat first{}, second{};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 && first.st_dev == second.st_dev;
}

}  // namespace

ColdFiles::ColdFiles(const std::filesystem::path& parent) {
  if (lives_in_memory(parent)) {
    throw NoColdStart("the device's `workdir` is in memory (tmpfs), so nothing there is read from storage");
  }
  std::string name = parent / "cold.XXXXXX";
  if (!mkdtemp(name.data()))
    throw NoColdStart(std::string("cannot copy the runner: ") + std::strerror(errno));
  folder_ = name;
}

ColdFiles::~ColdFiles() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
  for (const std::string& path : dropped_in_place_) cache_in_single_pages(path);
}

std::string ColdFiles::copy(const std::filesystem::path& file, const std::string& name) {
  const std::filesystem::path target = folder_ / name;
  std::filesystem::create_directories(target.parent_path());
  std::filesystem::copy_file(file, target);
  if (!drop_from_cache(target)) {
    throw NoColdStart("the file system of the device's `workdir` kept pages that it was asked to drop");
  }
  return target;
}

std::string ColdFiles::model(const std::filesystem::path& file, const std::string& name) {
  if (lives_in_memory(file))
    throw NoColdStart("the model is in memory (tmpfs), so it is not read from storage");
  const bool copy_is_alike = share_storage(file, folder_);
  if (!copy_is_alike || std::filesystem::file_size(file) > kLargestAlwaysCopied) {
    if (drop_from_cache(dropped_in_place_.emplace_back(file))) return file;
  }
  if (copy_is_alike) return copy(file, name);
  throw NoColdStart(
      "the model's pages were not seen to go: another process maps it, or another user owns it");
}

}  // namespace ptebench
