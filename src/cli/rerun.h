#ifndef METAGATE_CLI_RERUN_H_
#define METAGATE_CLI_RERUN_H_

#include <string>

#include "metagate/cli/options.h"
#include "metagate/cli/torch/opinfo.h"
#include "metagate/core/subject.h"
#include "metagate/result/result.h"

namespace metagate::cli {

// The shell command that shows a finding again, with only the options that it needs. `opinfo` may
// be null.
std::string RerunLine(const Finding& finding, const Options& options, const WorkerOptions& worker,
                      const Subject& subject, const OpInfoExamples* opinfo);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_RERUN_H_
