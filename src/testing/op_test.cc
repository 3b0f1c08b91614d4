#include "metagate/testing/op_test.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/status.h"
#include "metagate/report/formats.h"
#include "metagate/testing/library_gate.h"
#include "metagate/testing/setup.h"

namespace metagate {
namespace {

using binding::ScopedEntry;

std::string Identifier(std::string text) {
  std::ranges::replace_if(text, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return text;
}

bool IsOutdated(const Finding& finding) {
  return finding.status == FindingStatus::kXpass || finding.status == FindingStatus::kStale;
}

// Runs the engine for one op and side, a suite at a time.
class OpGate {
 public:
  OpGate(const Library& library, const OpTest& test, const binding::LibraryGate& gate)
      : library_(library),
        test_(test),
        gate_(gate),
        meta_(gate.MetaSide()),
        real_(gate.KernelSide(*test.side)) {}

  absl::StatusOr<Result> Check(std::vector<ScopedEntry> entries) const {
    std::erase_if(entries, [&](const ScopedEntry& scoped) { return !Concerns(scoped.entry); });
    METAGATE_ASSIGN_OR_RETURN(Result result, Run(test_.suite, entries, /*alone=*/false));
    for (const ScopedEntry& scoped : entries) {
      if (!scoped.suite.empty() && scoped.suite != test_.suite) continue;
      if (std::ranges::any_of(result.findings, [&](const Finding& f) { return IsOf(scoped, f); }))
        continue;
      METAGATE_RETURN_IF_ERROR(ReportIfOutdated(scoped, entries, result));
    }
    SortFindings(result.findings);
    return result;
  }

 private:
  static bool IsOf(const ScopedEntry& scoped, const Finding& finding) {
    return finding.location == scoped.entry.location && finding.reason == scoped.entry.reason &&
           finding.kind == scoped.entry.kind.value_or(finding.kind) &&
           finding.when == scoped.entry.when.ToString();
  }

  bool Concerns(const Expectation& entry) const {
    return NamesOp(entry, test_.op->name) && NamesVersion(entry, library_.version) &&
           NamesSides(entry, meta_->info().name, real_->info().name);
  }

  // An entry that did nothing in this suite may be needed in another. Each test must be able to
  // tell by itself, since a filter may leave the others out.
  absl::Status ReportIfOutdated(const ScopedEntry& scoped, const std::vector<ScopedEntry>& entries,
                                Result& result) const {
    const std::vector<std::string> scope =
        scoped.suite.empty() ? binding::SuitesOf(*test_.op) : std::vector{scoped.suite};
    std::vector<Finding> outdated;
    for (const std::string& suite : scope) {
      METAGATE_ASSIGN_OR_RETURN(Result other, Run(suite, entries, /*alone=*/true));
      for (Finding& finding : other.findings) {
        if (!IsOf(scoped, finding)) continue;
        if (!IsOutdated(finding)) return absl::OkStatus();
        outdated.push_back(std::move(finding));
      }
    }
    // A case that now passes says more than that nothing matched.
    const auto best = std::ranges::max_element(
        outdated, [](const Finding& a, const Finding& b) { return a.cases < b.cases; });
    if (best != outdated.end()) result.findings.push_back(std::move(*best));
    return absl::OkStatus();
  }

  // With `alone`, entries are judged as if there were no other suite.
  absl::StatusOr<Result> Run(const std::string& suite, const std::vector<ScopedEntry>& entries,
                             bool alone) const {
    METAGATE_ASSIGN_OR_RETURN(RunOptions options, gate_.Options({suite}, *meta_, {real_.get()}));
    options.shrink = !alone;
    options.covers_default = alone;
    for (const ScopedEntry& scoped : entries) {
      if (!scoped.suite.empty() && scoped.suite != suite) continue;
      options.expectations.push_back(scoped.entry);
      if (alone) options.expectations.back().suites = {kAnyRun};
    }
    return gate_.Run(options, {suite});
  }

  const Library& library_;
  const OpTest& test_;
  const binding::LibraryGate& gate_;
  std::unique_ptr<Side> meta_;
  std::unique_ptr<Side> real_;
};

}  // namespace

std::vector<OpTest> ListTests(const Library& library) {
  std::vector<OpTest> tests;
  for (const LibraryOp& op : library.ops) {
    absl::string_view name = op.name;
    absl::ConsumePrefix(&name, absl::StrCat(library.name, "::"));
    const std::string group =
        absl::StrCat(Identifier(library.name), "/", Identifier(std::string(name)));
    for (const std::string& suite : binding::SuitesOf(op)) {
      for (const RealSide& side : library.sides) {
        tests.push_back({&op, suite, &side, group,
                         absl::StrCat(Identifier(suite), "/", Identifier(side.name))});
      }
    }
  }
  return tests;
}

OpTestResult RunTest(const Library& library, const OpTest& test) {
  absl::StatusOr<std::vector<ScopedEntry>> entries = binding::CollectEntries(library);
  if (!entries.ok()) return {OpTestResult::kFailed, std::string(entries.status().message())};

  const RealSide& side = *test.side;
  const binding::LibraryGate gate(library, {test.op});
  if (const absl::Status status = gate.Probe(side); !status.ok()) {
    return {
        side.required ? OpTestResult::kFailed : OpTestResult::kSkipped,
        absl::StrCat(binding::FullSideName(library, side.name),
                     side.required ? " is required, but" : "", " did not run: ", status.message())};
  }

  absl::StatusOr<Result> result = OpGate(library, test, gate).Check(*std::move(entries));
  if (!result.ok()) return {OpTestResult::kFailed, std::string(result.status().message())};
  for (Finding& finding : result->findings) {
    finding.rerun =
        absl::StrCat("ctest --output-on-failure -R '", test.group, ".", test.name, "$'");
  }
  const bool red =
      std::ranges::any_of(result->findings, [](const Finding& f) { return IsRed(f.status); });
  if (!red && result->counts.skipped > 0 && result->counts.accepted == 0) {
    std::string reasons;
    for (const Finding& finding : result->findings) {
      if (finding.status != FindingStatus::kSkip) continue;
      absl::StrAppend(&reasons, finding.location, ": skipped: ", finding.reason, "\n");
    }
    return {OpTestResult::kSkipped, std::move(reasons), *std::move(result)};
  }
  const bool green = VerdictOf(*result) == Verdict::kGreen;
  return {green ? OpTestResult::kPassed : OpTestResult::kFailed,
          gate.Caveat() + TerminalReport(*result, {.verbose = true}), *std::move(result)};
}

}  // namespace metagate
