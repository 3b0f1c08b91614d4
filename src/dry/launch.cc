#include "launch.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "device.h"
#include "memory.h"

namespace metagate::dry {
namespace {

enum KernelAttributeNumber {
  kMostThreads = 0,
  kRegisters = 4,
  kPtxVersion = 5,
  kBinaryVersion = 6,
  kMostDynamicSharedBytes = 8,
};

struct Kernel {
  const char* name = "a kernel";
  int shared_bytes = kSharedBytesUnlessRaised;
};

struct Kernels {
  std::mutex mutex;
  std::unordered_map<const void*, Kernel> by_address;
};

Kernels& TheKernels() {
  static auto* const kernels = new Kernels;
  return *kernels;
}

Kernel FindKernel(const void* kernel) {
  const std::lock_guard lock(TheKernels().mutex);
  return TheKernels().by_address[kernel];
}

// "rms_norm_kernel" for "void vllm::rms_norm_kernel<float, 8>(float*, int)".
std::string ShortName(const char* mangled) {
  const std::unique_ptr<char, decltype(&std::free)> whole(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  if (!whole) return mangled;
  std::string name = whole.get();
  if (const size_t unnamed = name.find("namespace)::"); unnamed < name.find('<'))
    name.erase(0, name.find(':', unnamed));
  name.resize(std::min(name.size(), name.find_first_of("<(")));
  return name.substr(name.find_last_of(": ") + 1);
}

std::string Spelled(Dim3 sizes) {
  return "(" + std::to_string(sizes.x) + ", " + std::to_string(sizes.y) + ", " +
         std::to_string(sizes.z) + ")";
}

// Empty if nothing is wrong.
std::string FaultOf(const std::string& what, Dim3 sizes, Dim3 most) {
  if (sizes.x == 0 || sizes.y == 0 || sizes.z == 0)
    return "an empty " + what + ", " + Spelled(sizes);
  if (sizes.x <= most.x && sizes.y <= most.y && sizes.z <= most.z) return "";
  return "a " + what + " of " + Spelled(sizes) + ", where the limit is " + Spelled(most);
}

std::string FaultOf(LaunchShape shape) {
  std::string fault = FaultOf("grid", shape.grid, kLargestGrid);
  if (fault.empty()) fault = FaultOf("block", shape.block, kLargestBlock);
  const uint64_t threads = uint64_t{shape.block.x} * shape.block.y * shape.block.z;
  if (!fault.empty() || threads <= kThreadsPerBlock) return fault;
  return "a block of " + std::to_string(threads) + " threads, where the limit is " +
         std::to_string(kThreadsPerBlock);
}

}  // namespace

void NameKernel(const void* kernel, const char* name) {
  const std::lock_guard lock(TheKernels().mutex);
  TheKernels().by_address[kernel].name = name;
}

int Launch(const void* kernel, LaunchShape shape, size_t shared_bytes) {
  if (const int error = Health(); error != kSuccess) return error;
  const Kernel known = FindKernel(kernel);
  if (const std::string fault = FaultOf(shape); !fault.empty()) {
    NoteRefusedLaunch(ShortName(known.name) + " has " + fault);
    return kInvalidConfiguration;
  }
  if (shared_bytes > known.shared_bytes) {
    NoteRefusedLaunch(ShortName(known.name) + " asks for " + std::to_string(shared_bytes) +
                      " bytes of shared memory, where its limit is " +
                      std::to_string(known.shared_bytes));
    return kInvalidValue;
  }
  NoteWork();
  return kSuccess;
}

int KernelAttribute(const void* kernel, int attribute) {
  switch (attribute) {
    case kMostThreads:
      return kThreadsPerBlock;
    case kRegisters:
      return 32;
    case kPtxVersion:
    case kBinaryVersion:
      return 10 * TheGpu().major + TheGpu().minor;
    case kMostDynamicSharedBytes:
      return FindKernel(kernel).shared_bytes;
    default:
      return 0;
  }
}

int SetKernelAttribute(const void* kernel, int attribute, int value) {
  if (const int error = Health(); error != kSuccess || attribute != kMostDynamicSharedBytes)
    return error;
  const int most = TheGpu().shared_kib_per_block << 10;
  if (value < 0 || value > most) {
    NoteRefusedLaunch(ShortName(FindKernel(kernel).name) + " opts in to " + std::to_string(value) +
                      " bytes of shared memory, where the limit is " + std::to_string(most));
    return kInvalidValue;
  }
  const std::lock_guard lock(TheKernels().mutex);
  TheKernels().by_address[kernel].shared_bytes = value;
  return kSuccess;
}

int ResidentBlocks(int threads, size_t shared_bytes) {
  const Gpu& gpu = TheGpu();
  if (threads < 1 || threads > kThreadsPerBlock) return 0;
  const size_t by_memory = (static_cast<size_t>(gpu.shared_kib_per_multiprocessor) << 10) /
                           std::max<size_t>(shared_bytes, 1);
  return std::min({gpu.blocks_per_multiprocessor, gpu.threads_per_multiprocessor / threads,
                   static_cast<int>(by_memory)});
}

}  // namespace metagate::dry
