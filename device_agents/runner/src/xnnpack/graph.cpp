#include "xnnpack/graph.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "os/process.h"
#include "xnnpack/library.h"

namespace ptebench {
namespace {

constexpr size_t kHighestRank = 6;
constexpr size_t kLargestValueWords = 64;
constexpr size_t kValuesWord = 3;  // of a runtime; their count follows

// XNNPACK's own listing of a subgraph. It writes some flags to standard error whatever the stream.
std::string listing_of(void* subgraph) {
  auto* const print = xnnpack::find<void(const char*, size_t, void*, FILE*)>("xnn_subgraph_log_impl");
  char* text = nullptr;
  size_t size = 0;
  FILE* const stream = print ? open_memstream(&text, &size) : nullptr;
  if (!stream) return "";
  const int errors = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDERR_FILENO);
  print("", 0, subgraph, stream);
  dup2(errors, STDERR_FILENO);
  close(errors);
  close(nowhere);
  std::fclose(stream);
  std::string listing(text, size);
  std::free(text);
  return listing;
}

// The numbers of "KEY[1, 2, 3]".
std::vector<size_t> list_after(const std::string& line, const std::string& key) {
  std::vector<size_t> numbers;
  const size_t start = line.find(key);
  if (start == std::string::npos) return numbers;
  std::istringstream items(line.substr(start + key.size()));
  char separator = ',';
  for (size_t number; separator == ',' && items >> number >> separator;) numbers.push_back(number);
  return numbers;
}

}  // namespace

XnnpackGraph::XnnpackGraph(void* runtime, void* subgraph) {
  read(listing_of(subgraph));
  if (!values_.empty() && values_.rbegin()->first < value_count_) find_shapes(runtime);
}

void XnnpackGraph::read(const std::string& listing) {
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    size_t id = 0;
    char dtype[32];
    if (std::sscanf(line.c_str(), ":0: Subgraph %*s with %*u nodes and %zu values", &value_count_) == 1)
      continue;
    if (std::sscanf(line.c_str(), " %zu: dtype=%31[^,]", &id, dtype) == 2) {
      values_[id] = {dtype, list_after(line, ", shape=["), line.find(", static") != std::string::npos};
    } else if (std::sscanf(line.c_str(), " %zu:", &id) == 1) {
      nodes_.push_back({list_after(line, ", inputs=["), list_after(line, ", outputs=[")});
    }
  }
}

// No call gives an inner tensor's present shape, and a value's layout differs between versions. One is
// believed only if it gives every shape that was listed.
void XnnpackGraph::find_shapes(void* runtime) {
  const auto* const words = static_cast<const size_t*>(runtime);
  if (block_size(runtime) < (kValuesWord + 2) * sizeof(size_t) || words[kValuesWord + 1] != value_count_)
    return;
  auto* const array = reinterpret_cast<size_t*>(words[kValuesWord]);
  const size_t widest = std::min(block_size(array) / sizeof(size_t) / value_count_, kLargestValueWords);
  for (size_t stride = widest; stride > kHighestRank; --stride) {
    for (size_t offset = 0; offset + kHighestRank < stride; ++offset) {
      if (!holds_shapes(array + offset, stride)) continue;
      shapes_ = array + offset;
      stride_ = stride;
      return;
    }
  }
}

bool XnnpackGraph::holds_shapes(const size_t* words, size_t stride) const {
  return std::all_of(values_.begin(), values_.end(), [&](const auto& entry) {
    const size_t* const shape = words + entry.first * stride;
    const std::vector<size_t>& listed = entry.second.shape;
    return listed.size() <= kHighestRank && shape[0] == listed.size() &&
           std::equal(listed.begin(), listed.end(), shape + 1);
  });
}

Json XnnpackGraph::describe(const std::vector<std::string>& names) const {
  if (!shapes_ || nodes_.size() != names.size()) return nullptr;
  Json operators = Json::array(), values = Json::array();
  for (size_t i = 0; i < nodes_.size(); ++i) {
    operators.push(
        Json::object({{"name", names[i]}, {"inputs", nodes_[i].inputs}, {"outputs", nodes_[i].outputs}}));
  }
  for (const auto& [id, value] : values_) {
    const size_t* const shape = shapes_ + id * stride_;
    const std::vector<size_t> sizes(shape + 1, shape + 1 + std::min(shape[0], kHighestRank));
    values.push(
        Json::object({{"id", id}, {"dtype", value.dtype}, {"shape", sizes}, {"constant", value.constant}}));
  }
  return Json::object({{"operators", operators}, {"values", values}});
}

}  // namespace ptebench
