#ifndef METAGATE_REPORT_HTML_H_
#define METAGATE_REPORT_HTML_H_

#include <string>

#include "metagate/result/result.h"

namespace metagate {

// One page that loads nothing. Its script only filters and copies: it can be read without it.
std::string HtmlReport(const Result& result);

}  // namespace metagate

#endif  // METAGATE_REPORT_HTML_H_
