#ifndef METAGATE_REPORT_SUMMARY_H_
#define METAGATE_REPORT_SUMMARY_H_

#include <string>
#include <vector>

#include "metagate/report/block.h"
#include "metagate/result/result.h"

// What every report says about the run as a whole. All the text is printable.
namespace metagate::report {

// "green", "red" or "unchecked".
absl::string_view VerdictName(Verdict verdict);

// One sentence on what the verdict rests on.
std::string VerdictText(const Result& result);

// "ran", "recorded" or "not-run".

// What there is to know of a side besides its name and status; perhaps nothing.
std::string SideDetails(const SideResult& side);

// "ran", "recorded" and "not run" lines that name every side.
std::vector<Line> SideLines(const Result& result);

// What was selected, the counts of cases and of findings, and the ops with no compared case.
std::vector<Line> CountLines(const Result& result);

// For each op whose examples were varied: how many variations were valid, and which traits never.
std::vector<Line> ReachLines(const Result& result, Detail detail);

// The same in one line, with the checks that did not run; empty if all was reached.
std::string UnreachedText(const Result& result);

// How many cases each check ran, and where one did not run or did not judge.
std::vector<Line> CheckLines(const Result& result, Detail detail);

// The share of a database's entries that have a compared case, and why the others have none.
std::vector<Line> SourceLines(const Result& result);

}  // namespace metagate::report

#endif  // METAGATE_REPORT_SUMMARY_H_
