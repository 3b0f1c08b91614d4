#ifndef METAGATE_KERNELS_GUARD_H_
#define METAGATE_KERNELS_GUARD_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "metagate/core/tensor.h"

namespace metagate::kernels {

inline constexpr int64_t kGuardBytes = 64;

// An output's region is its storage with kGuardBytes on either side. It is filled with one byte,
// the poison, before the kernel runs. Afterwards the poison must be gone from the elements, and
// remain in the guards, the gaps and the offset.
//
// A result can contain the poison by chance. So a byte counts as unwritten only if it also keeps a
// different poison in a second run.
inline constexpr std::byte kFirstPoison{0xa7};
inline constexpr std::byte kSecondPoison{0x59};

class OutputGuard {
 public:
  // `scratch` is working memory that may be reused. It and the tensor must outlive the guard.
  OutputGuard(const Tensor& tensor, int element_bytes, std::vector<uint8_t>& scratch);

  int64_t region_bytes() const { return storage_bytes_ + 2 * kGuardBytes; }

  struct Verdict {
    std::optional<int64_t> stray;  // The first byte of the region that should not have changed.
    bool poison_left = false;      // In an element: run again with the second poison.
  };
  Verdict Inspect(const std::byte* region, std::byte poison) const;

  // The first byte of an element that kept the poison in both runs.
  std::optional<int64_t> FindUnwritten(const std::byte* first_run,
                                       const std::byte* second_run) const;

  // For a target that holds data: the first byte outside the elements that is no longer as it was
  // `before`. The storage may go on past the tensor's.
  std::optional<int64_t> FindChange(absl::Span<const std::byte> before,
                                    const std::byte* region) const;

  // The first byte of an element in which two regions differ. Elements that share their memory
  // have no one right value, so a tensor with such is not compared.
  std::optional<int64_t> FindDifference(const std::byte* a, const std::byte* b) const;

  std::string DescribeStray(int64_t byte) const;
  std::string DescribeUnwritten(int64_t byte) const;
  std::string DescribeDifference(int64_t byte) const;

 private:
  // Calls visit(begin, end, holds_elements) for consecutive stretches that make up the region.
  template <typename Visit>
  void ForEachStretch(Visit visit) const;

  const Tensor& tensor_;
  int64_t element_bytes_;
  int64_t storage_bytes_;
  std::vector<uint8_t>& scratch_;
};

}  // namespace metagate::kernels

#endif  // METAGATE_KERNELS_GUARD_H_
