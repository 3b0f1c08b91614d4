#ifndef METAGATE_SIDES_RECORDING_RECORDING_H_
#define METAGATE_SIDES_RECORDING_RECORDING_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "metagate/core/subject.h"
#include "metagate/io/case_lines.h"  // IWYU pragma: export (RecordingHeader)

namespace metagate {

// The side `recorded:PATH`, which answers from a recording, and with kUnrecorded where that lacks
// the case. Without headers it is a real side on the CPU, though it may serve in either role. A
// recording that gives one case two outcomes is kInvalidArgument; one without cases, kUnavailable.
// Its cases are read as those of `subject`.
absl::StatusOr<std::unique_ptr<Side>> OpenRecording(const std::string& path,
                                                    const Subject* subject = nullptr);

}  // namespace metagate

#endif  // METAGATE_SIDES_RECORDING_RECORDING_H_
