#ifndef METAGATE_REPORT_DUMP_H_
#define METAGATE_REPORT_DUMP_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/core/subject.h"
#include "metagate/result/observer.h"

namespace metagate {

// Writes a folder in `dir` for each finding: its cases, each side's outcomes, the value files of
// `value_dirs` that they use, and a reproducer, from `subject` if that is not null and has one.
//
// `ops` are the plain names of the ops that this run checks. What earlier runs dumped for them is
// removed at once, and nothing else is touched, so runs of different ops can share a folder.
absl::StatusOr<std::unique_ptr<FindingObserver>> MakeDumper(const std::string& dir,
                                                            Subject* subject,
                                                            std::vector<std::string> value_dirs,
                                                            absl::Span<const std::string> ops);

}  // namespace metagate

#endif  // METAGATE_REPORT_DUMP_H_
