// The operators and tensors of an XNNPACK runtime, as XNNPACK rewrote them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/json.h"

namespace ptebench {

class XnnpackGraph {
 public:
  XnnpackGraph() = default;

  // Right after `runtime` was made from `subgraph`.
  XnnpackGraph(void* runtime, void* subgraph);

  // {operators: [{name, inputs, outputs}], values: [{id, dtype, shape, constant}]}, with the shapes of the
  // latest call. Null where this XNNPACK does not tell, or where its account does not fit `names`.
  Json describe(const std::vector<std::string>& names) const;

 private:
  struct Node {
    std::vector<size_t> inputs, outputs;
  };
  struct Value {
    std::string dtype;
    std::vector<size_t> shape;  // the upper bound
    bool constant;
  };

  void read(const std::string& listing);
  void find_shapes(void* runtime);
  bool holds_shapes(const size_t* words, size_t stride) const;

  std::vector<Node> nodes_;
  std::map<size_t, Value> values_;
  size_t value_count_ = 0;          // with those that are no longer used
  const size_t* shapes_ = nullptr;  // the runtime's own: for each value, its rank and then its sizes
  size_t stride_ = 0;
};

}  // namespace ptebench
