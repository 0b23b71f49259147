#include "quality/streams.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/failure.h"

namespace ptebench {
namespace {

template <typename T>
void convert_to_floats(const void* numbers, size_t count, float* floats) {
  const T* first = static_cast<const T*>(numbers);
  std::transform(first, first + count, floats, [](T number) { return static_cast<float>(number); });
}

Failure unwritten(const std::string& path) {
  return Failure("cannot write " + path + ": " + std::strerror(errno), "Free some space on the device.");
}

}  // namespace

Stream::Stream(const std::string& path, const char* mode)
    : path_(path), file_(std::fopen(path.c_str(), mode)) {
  if (!file_) throw Failure("cannot open " + path + ": " + std::strerror(errno));
}

void Stream::read(void* data, size_t size) {
  if (std::fread(data, 1, size, file_.get()) != size) throw Failure(path_ + " ends before its last sample");
}

void Stream::write(const void* data, size_t size) {
  if (std::fwrite(data, 1, size, file_.get()) != size) throw unwritten(path_);
}

void Stream::finish() {
  if (std::fflush(file_.get()) != 0) throw unwritten(path_);
}

void to_floats(ScalarType type, const void* numbers, size_t count, float* floats) {
  switch (type) {
    case ScalarType::Float:
      return convert_to_floats<float>(numbers, count, floats);
    case ScalarType::Double:
      return convert_to_floats<double>(numbers, count, floats);
    case ScalarType::Half:
      return convert_to_floats<executorch::aten::Half>(numbers, count, floats);
    case ScalarType::BFloat16:
      return convert_to_floats<executorch::aten::BFloat16>(numbers, count, floats);
    case ScalarType::Bool:
    case ScalarType::Byte:
      return convert_to_floats<uint8_t>(numbers, count, floats);
    case ScalarType::Char:
      return convert_to_floats<int8_t>(numbers, count, floats);
    case ScalarType::Short:
      return convert_to_floats<int16_t>(numbers, count, floats);
    case ScalarType::Int:
      return convert_to_floats<int32_t>(numbers, count, floats);
    case ScalarType::Long:
      return convert_to_floats<int64_t>(numbers, count, floats);
    default:
      throw Failure("the quality of " + dtype_name(type) + " outputs cannot be measured");
  }
}

}  // namespace ptebench
