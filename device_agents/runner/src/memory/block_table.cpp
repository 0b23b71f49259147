#include "memory/block_table.h"

#include "memory/own_memory.h"

namespace ptebench::memory {

size_t BlockTable::home(uint64_t address) const {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return static_cast<size_t>((address * kGoldenRatio) >> 32) & (capacity_ - 1);
}

size_t BlockTable::find(uint64_t address) const {
  size_t slot = home(address);
  while (slots_[slot].address != 0 && slots_[slot].address != address) slot = next(slot);
  return slot;
}

void BlockTable::grow() {
  Block* const old_slots = slots_;
  const size_t old_capacity = capacity_;
  capacity_ = old_capacity == 0 ? 1024 : old_capacity * 2;
  slots_ = static_cast<Block*>(own::allocate(capacity_ * sizeof(Block)));
  for (size_t slot = 0; slot < old_capacity; ++slot) {
    if (old_slots[slot].address != 0) slots_[find(old_slots[slot].address)] = old_slots[slot];
  }
  own::release(old_slots);
}

void BlockTable::insert(const Block& block) {
  if (count_ * 2 >= capacity_) grow();
  Block& slot = slots_[find(block.address)];
  if (slot.address == 0) ++count_;
  slot = block;
}

std::optional<Block> BlockTable::remove(uint64_t address) {
  if (count_ == 0) return std::nullopt;
  size_t hole = find(address);
  if (slots_[hole].address == 0) return std::nullopt;
  const Block removed = slots_[hole];

  // Move back the later blocks that the hole would hide from `find`.
  const auto distance = [this](size_t from, size_t to) { return (to - from) & (capacity_ - 1); };
  for (size_t slot = next(hole); slots_[slot].address != 0; slot = next(slot)) {
    if (distance(home(slots_[slot].address), slot) < distance(hole, slot)) continue;
    slots_[hole] = slots_[slot];
    hole = slot;
  }
  slots_[hole] = {};
  --count_;
  return removed;
}

void BlockTable::clear() {
  own::release(slots_);
  *this = {};
}

std::optional<Block> BlockTable::remove_overlapping(uint64_t start, uint64_t end) {
  if (const auto block = remove(start)) return block;
  for (size_t slot = 0; slot < capacity_; ++slot) {
    const Block& block = slots_[slot];
    if (block.address < end && block.address + block.size > start) return remove(block.address);
  }
  return std::nullopt;
}

}  // namespace ptebench::memory
