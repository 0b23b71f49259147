#include "model/state.h"

#include "core/runtime.h"

namespace ptebench {

void provide_mutable_buffers(executorch::runtime::Method& method, std::map<std::string, Buffer>& buffers) {
  const auto meta = method.method_meta();
  for (size_t i = 0, count = meta.num_attributes(); i < count; ++i) {
    const auto info = meta.attribute_tensor_meta(i);
    if (!info.ok()) throw Failure(explain("cannot read attribute " + std::to_string(i), info.error()));
    if (info->is_memory_planned()) continue;
    const std::string name(info->name());
    const auto tensor = method.get_attribute(name);
    if (!tensor.ok()) throw Failure(explain("cannot give memory to " + name, tensor.error()));
    if (tensor->const_data_ptr()) continue;  // a weight from a .ptd
    const Buffer& buffer = buffers.try_emplace(name, info->nbytes()).first->second;
    if (buffer.size() != info->nbytes())
      throw Failure("the methods cannot share " + name + ": its sizes differ");
    tensor->unsafeGetTensorImpl()->set_data(buffer.data());
  }
}

}  // namespace ptebench
