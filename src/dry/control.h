#ifndef METAGATE_DRY_CONTROL_H_
#define METAGATE_DRY_CONTROL_H_

#include <cstddef>

// The stand-in CUDA runtime runs a program's host code and launches no kernel. These functions are
// how a gate steers it. Without them it plays a machine that has a GPU, whose kernels do nothing.
//
// Where it cannot know what a GPU would answer it has a *doubt*: the program called an entry point
// that is not modelled, or read back memory that a kernel may have written.
extern "C" {

// Chooses the GPU, and the release to report (13000 for CUDA 13.0). Unlike a real device, this one
// then goes on working in a fork. False if gpus.h has no such capability.
bool metagate_dry_start(const char* capability, int cuda_version);

// Starts a case, with no doubt. Until its end a doubtful read fails, so that the program does not
// compute with it. At the first doubt `line` is written to `descriptor`, unless that is negative:
// the program may well crash next, and the reader must know that this is not its fault.
void metagate_dry_begin_case(int descriptor, const char* line);

// The case's first doubt in words, or null. The text lasts until the next case.
const char* metagate_dry_end_case();

// Whether a real CUDA runtime in this process has tried to start on the stand-in's driver. It
// remembers its failure, so later cases that use it would raise no doubt.
bool metagate_dry_is_spoiled();

// Promises that no kernel writes to these bytes of the device, so they can be read after a launch.
void metagate_dry_hold(const void* start, size_t bytes);
void metagate_dry_release_all();

// Why the last launch that was refused was, in words. Empty if none was in this case.
const char* metagate_dry_refused_launch();

// Fails every later call with this error, as a GPU does after a fault in a kernel.
void metagate_dry_lose_device(int error);
}

#endif  // METAGATE_DRY_CONTROL_H_
