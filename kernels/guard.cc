#include "metagate/kernels/guard.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "metagate/kernels/layout.h"

namespace metagate::kernels {
namespace {

// Walks the description itself, so that it shares no indexing with the kernel that it checks.
void MarkElements(const Tensor& tensor, int dim, int64_t place, std::vector<uint8_t>& marks) {
  if (dim == tensor.rank()) {
    marks[place] = 1;
    return;
  }
  for (int64_t i = 0; i < tensor.sizes[dim]; ++i) {
    MarkElements(tensor, dim + 1, place + i * tensor.strides[dim], marks);
  }
}

void NoteMismatch(const std::byte* a, const std::byte* b, int64_t begin, int64_t end,
                  std::optional<int64_t>& first) {
  if (first || std::memcmp(a + begin, b + begin, end - begin) == 0) return;
  first = std::mismatch(a + begin, a + end, b + begin).first - a;
}

}  // namespace

OutputGuard::OutputGuard(const Tensor& tensor, int element_bytes, std::vector<uint8_t>& scratch)
    : tensor_(tensor),
      element_bytes_(element_bytes),
      storage_bytes_(Elements(tensor) == 0 ? 0 : StorageElements(tensor) * element_bytes),
      scratch_(scratch) {}

template <typename Visit>
void OutputGuard::ForEachStretch(Visit visit) const {
  const auto byte = [&](int64_t place) { return kGuardBytes + place * element_bytes_; };
  const int64_t end = kGuardBytes + storage_bytes_;
  if (storage_bytes_ == 0) return visit(0, region_bytes(), false);
  visit(0, byte(tensor_.offset), false);
  if (IsDense(LayoutOf(tensor_))) {
    visit(byte(tensor_.offset), end, true);
  } else {
    const int64_t places = storage_bytes_ / element_bytes_;
    scratch_.assign(places, 0);
    MarkElements(tensor_, 0, tensor_.offset, scratch_);
    for (int64_t begin = tensor_.offset, next = begin; begin < places; begin = next) {
      while (next < places && scratch_[next] == scratch_[begin]) ++next;
      visit(byte(begin), byte(next), scratch_[begin] != 0);
    }
  }
  visit(end, region_bytes(), false);
}

OutputGuard::Verdict OutputGuard::Inspect(const std::byte* region, std::byte poison) const {
  Verdict verdict;
  ForEachStretch([&](int64_t begin, int64_t end, bool holds_elements) {
    const std::byte* bytes = region + begin;
    const size_t size = end - begin;
    if (holds_elements) {
      verdict.poison_left |= std::memchr(bytes, static_cast<int>(poison), size) != nullptr;
    } else if (!verdict.stray &&
               (*bytes != poison || std::memcmp(bytes, bytes + 1, size - 1) != 0)) {
      verdict.stray =
          std::find_if(bytes, bytes + size, [&](auto b) { return b != poison; }) - region;
    }
  });
  return verdict;
}

std::optional<int64_t> OutputGuard::FindUnwritten(const std::byte* first_run,
                                                  const std::byte* second_run) const {
  std::optional<int64_t> found;
  ForEachStretch([&](int64_t begin, int64_t end, bool holds_elements) {
    for (int64_t i = begin; holds_elements && !found && i < end; ++i) {
      if (first_run[i] == kFirstPoison && second_run[i] == kSecondPoison) found = i;
    }
  });
  return found;
}

std::optional<int64_t> OutputGuard::FindChange(absl::Span<const std::byte> before,
                                               const std::byte* region) const {
  std::optional<int64_t> found;
  ForEachStretch([&](int64_t begin, int64_t end, bool holds_elements) {
    if (!holds_elements) NoteMismatch(before.data(), region, begin, end, found);
  });
  NoteMismatch(before.data(), region, region_bytes(), std::ssize(before), found);
  return found;
}

std::optional<int64_t> OutputGuard::FindDifference(const std::byte* a, const std::byte* b) const {
  std::optional<int64_t> found;
  int64_t bytes = 0;
  ForEachStretch([&](int64_t begin, int64_t end, bool holds_elements) {
    if (!holds_elements) return;
    bytes += end - begin;
    NoteMismatch(a, b, begin, end, found);
  });
  return bytes == Elements(tensor_) * element_bytes_ ? found : std::nullopt;
}

std::string OutputGuard::DescribeStray(int64_t byte) const {
  const int64_t in_storage = byte - kGuardBytes;
  if (in_storage >= storage_bytes_) return "the kernel wrote past the end of its output";
  if (in_storage < tensor_.offset * element_bytes_)
    return "the kernel wrote before the start of its output";
  return absl::StrCat("the kernel wrote into a gap of its output, at storage element ",
                      in_storage / element_bytes_);
}

std::string OutputGuard::DescribeUnwritten(int64_t byte) const {
  return absl::StrCat("the kernel left storage element ", (byte - kGuardBytes) / element_bytes_,
                      " of its output unwritten");
}

std::string OutputGuard::DescribeDifference(int64_t byte) const {
  return absl::StrCat("the kernel gave storage element ", (byte - kGuardBytes) / element_bytes_,
                      " another value in place than in fresh memory");
}

}  // namespace metagate::kernels
