#include "model/state.h"

#include <string>

#include "core/runtime.h"

namespace ptebench {

std::vector<Buffer> allocate_mutable_buffers(executorch::runtime::Method& method) {
  std::vector<Buffer> buffers;
  const auto meta = method.method_meta();
  for (size_t i = 0, count = meta.num_attributes(); i < count; ++i) {
    const auto info = meta.attribute_tensor_meta(i);
    if (!info.ok()) throw Failure(explain("cannot read attribute " + std::to_string(i), info.error()));
    if (info->is_memory_planned()) continue;
    const std::string name(info->name());
    const auto tensor = method.get_attribute(name);
    if (!tensor.ok()) throw Failure(explain("cannot give memory to " + name, tensor.error()));
    if (tensor->const_data_ptr()) continue;  // a weight from a .ptd
    tensor->unsafeGetTensorImpl()->set_data(buffers.emplace_back(info->nbytes()).data());
  }
  return buffers;
}

}  // namespace ptebench
