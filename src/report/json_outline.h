#ifndef METAGATE_REPORT_JSON_OUTLINE_H_
#define METAGATE_REPORT_JSON_OUTLINE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

// Positions in JSON text, which the JSON library does not keep. The text need not be valid.
namespace metagate::report {

// The offset at which the text first nests deeper than `depth` or has more than `values`, if it
// does.
std::optional<size_t> FindExcess(absl::string_view json, size_t depth, int64_t values);

// The offset of the value at a path such as `.findings[2].kind`; 0 if there is none.
size_t FindValue(absl::string_view json, absl::string_view path);

// "LINE:COLUMN" of an offset, both from 1.
std::string LineAndColumn(absl::string_view text, size_t offset);

}  // namespace metagate::report

#endif  // METAGATE_REPORT_JSON_OUTLINE_H_
