#ifndef METAGATE_REPORT_HTML_FIGURES_H_
#define METAGATE_REPORT_HTML_FIGURES_H_

#include <string>

#include "metagate/result/result.h"

// The pictures of the HTML report. page/report.css styles them.
namespace metagate::report {

// The op's dtype × dtype table; empty if it has no cell. A cell's title is its counts, then a line
// for each example.
std::string HeatMapHtml(const OpResult& op);

// The real and the predicted layout of the first output whose strides differ; empty if none does.
std::string LayoutsHtml(const Finding& finding);

}  // namespace metagate::report

#endif  // METAGATE_REPORT_HTML_FIGURES_H_
