// The entry points that describe the device.

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "device.h"
#include "driver.h"
#include "launch.h"
#include "memory.h"

namespace metagate::dry {
namespace {

// Where cudaDeviceProp has a field, in CUDA 12 and in CUDA 13.
struct Field {
  int offsets[2];
  int bytes = 4;
};
constexpr Field kNoField = {{0, 0}, 0};
constexpr size_t kPropertiesBytes[] = {1032, 1008};
constexpr size_t kNameBytes = 256;  // The name comes first, and then the UUID.
constexpr size_t kTotalMemoryOffset = 288;

struct Property {
  int attribute;  // The runtime and the driver number them alike.
  int64_t value;
  Field field = kNoField;
};

std::vector<Property> Properties() {
  const Gpu& gpu = TheGpu();
  return {
      {1, kThreadsPerBlock, {{320, 320}}},
      {2, kLargestBlock.x, {{324, 324}}},
      {3, kLargestBlock.y, {{328, 328}}},
      {4, kLargestBlock.z, {{332, 332}}},
      {5, kLargestGrid.x, {{336, 336}}},
      {6, kLargestGrid.y, {{340, 340}}},
      {7, kLargestGrid.z, {{344, 344}}},
      {8, kSharedBytesUnlessRaised, {{296, 296}, 8}},
      {9, 64 << 10, {{352, 352}, 8}},    // Constant memory.
      {10, 32, {{308, 308}}},            // A warp's threads.
      {11, INT32_MAX, {{312, 312}, 8}},  // The largest pitch.
      {12, 64 << 10, {{304, 304}}},      // A block's registers.
      {13, 1500000},                     // The clock, in kHz.
      {14, 512, {{368, 368}, 8}},        // A texture's alignment.
      {16, gpu.multiprocessors, {{388, 384}}},
      {17, 0},                   // Kernels have no time limit.
      {18, 0, {{396, 388}}},     // It is not integrated.
      {19, 1, {{400, 392}}},     // It can map the host's memory.
      {20, 0},                   // The default compute mode.
      {31, 1, {{576, 560}}},     // It runs kernels concurrently.
      {33, 1, {{584, 568}}},     // Its PCI bus,
      {34, 0},                   // device
      {50, 0},                   // and domain.
      {36, 1500000},             // The memory's clock, in kHz,
      {37, 4096, {{612, 592}}},  // and the width of its bus.
      {38, gpu.l2_mib << 20, {{616, 596}}},
      {39, gpu.threads_per_multiprocessor, {{624, 604}}},
      {41, 1, {{604, 588}}},  // It shares an address space with the host.
      {75, gpu.major, {{360, 360}}},
      {76, gpu.minor, {{364, 364}}},
      {78, 1, {{628, 608}}},  // Streams have priorities.
      {81, gpu.shared_kib_per_multiprocessor << 10, {{640, 624}, 8}},
      {82, 64 << 10, {{648, 632}}},  // A multiprocessor's registers.
      {83, 1, {{652, 636}}},         // It has managed memory,
      {95, 1, {{688, 668}}},         // and cooperative launches.
      {97, gpu.shared_kib_per_block << 10, {{696, 672}, 8}},
      {106, gpu.blocks_per_multiprocessor, {{712, 688}}},
      {111, (gpu.shared_kib_per_multiprocessor - gpu.shared_kib_per_block) << 10, {{720, 696}, 8}},
      {115, 1, {{744, 720}}},               // It has memory pools,
      {120, gpu.major >= 9, {{772, 748}}},  // and perhaps clusters.
  };
}

int CheckDevice(int device) {
  const int error = Health();
  return error != kSuccess || device == 0 ? error : kInvalidDevice;
}

// `release` is 0 for CUDA 12, and 1 for CUDA 13.
int DescribeDevice(char* properties, int device, int release) {
  if (const int error = CheckDevice(device); error != kSuccess) return Pending(error);
  std::memset(properties, 0, kPropertiesBytes[release]);
  DeviceName().copy(properties, kNameBytes - 1);
  std::memcpy(properties + kNameBytes, kUuid, sizeof kUuid - 1);
  const uint64_t total = TotalMemory();
  std::memcpy(properties + kTotalMemoryOffset, &total, sizeof total);
  for (const auto& [attribute, value, field] : Properties())
    std::memcpy(properties + field.offsets[release], &value, field.bytes);  // Little-endian.
  return kSuccess;
}

int WriteText(char* buffer, size_t size, const std::string& text) {
  std::snprintf(buffer, size, "%s", text.c_str());
  return kSuccess;
}

}  // namespace

extern "C" {

// The driver.

int cuDeviceGet(int* device, int ordinal) { return CheckDevice(*device = ordinal); }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  for (const Property& property : Properties()) {
    if (property.attribute != attribute) continue;
    *value = static_cast<int>(property.value);
    return CheckDevice(device);
  }
  return Unmodelled("the device's attribute " + std::to_string(attribute));
}

int cuDeviceGetName(char* name, int size) { return WriteText(name, size, DeviceName()); }

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  *bytes = TotalMemory();
  return CheckDevice(device);
}

int cuDriverGetVersion(int* version) {
  *version = CudaVersion();
  return kSuccess;
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  *free = FreeMemory();
  return cuDeviceTotalMem_v2(total, 0);
}

// The runtime.

int cudaDeviceGetAttribute(int* value, int attribute, int device) {
  return Pending(cuDeviceGetAttribute(value, attribute, device));
}
int cudaDeviceGetPCIBusId(char* id, int size) { return WriteText(id, size, "0000:01:00.0"); }
int cudaDriverGetVersion(int* version) { return cuDriverGetVersion(version); }
int cudaGetDeviceProperties(char* into, int device) { return DescribeDevice(into, device, 1); }
int cudaGetDeviceProperties_v2(char* into, int device) { return DescribeDevice(into, device, 0); }
int cudaMemGetInfo(size_t* free, size_t* total) { return Pending(cuMemGetInfo_v2(free, total)); }
int cudaRuntimeGetVersion(int* version) { return cuDriverGetVersion(version); }
int cudaSetDevice(int device) { return Pending(CheckDevice(device)); }

// NVML, which does not start the device. All its handles are the one device's.

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return kSuccess;
}
METAGATE_DRY_ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** handle) {
  constexpr int kInvalidArgument = 2;
  *handle = NewHandle();
  return index == 0 ? 0 : kInvalidArgument;
}
METAGATE_DRY_ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

int nvmlDeviceGetCudaComputeCapability(void* /*handle*/, int* major, int* minor) {
  *major = TheGpu().major;
  *minor = TheGpu().minor;
  return kSuccess;
}

int nvmlDeviceGetMemoryInfo(void* /*handle*/, uint64_t* total_free_used) {
  total_free_used[0] = TotalMemory();
  total_free_used[1] = FreeMemory();
  total_free_used[2] = TotalMemory() - FreeMemory();
  return kSuccess;
}

int nvmlDeviceGetName(void* /*handle*/, char* name, unsigned size) {
  return WriteText(name, size, DeviceName());
}

int nvmlDeviceGetUUID(void* /*handle*/, char* uuid, unsigned size) {
  return WriteText(uuid, size, "GPU-6d657461-6761-7465-2d64-72792d72756e");  // kUuid
}

int nvmlSystemGetCudaDriverVersion_v2(int* version) { return cuDriverGetVersion(version); }

const char* nvmlErrorString(int /*error*/) { return WordsFor(kNotSupported).text; }
}

}  // namespace metagate::dry
