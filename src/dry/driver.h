#ifndef METAGATE_DRY_DRIVER_H_
#define METAGATE_DRY_DRIVER_H_

// The driver's entry points that the runtime's are made of.
extern "C" int cuGetProcAddress_v2(const char* name, void** function, int version,
                                   unsigned long long flags, int* status);

// Defines another name for a function: most often that for per-thread default streams, which are
// all one to a device that runs nothing.
#define METAGATE_DRY_ALIAS(name, function) \
  [[gnu::alias(#function)]] decltype(function) name  // NOLINT(bugprone-macro-parentheses)

#endif  // METAGATE_DRY_DRIVER_H_
