#include "metagate/testing/library.h"

#include <algorithm>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "gtest/gtest.h"
#include "metagate/testing/op_test.h"

namespace metagate {
namespace {

bool IsOneName(const std::string& library, absl::string_view a, absl::string_view b) {
  return absl::StripPrefix(a, library + "::") == absl::StripPrefix(b, library + "::");
}

class GateTest : public ::testing::Test {
 public:
  GateTest(std::function<OpTestResult()> run, CallSite site) : run_(std::move(run)), site_(site) {}

  void TestBody() override {
    const OpTestResult outcome = run_();
    if (outcome.status == OpTestResult::kSkipped) GTEST_SKIP() << outcome.text;
    if (outcome.status == OpTestResult::kFailed) {
      ADD_FAILURE_AT(site_.file, site_.line) << outcome.text;
    } else {
      std::cout << outcome.text;
    }
  }

 private:
  std::function<OpTestResult()> run_;
  CallSite site_;
};

void RegisterGateTest(const std::string& group, const std::string& name, CallSite site,
                      std::function<OpTestResult()> run) {
  ::testing::RegisterTest(group.c_str(), name.c_str(), nullptr, nullptr, site.file, site.line,
                          [run = std::move(run), site] { return new GateTest(run, site); });
}

}  // namespace

LibraryOp& Library::Add(LibraryOp op) {
  const auto required = std::ranges::find_if(ops, [&](const LibraryOp& each) {
    return each.only_required && IsOneName(name, each.name, op.name);
  });
  return required == ops.end() ? ops.emplace_back(std::move(op)) : *required = std::move(op);
}

void Library::RequireOps(const std::vector<std::string>& names, CallSite here) {
  for (const std::string& op : names) {
    if (std::ranges::none_of(ops,
                             [&](const LibraryOp& each) { return IsOneName(name, each.name, op); }))
      ops.push_back({.name = op, .site = here, .only_required = true});
  }
}

int RegisterTests(Library library) {
  const auto shared = std::make_shared<const Library>(std::move(library));
  const std::vector<OpTest> tests = ListTests(*shared);
  for (const OpTest& test : tests) {
    RegisterGateTest(test.group, test.name, test.op->site,
                     [shared, test] { return RunTest(*shared, test); });
  }
  if (tests.empty()) {
    RegisterGateTest("metagate", "empty_library", CallSite::Here(), [shared] {
      return OpTestResult{OpTestResult::kFailed,
                          shared->name + " has no op or no side, so nothing was checked"};
    });
  }
  return static_cast<int>(tests.size());
}

}  // namespace metagate
