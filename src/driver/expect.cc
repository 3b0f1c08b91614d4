#include "metagate/driver/expect.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/driver/commands.h"
#include "metagate/expectations/file.h"
#include "metagate/io/dump_layout.h"
#include "metagate/io/file.h"

namespace metagate {

absl::StatusOr<std::vector<Expectation>> ReadExpectations(const Options& options, Letters letters) {
  std::vector<Expectation> all;
  for (const std::string& path : options.expect) {
    if (options.update) METAGATE_RETURN_IF_ERROR(CheckWritable(path));
    if (options.update && access(path.c_str(), F_OK) != 0) {
      if (!absl::StripAsciiWhitespace(options.reason).empty()) continue;
      return BadInput("--update needs --reason TEXT, for the entries that it adds");
    }
    METAGATE_ASSIGN_OR_RETURN(std::vector<Expectation> entries, LoadExpectations(path, letters));
    for (Expectation& entry : entries) {
      for (absl::string_view place : options.stands_for) {
        if (absl::ConsumePrefix(&place, path + "=")) entry.location = std::string(place);
      }
      all.push_back(std::move(entry));
    }
  }
  return all;
}

absl::Status CheckSidesOf(const std::vector<Expectation>& entries, Subjects& subjects,
                          const ChosenSides& chosen) {
  METAGATE_ASSIGN_OR_RETURN(Subject * subject, subjects.MainSubject());
  std::vector<std::string> known;
  for (const SideName& side : subject->Sides()) known.push_back(side.name);
  std::map<std::string, bool> answers;
  const auto exists = [&](const std::string& name) {
    const auto is_it = [&](const Side* side) { return NamesSide({name}, side->info().name); };
    const auto [answer, is_new] = answers.try_emplace(name);
    if (is_new) {
      answer->second = std::ranges::any_of(chosen.meta, is_it) ||
                       std::ranges::any_of(chosen.real, is_it) ||
                       !absl::IsInvalidArgument(subject->OpenSide(name).status());
    }
    return answer->second;
  };
  for (const Expectation& entry : entries)
    METAGATE_RETURN_IF_ERROR(CheckSideNames(entry, subject->name(), known, exists));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ApplyEdits(const std::string& path, Subjects& subjects,
                                                    const std::vector<ExpectationEdit>& edits,
                                                    const std::string& reason) {
  std::vector<Case> witnesses;
  for (const ExpectationEdit& edit : edits) {
    for (const Expectation& entry : edit.add)
      witnesses.insert(witnesses.end(), entry.witnesses.begin(), entry.witnesses.end());
  }
  for (const Case& witness : witnesses)
    METAGATE_RETURN_IF_ERROR(
        CopyValues(witness, subjects.worker().value_dirs, absl::StrCat(path, kValuesSuffix)));
  METAGATE_ASSIGN_OR_RETURN(const Letters letters, subjects.MainLetters());
  return UpdateExpectations(path, edits, reason, letters);
}

absl::Status UpdateFile(const Options& options, Subjects& subjects,
                        std::vector<ExpectationEdit> edits, Result& result) {
  const std::string& path = options.expect[0];
  // An entry in the user's code is theirs to edit, and stays red.
  const auto in_code = [&](const Expectation& entry) {
    return !entry.location.empty() && !entry.location.starts_with(path + ":");
  };
  for (ExpectationEdit& edit : edits) {
    std::erase_if(edit.retire, in_code);
    std::erase_if(edit.add, in_code);
  }
  METAGATE_ASSIGN_OR_RETURN(const std::vector<std::string> changes,
                            ApplyEdits(path, subjects, edits, options.reason));
  std::string text;
  for (const std::string& change : changes) absl::StrAppend(&text, change, "\n");
  // By op and sides: the places of the entries that were changed, and the kinds of those added.
  std::set<std::tuple<std::string, std::string, std::string, std::string>> settled;
  std::set<std::string> notes;
  for (const auto& [op, meta, real, retire, add, own_notes] : edits) {
    for (const Expectation& entry : retire) settled.emplace(op, meta, real, entry.location);
    for (const Expectation& entry : add) settled.emplace(op, meta, real, Name(*entry.kind));
    notes.insert(own_notes.begin(), own_notes.end());
  }
  const auto is_settled = [&](const Finding& f) {
    return settled.contains(
        {f.op, f.meta, f.real, f.location.empty() ? std::string(Name(f.kind)) : f.location});
  };
  std::erase_if(result.findings, [&](const Finding& f) {
    return IsRed(f.status) && f.status != FindingStatus::kFail && is_settled(f);
  });
  for (Finding& finding : result.findings) {
    if (finding.status == FindingStatus::kFail && is_settled(finding)) {
      finding.status = FindingStatus::kXfail;
      if (finding.reason.empty()) finding.reason = options.reason;
    } else if (IsRed(finding.status)) {
      notes.insert(absl::StrCat("left as it was: ", finding.op, ", since ",
                                finding.location.empty()
                                    ? "its kernel accepted no call"
                                    : "this run cannot judge the whole entry"));
    }
  }
  SortFindings(result.findings);
  for (const std::string& note : notes) absl::StrAppend(&text, note, "\n");
  absl::StrAppend(&text, path,
                  !changes.empty() ? absl::StrCat(": ", Counted(std::ssize(changes), "change"))
                  : notes.empty()  ? " is up to date"
                                   : " is unchanged",
                  "\n\n");
  return PrintBeside(options.outputs, text);
}

}  // namespace metagate
