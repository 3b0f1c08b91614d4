#include "device.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <string_view>
#include <utility>

#include "control.h"

namespace metagate::dry {
namespace {

constexpr std::pair<Error, ErrorWords> kErrorWords[] = {
    {kSuccess, {"cudaSuccess", "no error"}},
    {kInvalidValue, {"cudaErrorInvalidValue", "invalid argument"}},
    {kOutOfMemory, {"cudaErrorMemoryAllocation", "out of memory"}},
    {kNotInitialized, {"cudaErrorInitializationError", "initialization error"}},
    {kInvalidConfiguration, {"cudaErrorInvalidConfiguration", "invalid configuration argument"}},
    {kInvalidDevice, {"cudaErrorInvalidDevice", "invalid device ordinal"}},
    {kIllegalAddress, {"cudaErrorIllegalAddress", "an illegal memory access was encountered"}},
    {kAssert, {"cudaErrorAssert", "device-side assert triggered"}},
    {kNotSupported, {"cudaErrorNotSupported", "operation not supported in a dry run"}}};

const Gpu* FindGpu(std::string_view capability) {
  for (const Gpu& gpu : kGpus) {
    if (gpu.capability == capability) return &gpu;
  }
  return nullptr;
}

struct Device {
  const Gpu* gpu = FindGpu(kDefaultCapability);
  int cuda_version = 13000;
  bool survives_forks = false;
  std::atomic<int> lasting_error = kSuccess;
  std::atomic<bool> spoiled = false;

  std::mutex mutex;  // Guards what follows.
  bool in_case = false;
  int descriptor = -1;
  std::string line;
  std::string doubt;
  std::string refused_launch;
};

// Never destroyed, since other libraries' destructors call the runtime.
Device& TheDevice() {
  static auto* const device = new Device;
  return *device;
}

void LoseDeviceInFork() {
  if (!TheDevice().survives_forks) TheDevice().lasting_error = kNotInitialized;
}

thread_local int pending_error = kSuccess;

}  // namespace

ErrorWords WordsFor(int error) {
  for (const auto& [known, words] : kErrorWords) {
    if (known == error) return words;
  }
  return {"cudaErrorUnknown", "unknown error"};
}

const Gpu& TheGpu() { return *TheDevice().gpu; }
std::string DeviceName() { return std::string("NVIDIA ") + TheGpu().name + " stand-in"; }
uint64_t TotalMemory() { return static_cast<uint64_t>(TheGpu().memory_gib) << 30; }
int CudaVersion() { return TheDevice().cuda_version; }

int Health() {
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, LoseDeviceInFork);
  return TheDevice().lasting_error;
}

bool Doubt(const std::string& deed) {
  Device& device = TheDevice();
  const std::lock_guard lock(device.mutex);
  if (device.in_case && device.doubt.empty()) {
    device.doubt = "the op " + deed;
    // If this fails, the reader has gone.
    if (device.descriptor >= 0 &&
        write(device.descriptor, device.line.data(), device.line.size()) < 0)
      device.descriptor = -1;
  }
  return device.in_case;
}

int Unmodelled(const std::string& name) {
  Doubt("needs " + name + ", which a dry run does not model");
  return kNotSupported;
}

void NoteSpoiled() { TheDevice().spoiled = true; }

void NoteRefusedLaunch(std::string why) {
  const std::lock_guard lock(TheDevice().mutex);
  TheDevice().refused_launch = std::move(why);
}

void* NewHandle() {
  static std::atomic<uintptr_t> last = 0x100;    // The small numbers are the default streams.
  return reinterpret_cast<void*>(last += 0x10);  // NOLINT(performance-no-int-to-ptr)
}

int Pending(int error) {
  if (error != kSuccess) pending_error = error;
  return error;
}

int PendingError(bool clear) {
  const int error = clear ? std::exchange(pending_error, kSuccess) : pending_error;
  return TheDevice().lasting_error != kSuccess ? TheDevice().lasting_error.load() : error;
}

extern "C" {

bool metagate_dry_start(const char* capability, int cuda_version) {
  const Gpu* gpu = FindGpu(capability);
  if (gpu == nullptr) return false;
  Device& device = TheDevice();
  device.gpu = gpu;
  device.cuda_version = cuda_version;
  device.survives_forks = true;
  return true;
}

void metagate_dry_begin_case(int descriptor, const char* line) {
  Device& device = TheDevice();
  const std::lock_guard lock(device.mutex);
  device.in_case = true;
  device.descriptor = descriptor;
  device.line = line;
  device.doubt.clear();
  device.refused_launch.clear();
}

const char* metagate_dry_end_case() {
  Device& device = TheDevice();
  const std::lock_guard lock(device.mutex);
  device.in_case = false;
  return device.doubt.empty() ? nullptr : device.doubt.c_str();
}

bool metagate_dry_is_spoiled() { return TheDevice().spoiled; }

const char* metagate_dry_refused_launch() { return TheDevice().refused_launch.c_str(); }

void metagate_dry_lose_device(int error) { TheDevice().lasting_error = error; }
}

}  // namespace metagate::dry
