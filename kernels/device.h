#ifndef METAGATE_KERNELS_DEVICE_H_
#define METAGATE_KERNELS_DEVICE_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/core/symbol.h"
#include "metagate/kernels/launch.h"

namespace metagate::kernels {

// What a device says of itself. The side that uses it takes none of this on trust.
struct DeviceInfo {
  Symbol name;    // "cpu" or "cuda".
  Writer writer;  // The signature of its kernels.
  std::string hardware;
  size_t batch_bytes = size_t{16} << 10;  // How much to launch before waiting.
  bool exclusive = false;                 // All jobs share one, and take turns.
};

// A place where kernels run. A batch is one Upload, any number of Starts, and one Download.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // Makes the batch's memory visible to kernels, and returns its address for them.
  virtual absl::StatusOr<std::byte*> Upload(absl::Span<std::byte> memory) = 0;

  // Queues a kernel. An error means that this one will not run.
  virtual absl::Status Start(const Launch& launch) = 0;

  // Waits for the kernels, and brings the memory back. After an error the device is unusable.
  virtual absl::Status Download(absl::Span<std::byte> memory) = 0;

  // After Download failed: which of the batch's Starts, counted from 0, was running, if one was.
  virtual std::optional<int> Culprit() const { return std::nullopt; }

  // The device that holds this address, according to whatever manages its memory.
  virtual absl::StatusOr<Symbol> Locate(const void* address) = 0;
};

// Runs a launch in a plain loop, on memory of the host.
void RunOnHost(const Launch& launch);

std::unique_ptr<Device> MakeCpuDevice();

// Runs the source of the CUDA kernels on the host, thread by thread, in memory of its own.
std::unique_ptr<Device> MakeEmulatedCudaDevice();

// The first GPU, or kUnavailable with the reason.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice();

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_DEVICE_H_
