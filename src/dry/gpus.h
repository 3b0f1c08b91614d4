#ifndef METAGATE_DRY_GPUS_H_
#define METAGATE_DRY_GPUS_H_

namespace metagate::dry {

// The limits that differ between GPUs. Those of shared memory, threads and blocks are the CUDA
// programming guide's for the compute capability; the others are the named card's.
struct Gpu {
  const char* capability;
  const char* name;
  int major;
  int minor;
  int multiprocessors;
  int memory_gib;
  int l2_mib;
  int shared_kib_per_multiprocessor;
  int shared_kib_per_block;  // For a kernel that opts in to more than 48.
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
};

inline constexpr Gpu kGpus[] = {{"7.5", "T4", 7, 5, 40, 16, 4, 64, 64, 1024, 16},
                                {"8.0", "A100", 8, 0, 108, 80, 40, 164, 163, 2048, 32},
                                {"8.6", "A10", 8, 6, 72, 24, 6, 100, 99, 1536, 16},
                                {"8.9", "L4", 8, 9, 58, 24, 48, 100, 99, 1536, 24},
                                {"9.0", "H100", 9, 0, 132, 80, 50, 228, 227, 2048, 32},
                                {"10.0", "B200", 10, 0, 148, 180, 126, 228, 227, 2048, 32},
                                {"12.0", "RTX 5090", 12, 0, 170, 32, 96, 100, 99, 1536, 24}};
inline constexpr char kDefaultCapability[] = "9.0";

}  // namespace metagate::dry

#endif  // METAGATE_DRY_GPUS_H_
