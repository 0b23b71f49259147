#include "tracing/etdump_writer.h"

#include <cstring>
#include <initializer_list>
#include <map>
#include <utility>

namespace ptebench {
namespace {

// A field of a table: its slot in etdump_schema_flatcc.fbs, and its offset in the table as written here.
struct Field {
  uint16_t slot;
  uint16_t offset;
};

// The tables that are written. Each starts with 4 bytes that lead to its vtable.
constexpr Field kDumpBlocks{1, 4};
constexpr Field kBlockName{0, 4}, kBlockAllocators{2, 8}, kBlockEvents{3, 12};
constexpr Field kAllocatorName{0, 4};
constexpr Field kEventProfile{0, 4}, kEventAllocation{1, 4};
constexpr Field kAllocatorId{0, 4}, kAllocationSize{1, 8};
constexpr Field kChain{1, 4}, kStart{6, 8}, kEnd{7, 16}, kInstruction{2, 24};
constexpr Field kName{0, 28}, kDelegateId{3, 28}, kDelegateName{4, 28}, kDelegateMetadata{5, 32};

// Builds a little-endian FlatBuffer from front to back. References point forward, so a parent is written
// first and linked to each child afterwards. Strings come last, each only once.
class Builder {
 public:
  struct Layout {
    size_t vtable;
    uint16_t size;
  };

  Layout layout(uint16_t table_size, std::initializer_list<Field> fields) {
    constexpr uint16_t kSlots = 8;
    constexpr uint16_t kVtableSize = 4 + 2 * kSlots;
    const size_t vtable = reserve(kVtableSize, 2);
    put<uint16_t>(vtable, kVtableSize);
    put<uint16_t>(vtable + 2, table_size);
    for (const Field& field : fields) put<uint16_t>(vtable + 4 + 2 * field.slot, field.offset);
    return {vtable, table_size};
  }

  size_t table(size_t reference, const Layout& layout) {
    const size_t position = reserve(layout.size, 8);
    put<int32_t>(position, static_cast<int32_t>(position - layout.vtable));
    link(reference, position);
    return position;
  }

  // Returns the position of the first of `count` references.
  size_t vector(size_t reference, size_t count) {
    const size_t position = reserve(4 + 4 * count, 4);
    put<uint32_t>(position, static_cast<uint32_t>(count));
    link(reference, position);
    return position + 4;
  }

  void string(size_t reference, const std::string& text) { strings_[text].push_back(reference); }

  size_t reserve(size_t size, size_t alignment) {
    const size_t position = (bytes_.size() + alignment - 1) / alignment * alignment;
    bytes_.resize(position + size);
    return position;
  }

  template <typename T>
  void put(size_t position, T value) {
    std::memcpy(&bytes_[position], &value, sizeof value);
  }

  std::string finish() {
    for (const auto& [text, references] : strings_) {
      const size_t position = reserve(4 + text.size() + 1, 4);
      put<uint32_t>(position, static_cast<uint32_t>(text.size()));
      bytes_.replace(position + 4, text.size(), text);
      for (size_t reference : references) link(reference, position);
    }
    reserve(0, 8);
    put<uint32_t>(0, static_cast<uint32_t>(bytes_.size() - 4));
    bytes_.replace(8, 4, "ED00");
    return std::move(bytes_);
  }

  static constexpr size_t kRoot = 4;

 private:
  void link(size_t reference, size_t target) {
    put<uint32_t>(reference, static_cast<uint32_t>(target - reference));
  }

  std::string bytes_ = std::string(12, '\0');  // the size, the root's reference and the identifier
  std::map<std::string, std::vector<size_t>> strings_;
};

class Serializer {
 public:
  std::string run(const std::vector<EventBlock>& blocks) {
    size_t reference = out_.vector(out_.table(Builder::kRoot, dump_) + kDumpBlocks.offset, blocks.size());
    for (const EventBlock& block : blocks) {
      write(reference, block);
      reference += 4;
    }
    return out_.finish();
  }

 private:
  void write(size_t reference, const EventBlock& block) {
    const size_t table = out_.table(reference, block_);
    out_.string(table + kBlockName.offset, block.name);
    size_t item = out_.vector(table + kBlockAllocators.offset, block.allocators.size());
    for (const std::string& allocator : block.allocators) {
      out_.string(out_.table(item, allocator_) + kAllocatorName.offset, allocator);
      item += 4;
    }
    item = out_.vector(table + kBlockEvents.offset, block.events.size());
    for (const auto& event : block.events) {
      if (const auto* profile = std::get_if<ProfileEvent>(&event)) write(item, *profile);
      if (const auto* allocation = std::get_if<AllocationEvent>(&event)) write(item, *allocation);
      item += 4;
    }
  }

  void write(size_t reference, const ProfileEvent& event) {
    const bool numbered = event.in_delegate && event.name.empty();
    const Builder::Layout& layout = numbered ? numbered_ : event.in_delegate ? named_ : profile_;
    const size_t table = out_.table(out_.table(reference, holds_profile_) + kEventProfile.offset, layout);
    out_.put(table + kChain.offset, event.chain);
    out_.put(table + kInstruction.offset, event.instruction);
    out_.put(table + kStart.offset, event.start_ns);
    out_.put(table + kEnd.offset, event.end_ns);
    if (numbered) {
      out_.put(table + kDelegateId.offset, event.delegate_id);
    } else {
      out_.string(table + (event.in_delegate ? kDelegateName : kName).offset, event.name);
    }
    if (event.in_delegate) out_.string(table + kDelegateMetadata.offset, event.delegate_metadata);
  }

  void write(size_t reference, const AllocationEvent& event) {
    const size_t holder = out_.table(reference, holds_allocation_);
    const size_t table = out_.table(holder + kEventAllocation.offset, allocation_);
    out_.put(table + kAllocatorId.offset, event.allocator);
    out_.put(table + kAllocationSize.offset, event.size);
  }

  Builder out_;
  const Builder::Layout dump_ = out_.layout(8, {kDumpBlocks});
  const Builder::Layout block_ = out_.layout(16, {kBlockName, kBlockAllocators, kBlockEvents});
  const Builder::Layout allocator_ = out_.layout(8, {kAllocatorName});
  const Builder::Layout holds_profile_ = out_.layout(8, {kEventProfile});
  const Builder::Layout holds_allocation_ = out_.layout(8, {kEventAllocation});
  const Builder::Layout allocation_ = out_.layout(16, {kAllocatorId, kAllocationSize});
  const Builder::Layout profile_ = out_.layout(32, {kChain, kStart, kEnd, kInstruction, kName});
  const Builder::Layout named_ =
      out_.layout(36, {kChain, kStart, kEnd, kInstruction, kDelegateName, kDelegateMetadata});
  const Builder::Layout numbered_ =
      out_.layout(36, {kChain, kStart, kEnd, kInstruction, kDelegateId, kDelegateMetadata});
};

}  // namespace

std::string serialize_etdump(const std::vector<EventBlock>& blocks) {
  return Serializer().run(blocks);
}

}  // namespace ptebench
