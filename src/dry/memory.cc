#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "control.h"
#include "device.h"

namespace metagate::dry {
namespace {

uintptr_t Address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct Allocation {
  size_t bytes;
  Place place;
};

// Bytes of the device that one copy or fill wrote.
struct Piece {
  size_t bytes = 0;
  std::shared_ptr<const char[]> data;  // Null if every byte is `fill`.
  char fill = 0;
  uint64_t written_at = 0;  // The work that the device had done by then.
  uint64_t held_in = 0;     // The round of holds that it is part of.

  Piece Part(size_t offset, size_t length) const {
    Piece part = *this;
    part.bytes = length;
    if (data) part.data = {data, data.get() + offset};
    return part;
  }
};

// Each at its offset into a range.
using Pieces = std::vector<std::pair<size_t, Piece>>;

struct Memory {
  std::mutex mutex;
  std::map<uintptr_t, Allocation> allocations;
  std::map<uintptr_t, Piece> pieces;  // They do not overlap.
  uint64_t used = 0;
  uint64_t work = 0;
  uint64_t round = 1;

  // What is left of the allocation from this address on.
  Allocation RestAt(uintptr_t address) const {
    auto found = allocations.upper_bound(address);
    if (found == allocations.begin()) return {SIZE_MAX, Place::kPageable};
    const auto& [start, allocation] = *--found;
    if (address >= start + allocation.bytes) return {SIZE_MAX, Place::kPageable};
    return {start + allocation.bytes - address, allocation.place};
  }

  // The first piece from this address on, after cutting the one that lies across it.
  std::map<uintptr_t, Piece>::iterator CutAt(uintptr_t address) {
    const auto next = pieces.lower_bound(address);
    if (next == pieces.begin()) return next;
    auto& [start, piece] = *std::prev(next);
    const size_t before = address - start;
    if (before >= piece.bytes) return next;
    Piece rest = piece.Part(before, piece.bytes - before);
    piece.bytes = before;
    return pieces.emplace_hint(next, address, std::move(rest));
  }

  bool IsKnown(const Piece& piece) const {
    return piece.written_at == work || piece.held_in == round;
  }

  Pieces Read(uintptr_t start, size_t bytes) const {
    Pieces found;
    auto each = pieces.upper_bound(start);
    if (each != pieces.begin()) --each;
    for (; each != pieces.end() && each->first < start + bytes; ++each) {
      const uintptr_t from = std::max(start, each->first);
      const uintptr_t to = std::min(start + bytes, each->first + each->second.bytes);
      if (from < to)
        found.emplace_back(from - start, each->second.Part(from - each->first, to - from));
    }
    return found;
  }

  void Write(uintptr_t start, size_t bytes, Pieces written) {
    const auto first = CutAt(start);
    pieces.erase(first, CutAt(start + bytes));
    for (auto& [offset, piece] : written) {
      if (IsKnown(piece)) piece.written_at = work;
      piece.held_in = 0;
      pieces.emplace(start + offset, std::move(piece));
    }
  }

  int Download(char* to, uintptr_t from, size_t bytes) const {
    std::memset(to, 0, bytes);
    size_t known = 0;
    for (const auto& [offset, piece] : Read(from, bytes)) {
      if (piece.data) std::memcpy(to + offset, piece.data.get(), piece.bytes);
      if (!piece.data) std::memset(to + offset, piece.fill, piece.bytes);
      if (IsKnown(piece)) known += piece.bytes;
    }
    const bool fails = known < bytes && Doubt("reads back what a kernel should have computed");
    return fails ? kNotSupported : kSuccess;
  }

  int Upload(uintptr_t to, const void* from, size_t bytes) {
    const std::shared_ptr<char[]> data(new (std::nothrow) char[bytes]);
    if (!data) return kOutOfMemory;
    std::memcpy(data.get(), from, bytes);
    Write(to, bytes, {{0, {.bytes = bytes, .data = data, .written_at = work}}});
    return kSuccess;
  }
};

// The memory, locked for as long as this lives.
class LockedMemory {
 public:
  Memory* operator->() const { return &memory_; }

 private:
  static Memory& TheMemory() {
    static auto* const memory = new Memory;
    return *memory;
  }

  Memory& memory_ = TheMemory();
  const std::lock_guard<std::mutex> lock_{memory_.mutex};
};

}  // namespace

Place PlaceOf(const void* pointer) { return LockedMemory()->RestAt(Address(pointer)).place; }

uint64_t FreeMemory() { return TotalMemory() - LockedMemory()->used; }

int Allocate(Place place, void** pointer, size_t bytes) {
  *pointer = nullptr;
  if (const int error = Health(); error != kSuccess || bytes == 0) return error;
  const bool on_device = place == Place::kDevice;
  if (on_device && bytes > FreeMemory()) return kOutOfMemory;
  void* start = mmap(nullptr, bytes, on_device ? PROT_NONE : PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return kOutOfMemory;
  const LockedMemory memory;
  memory->allocations[Address(start)] = {bytes, place};
  memory->used += on_device ? bytes : 0;
  *pointer = start;
  return kSuccess;
}

int Free(void* pointer) {
  if (const int error = Health(); error != kSuccess || pointer == nullptr) return error;
  const LockedMemory memory;
  const auto node = memory->allocations.extract(Address(pointer));
  if (node.empty()) return kInvalidValue;
  const auto [bytes, place] = node.mapped();
  memory->Write(Address(pointer), bytes, {});
  memory->used -= place == Place::kDevice ? bytes : 0;
  munmap(pointer, bytes);
  return kSuccess;
}

int Copy(void* to, const void* from, size_t bytes) {
  if (const int error = Health(); error != kSuccess || bytes == 0) return error;
  const LockedMemory memory;
  const Allocation target = memory->RestAt(Address(to));
  const Allocation source = memory->RestAt(Address(from));
  if (to == nullptr || from == nullptr || bytes > std::min(target.bytes, source.bytes))
    return kInvalidValue;
  if (target.place == Place::kDevice && source.place == Place::kDevice) {
    memory->Write(Address(to), bytes, memory->Read(Address(from), bytes));
  } else if (target.place == Place::kDevice) {
    return memory->Upload(Address(to), from, bytes);
  } else if (source.place == Place::kDevice) {
    return memory->Download(static_cast<char*>(to), Address(from), bytes);
  } else {
    std::memmove(to, from, bytes);
  }
  return kSuccess;
}

int Fill(void* to, int byte, size_t bytes) {
  if (const int error = Health(); error != kSuccess || bytes == 0) return error;
  const LockedMemory memory;
  const Allocation target = memory->RestAt(Address(to));
  if (target.place == Place::kPageable || bytes > target.bytes) return kInvalidValue;
  if (target.place == Place::kPinned) {
    std::memset(to, byte, bytes);
  } else {
    const Piece piece = {
        .bytes = bytes, .fill = static_cast<char>(byte), .written_at = memory->work};
    memory->Write(Address(to), bytes, {{0, piece}});
  }
  return kSuccess;
}

void NoteWork() { ++LockedMemory()->work; }

extern "C" {

void metagate_dry_hold(const void* start, size_t bytes) {
  const LockedMemory memory;
  const auto first = memory->CutAt(Address(start));
  const auto last = memory->CutAt(Address(start) + bytes);
  for (auto each = first; each != last; ++each) {
    if (memory->IsKnown(each->second)) each->second.held_in = memory->round;
  }
}

void metagate_dry_release_all() { ++LockedMemory()->round; }
}

}  // namespace metagate::dry
