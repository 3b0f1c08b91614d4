#ifndef METAGATE_REPORT_MARKDOWN_H_
#define METAGATE_REPORT_MARKDOWN_H_

#include <string>

#include "metagate/result/result.h"

namespace metagate {

// A job summary. It stays under the 1 MiB that GitHub accepts, and says what it left out.
std::string MarkdownReport(const Result& result);

}  // namespace metagate

#endif  // METAGATE_REPORT_MARKDOWN_H_
