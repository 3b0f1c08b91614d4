#include "metagate/testing/op_test.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/check/check.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/report/block.h"
#include "metagate/report/formats.h"
#include "metagate/testing/library_subject.h"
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
class OpGate : public Listener {
 public:
  OpGate(const Library& library, const OpTest& test, binding::LibrarySubject& subject, Side* real)
      : library_(library),
        test_(test),
        subject_(subject),
        meta_(*subject.OpenSide("meta")),
        real_(real) {}

  std::string Rerun(const Finding& /*finding*/) const override {
    return absl::StrCat("ctest --output-on-failure -R '", test_.group, ".", test_.name, "$'");
  }

  absl::StatusOr<Result> Check(std::vector<ScopedEntry> entries) {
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
    return NamesOp(entry, test_.op->name) && NamesVersion(entry, subject_.version()) &&
           NamesSides(entry, meta_->info().name, real_->info().name);
  }

  // An entry that did nothing in this suite may be needed in another. Each test must be able to
  // tell by itself, since a filter may leave the others out.
  absl::Status ReportIfOutdated(const ScopedEntry& scoped, const std::vector<ScopedEntry>& entries,
                                Result& result) {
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
                             bool alone) {
    METAGATE_ASSIGN_OR_RETURN(std::vector<Op> ops, subject_.FindOps(test_.op->name));
    RunOptions options = {
        .plan = {.ops = std::move(ops),
                 .meta = {meta_},
                 .real = {real_},
                 .checks_off = static_cast<CheckSet>(~ChecksWith(&CheckSpec::for_libraries)),
                 .known = {.selection = {.subject = library_.name,
                                         .lacks = subject_.Lacks(),
                                         .seed = library_.seed}}},
        .policy = {.exact_strides = library_.exact_strides, .subject_version = library_.version},
        .instruments = {.listener = this}};
    for (const Kind kind : library_.fail_on) options.policy.fail_on |= Bit(kind);
    METAGATE_RETURN_IF_ERROR(binding::AddCases(
        library_, {suite}, {.seed = library_.seed, .mixed_devices = IsOnAccelerator(real_)},
        VariationOptions().budget, options));
    options.policy.shrink = !alone;
    options.policy.covers_default = alone;
    for (const ScopedEntry& scoped : entries) {
      if (!scoped.suite.empty() && scoped.suite != suite) continue;
      options.policy.expectations.push_back(scoped.entry);
      if (alone) options.policy.expectations.back().suites = {kAnyRun};
    }
    return RunGate(options);
  }

  const Library& library_;
  const OpTest& test_;
  binding::LibrarySubject& subject_;
  Side* meta_;
  Side* real_;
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
        tests.push_back(
            {&op, suite, &side, group,
             absl::StrCat(Identifier(suite), "/", Identifier(binding::NameHere(side)))});
      }
    }
  }
  return tests;
}

OpTestResult RunTest(const Library& library, const OpTest& test) {
  absl::StatusOr<std::vector<ScopedEntry>> entries = binding::CollectEntries(library);
  if (!entries.ok()) return {OpTestResult::kFailed, std::string(entries.status().message())};

  const RealSide& side = *test.side;
  binding::LibrarySubject subject(library);
  const absl::StatusOr<Side*> real = subject.OpenSide(binding::NameHere(side));
  if (!real.ok()) {
    const std::vector<Expectation> all = Mapped(*entries, &ScopedEntry::entry);
    if (const std::optional<Finding> missing = subject.MissingKernel(*test.op, side, all);
        missing && IsRed(missing->status)) {
      const Result result = {.findings = {*missing}};
      return {OpTestResult::kFailed,
              report::BlockText(report::FoldFindings(result.findings)[0], report::Detail::kFull),
              result};
    }
    return {side.required || absl::IsInvalidArgument(real.status()) ? OpTestResult::kFailed
                                                                    : OpTestResult::kSkipped,
            absl::StrCat(binding::FullSideName(library, side.name),
                         side.required ? " is required, but" : "",
                         " did not run: ", real.status().message())};
  }

  absl::StatusOr<Result> result = OpGate(library, test, subject, *real).Check(*std::move(entries));
  if (!result.ok()) return {OpTestResult::kFailed, std::string(result.status().message())};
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
          subject.Caveat() + TerminalReport(*result, {.verbose = true}), *std::move(result)};
}

}  // namespace metagate
