#ifndef METAGATE_REPORT_TERMINAL_H_
#define METAGATE_REPORT_TERMINAL_H_

#include <string>

#include "metagate/result/result.h"

namespace metagate {

struct TerminalStyle {
  bool color = false;
  bool verbose = false;  // Also lists expected failures, and shortens no list.
};

// The report for a person. What is red comes last, then the summary and the verdict.
std::string TerminalReport(const Result& result, TerminalStyle style = {});

}  // namespace metagate

#endif  // METAGATE_REPORT_TERMINAL_H_
