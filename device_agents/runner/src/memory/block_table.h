// Live blocks by address, in the recorder's own memory: a standard container would call malloc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "memory/event.h"

namespace ptebench::memory {

struct Block {
  uint64_t address;  // 0 marks an empty slot
  uint64_t size;
  uint32_t number;
  Kind kind;
  Source source;
};

class BlockTable {
 public:
  void insert(const Block& block);
  std::optional<Block> remove(uint64_t address);
  void clear();

  // Removes one block that overlaps the range. Looks at every slot, unless a block starts at `start`.
  std::optional<Block> remove_overlapping(uint64_t start, uint64_t end);

  template <typename Visit>
  void for_each(Visit visit) {
    for (size_t slot = 0; slot < capacity_; ++slot) {
      if (slots_[slot].address != 0) visit(slots_[slot]);
    }
  }

 private:
  size_t home(uint64_t address) const;
  size_t next(size_t slot) const { return (slot + 1) & (capacity_ - 1); }
  size_t find(uint64_t address) const;
  void grow();

  Block* slots_ = nullptr;
  size_t capacity_ = 0;  // a power of two
  size_t count_ = 0;
};

}  // namespace ptebench::memory
