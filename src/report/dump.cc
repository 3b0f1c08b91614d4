#include "metagate/report/dump.h"

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/case_lines.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/dump_layout.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

namespace fs = std::filesystem;

constexpr absl::string_view kDumpPredicted = "predicted.txt";
constexpr absl::string_view kDumpReal = "real.txt";

std::string Within(absl::string_view folder, absl::string_view name) {
  return absl::StrCat(folder, "/", name);
}

std::string DumpedValuesDir(absl::string_view folder) {
  return absl::StrCat(Within(folder, kDumpCases), kValuesSuffix);
}

// Part of a name that is safe in any shell, file system and CI artifact.
std::string SafeNamePart(absl::string_view text) {
  std::string name = absl::StrReplaceAll(text.substr(0, 60), {{"::", "-"}});
  for (char& c : name) {
    if (!absl::ascii_isalnum(c) && c != '_') c = '-';
  }
  return name;
}

// The readable part need not be unique, so a hash of what sets the finding apart follows it.
std::string FindingFolderName(const Finding& finding) {
  const auto side = [](absl::string_view name) {
    return SafeNamePart(absl::StartsWith(name, "recorded:") ? "recorded" : name);
  };
  Case identity{.op = Symbol(finding.op)};
  for (const std::string& text : {finding.meta, finding.real, finding.when}) {
    identity.args.push_back({.value = Value(text)});
  }
  return absl::StrFormat("%s.%s.%s.%s.%06x", SafeNamePart(finding.op), Name(finding.kind),
                         side(finding.meta), side(finding.real), Fingerprint(identity) >> 40);
}

std::string DumpSummary(const Finding& finding, absl::Span<const std::string> files) {
  return absl::StrCat(
      FormatHeader(), HeaderLine("op", finding.op), HeaderLine("kind", Name(finding.kind)),
      HeaderLine("status", Name(finding.status)), HeaderLine("meta", finding.meta),
      HeaderLine("real", finding.real), HeaderLine("cases", absl::StrCat(finding.cases)),
      HeaderLine("when", finding.when), HeaderLine("example", finding.example),
      HeaderLine("note", finding.note), HeaderLine("rerun", finding.rerun),
      HeaderLine("files", absl::StrJoin(files, " ")));
}

// Removes the files that the summary lists if it is of one of `ops`, then the folder if that
// empties it.
absl::Status RemoveDumpedFinding(const std::string& folder,
                                 const absl::flat_hash_set<absl::string_view>& ops) {
  const std::string summary = Within(folder, kDumpSummary);
  absl::flat_hash_map<std::string, std::string> headers;
  const absl::Status read = ForEachCaseLine(
      summary,
      [&](absl::string_view key, absl::string_view value, int64_t) {
        headers[key] = std::string(value);
        return absl::OkStatus();
      },
      [](const CaseLine&, int64_t) { return absl::OkStatus(); });
  std::error_code error;
  // A run that shares the dump may have removed it meanwhile.
  if (!read.ok()) return fs::exists(summary, error) ? read : absl::OkStatus();
  if (!ops.contains(headers["op"])) return absl::OkStatus();

  std::vector<std::string> files = absl::StrSplit(headers["files"], ' ', absl::SkipEmpty());
  files.emplace_back(kDumpSummary);
  for (const std::string& file : files) {
    // The list is only text in a file: it must not lead out of the folder.
    if (absl::StrContains(file, '/') || file.front() == '.') continue;
    fs::remove_all(Within(folder, file), error);
    if (error) return FileError(Within(folder, file), "remove", error.value());
  }
  fs::remove(folder, error);  // It stays if the user keeps something in it.
  return absl::OkStatus();
}

// Writes the witnesses' cases, each once, with `outcome` if that is not null.
absl::Status WriteWitnesses(const std::string& path, std::string header,
                            absl::Span<const Difference> witnesses, Outcome Difference::* outcome) {
  std::string text = std::move(header);
  for (const Difference& witness : witnesses) {
    if (&witness != &witnesses.front() && witness.call == witnesses.front().call) continue;
    AppendCase(witness.call, text);
    if (outcome != nullptr) absl::StrAppend(&text, " -> ", ToString(witness.*outcome));
    text.push_back('\n');
  }
  return WriteAtomically(path, text);
}

class Dumper : public FindingObserver {
 public:
  Dumper(std::string dir, Subject* subject, std::vector<std::string> value_dirs,
         absl::Status& first_error)
      : dir_(std::move(dir)),
        subject_(subject),
        value_dirs_(std::move(value_dirs)),
        first_error_(first_error) {}

  void Observe(const Finding& finding, const SideInfo& meta, const SideInfo& real,
               absl::Span<const Difference> witnesses) override {
    const absl::Status status = Write(finding, meta, real, witnesses);
    const std::lock_guard lock(mutex_);
    first_error_.Update(status);
  }

 private:
  absl::Status Write(const Finding& finding, const SideInfo& meta, const SideInfo& real,
                     absl::Span<const Difference> witnesses) {
    const std::string folder = Within(dir_, UniqueName(FindingFolderName(finding)));
    const Reproducer reproducer = Reproduce(finding, meta, real, witnesses.front().call);
    const std::string files[] = {std::string(kDumpCases), absl::StrCat(kDumpCases, kValuesSuffix),
                                 std::string(kDumpPredicted), std::string(kDumpReal),
                                 reproducer.file_name};
    METAGATE_RETURN_IF_ERROR(MakeFolder(folder));
    METAGATE_RETURN_IF_ERROR(
        WriteAtomically(Within(folder, kDumpSummary), DumpSummary(finding, files)));
    for (const Difference& witness : witnesses)
      METAGATE_RETURN_IF_ERROR(CopyValues(witness.call, value_dirs_, DumpedValuesDir(folder)));
    METAGATE_RETURN_IF_ERROR(
        WriteAtomically(Within(folder, reproducer.file_name), reproducer.text));
    METAGATE_RETURN_IF_ERROR(WriteWitnesses(Within(folder, kDumpPredicted),
                                            RecordingHeader(meta, real.device), witnesses,
                                            &Difference::predicted));
    METAGATE_RETURN_IF_ERROR(WriteWitnesses(Within(folder, kDumpReal),
                                            RecordingHeader(real, real.device), witnesses,
                                            &Difference::real));
    return WriteWitnesses(Within(folder, kDumpCases), FormatHeader(), witnesses, nullptr);
  }

  // The name, numbered if this run has used it.
  std::string UniqueName(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const int uses = ++uses_[name];
    return uses == 1 ? name : absl::StrCat(name, "-", uses);
  }

  Reproducer Reproduce(const Finding& finding, const SideInfo& meta, const SideInfo& real,
                       const Case& example) const {
    if (auto own = subject_->Reproduce(example, meta, real, Name(finding.kind))) return *own;
    const std::string command =
        !finding.rerun.empty()
            ? finding.rerun
            : absl::StrCat("metagate explain --meta ", ShellQuote(meta.name), " --real ",
                           ShellQuote(real.name), " ", ShellQuote(ToString(example)));
    return {"rerun.sh", absl::StrCat("#!/bin/sh\n# Run this in the folder where the check ran.\n",
                                     command, "\n")};
  }

  const std::string dir_;
  Subject* const subject_;
  const std::vector<std::string> value_dirs_;
  std::mutex mutex_;
  absl::Status& first_error_;
  absl::flat_hash_map<std::string, int> uses_;  // Of each folder's name.
};

// Refuses to clear a dump whose values this very run reads.
absl::Status CheckNotReplayed(const std::string& folder, absl::Span<const std::string> value_dirs) {
  for (const std::string& dir : value_dirs) {
    if (std::error_code ignored; fs::equivalent(dir, DumpedValuesDir(folder), ignored)) {
      return BadInput(folder,
                      ": this run reads its values from here, so it must dump to another folder");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<FindingObserver>> MakeDumper(const std::string& dir,
                                                            Subject* subject,
                                                            std::vector<std::string> value_dirs,
                                                            absl::Span<const std::string> ops,
                                                            absl::Status& first_error) {
  if (IsFindingFolder(dir)) {
    return BadInput(dir, ": is the folder of one finding; dump to another folder");
  }
  METAGATE_RETURN_IF_ERROR(MakeFolder(dir));
  METAGATE_RETURN_IF_ERROR(CheckWritable(Within(dir, kDumpSummary)));
  METAGATE_ASSIGN_OR_RETURN(const std::vector<std::string> folders, FindFindingFolders(dir, 1));
  for (const std::string& folder : folders) {
    METAGATE_RETURN_IF_ERROR(CheckNotReplayed(folder, value_dirs));
  }
  const absl::flat_hash_set<absl::string_view> checked(ops.begin(), ops.end());
  for (const std::string& folder : folders) {
    METAGATE_RETURN_IF_ERROR(RemoveDumpedFinding(folder, checked));
  }
  return std::make_unique<Dumper>(dir, subject, std::move(value_dirs), first_error);
}

}  // namespace metagate
