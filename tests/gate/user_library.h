// A small library of a user's, and ways to run its tests.

#ifndef METAGATE_TESTS_GATE_USER_LIBRARY_H_
#define METAGATE_TESTS_GATE_USER_LIBRARY_H_

#include <memory>
#include <set>
#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "metagate/testing/library.h"
#include "metagate/testing/op_test.h"

namespace metagate::user_ops {

// A user's tensor whose copies are views of the same memory.
struct Handle {
  Tensor layout;
  std::shared_ptr<char> memory = std::make_shared<char>();
};

inline constexpr char kExample[] = "my::first(f32[2,3], f32[2,3])";

// The op `first(a, b)` is a row-major copy of a.
inline Tensor First(const Tensor& a, const Tensor& /*b*/) { return MakeTensor(a.dtype, a.sizes); }

inline Tensor FirstWidenedFromF16(const Tensor& a, const Tensor& /*b*/) {
  return MakeTensor(a.dtype == Dtype::kF16 ? Dtype::kF32 : a.dtype, a.sizes);
}

inline Tensor FirstKeepingStrides(const Tensor& a, const Tensor& /*b*/) {
  return {a.dtype, a.sizes, a.strides};
}

inline Library LibraryWith(Tensor (*meta)(const Tensor&, const Tensor&)) {
  Library library = {.name = "my"};
  library.AddUfunc("first").Meta(meta).Kernel("cpu", First);
  return library;
}

inline OpTestResult RunNamed(const Library& library, absl::string_view name) {
  for (const OpTest& test : ListTests(library)) {
    if (test.name == name) return RunTest(library, test);
  }
  ADD_FAILURE() << "no test " << name;
  return {};
}

// The test's status, then the distinct statuses and kinds of its findings.
inline std::string Summary(const Library& library, absl::string_view name = "mixed_dtype/cpu") {
  const OpTestResult outcome = RunNamed(library, name);
  std::set<std::string> findings;
  for (const Finding& finding : outcome.result.findings) {
    const bool skip = finding.status == FindingStatus::kSkip;
    findings.insert(
        absl::StrCat(" ", Name(finding.status), skip ? "" : ":", skip ? "" : Name(finding.kind)));
  }
  constexpr const char* kStatuses[] = {"passed", "failed", "skipped"};
  return kStatuses[outcome.status] + absl::StrJoin(findings, "");
}

}  // namespace metagate::user_ops

template <>
struct metagate::TensorAdapter<metagate::user_ops::Handle> {
  using Handle = user_ops::Handle;

  static Handle Make(const Tensor& description) {
    if (description.dtype == Dtype::kC32) throw NoKernelError("no c32");
    return {description};
  }
  static Tensor Describe(const Handle& handle) {
    if (handle.layout.offset < 0) throw std::logic_error("broken");
    return handle.layout;
  }
  static const void* Storage(const Handle& handle) { return handle.memory.get(); }
  static std::string Contents(const Handle& handle) { return {*handle.memory}; }
};

#endif  // METAGATE_TESTS_GATE_USER_LIBRARY_H_
