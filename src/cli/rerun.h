#ifndef METAGATE_CLI_RERUN_H_
#define METAGATE_CLI_RERUN_H_

#include <string>

#include "metagate/check/result.h"
#include "metagate/cli/opinfo.h"
#include "metagate/cli/options.h"
#include "metagate/core/subject.h"

namespace metagate::cli {

// The shell command that shows a finding again, with only the options that it needs. `harvest` may
// be null.
std::string RerunLine(const Finding& finding, const Options& options, const TorchOptions& torch,
                      const Subject& subject, const Harvest* harvest);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_RERUN_H_
