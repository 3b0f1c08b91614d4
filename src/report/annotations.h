#ifndef METAGATE_REPORT_ANNOTATIONS_H_
#define METAGATE_REPORT_ANNOTATIONS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "metagate/result/result.h"

namespace metagate {

// GitHub Actions' workflow commands for what is red or warns, one a line. Files are named relative
// to `workspace`, the root of the checkout, unless that is empty.
std::string GithubAnnotations(const Result& result, absl::string_view workspace = "");

}  // namespace metagate

#endif  // METAGATE_REPORT_ANNOTATIONS_H_
