#ifndef METAGATE_DRY_BEHAVIOURS_H_
#define METAGATE_DRY_BEHAVIOURS_H_

#include <cstddef>
#include <cstring>

#include "device.h"
#include "memory.h"

// What the entry points of modelled.txt and unmodelled.txt do. Each gets its name, and then the
// arguments that its row picks.
namespace metagate::dry::behaviours {

inline int NotModelled(const char* name) { return Unmodelled(name); }

// NVML's callers take this error in their stride, and no other.
inline int NotModelledInNvml(const char* name) {
  constexpr int kNvmlNotSupported = 3;
  Unmodelled(name);
  return kNvmlNotSupported;
}

// It does not start the device.
inline int Succeeds(const char* /*name*/) { return kSuccess; }

inline int NeedsDevice(const char* /*name*/) { return Pending(Health()); }

inline int MakesHandle(const char* name, void* handle) {
  *static_cast<void**>(handle) = NewHandle();
  return NeedsDevice(name);
}

inline int AnswersZero(const char* name, void* number) {
  *static_cast<int*>(number) = 0;
  return NeedsDevice(name);
}

inline int AnswersOne(const char* name, void* number) {
  *static_cast<int*>(number) = 1;
  return NeedsDevice(name);
}

inline int NeedsNoWorkspace(const char* name, void* bytes, void* more_bytes = nullptr) {
  for (void* size : {bytes, more_bytes}) {
    if (size != nullptr) *static_cast<size_t*>(size) = 0;
  }
  return NeedsDevice(name);
}

inline int Computes(const char* name) {
  NoteWork();
  return NeedsDevice(name);
}

// `complaint` is an int on the host, which names an invalid argument.
inline int ComputesAndAccepts(const char* name, void* complaint) {
  NoteWork();
  return AnswersZero(name, complaint);
}

// The caller chooses whether the number goes to the host or to the device.
inline int ComputesNumber(const char* name, void* number) {
  return PlaceOf(number) == Place::kDevice ? Computes(name)
                                           : Unmodelled(name + std::string("'s result"));
}

inline int FindsAlgorithm(const char* name, void* algorithms, void* count) {
  constexpr size_t kAlgorithmBytes = 96;  // Of a cublasLtMatmulHeuristicResult_t.
  std::memset(algorithms, 0, kAlgorithmBytes);
  return AnswersOne(name, count);
}

}  // namespace metagate::dry::behaviours

#endif  // METAGATE_DRY_BEHAVIOURS_H_
