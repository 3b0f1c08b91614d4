#ifndef METAGATE_REPORT_JUNIT_H_
#define METAGATE_REPORT_JUNIT_H_

#include <string>

#include "metagate/result/result.h"

namespace metagate {

// JUnit XML with a test for each op and each side, a skipped test for each expected failure and
// skip, and one test that is an error if the run could not check.
std::string JunitReport(const Result& result);

}  // namespace metagate

#endif  // METAGATE_REPORT_JUNIT_H_
