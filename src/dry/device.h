#ifndef METAGATE_DRY_DEVICE_H_
#define METAGATE_DRY_DEVICE_H_

#include <cstdint>
#include <string>

#include "gpus.h"

// The one device: what it is, whether it works, and what is in doubt.
namespace metagate::dry {

// The runtime and the driver give these errors the same numbers.
enum Error : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kInvalidConfiguration = 9,
  kInvalidDevice = 101,
  kNotFound = 500,
  kIllegalAddress = 700,
  kAssert = 710,
  kNotSupported = 801,
};

struct ErrorWords {
  const char* name;
  const char* text;
};
ErrorWords WordsFor(int error);

inline constexpr char kUuid[] = "metagate-dry-run";  // Its 16 bytes.

const Gpu& TheGpu();
std::string DeviceName();
uint64_t TotalMemory();
int CudaVersion();

// Starts the device. Not kSuccess if it is lost, or was started before this process was forked.
int Health();

// Notes a doubt, as the end of "the op ...". Returns whether a case is running.
bool Doubt(const std::string& deed);

// The answer of an entry point that is not modelled.
int Unmodelled(const std::string& name);

// See metagate_dry_is_spoiled.
void NoteSpoiled();

// See metagate_dry_refused_launch.
void NoteRefusedLaunch(std::string why);

// A number that no other stream, event, module or handle has.
void* NewHandle();

// Keeps an error for this thread's next cudaGetLastError, and returns it.
int Pending(int error);
int PendingError(bool clear);

}  // namespace metagate::dry

#endif  // METAGATE_DRY_DEVICE_H_
