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
// `value_dirs` that they use, and a reproducer, from `subject` if that has one.
//
// `ops` are the plain names of the ops that this run checks. What earlier runs dumped for them is
// removed at once, and nothing else is touched, so runs of different ops can share a folder.
// A write that fails goes to `first_error`, so that a full disk does not cost the findings.
absl::StatusOr<std::unique_ptr<FindingObserver>> MakeDumper(const std::string& dir,
                                                            Subject* subject,
                                                            std::vector<std::string> value_dirs,
                                                            absl::Span<const std::string> ops,
                                                            absl::Status& first_error);

}  // namespace metagate

#endif  // METAGATE_REPORT_DUMP_H_
