#ifndef METAGATE_REPORT_JSON_H_
#define METAGATE_REPORT_JSON_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "metagate/result/result.h"

// The JSON report, which holds a whole Result; docs/reports.md lists its fields.
namespace metagate {

inline constexpr int kJsonReportVersion = 1;
inline constexpr int64_t kMaxJsonBytes = int64_t{128} << 20;
inline constexpr int64_t kMaxJsonValues = 10'000'000;

// Bytes that are not UTF-8 become U+FFFD.
std::string JsonReport(const Result& result);

// Fields that it does not know are ignored. An error reads "FILE:LINE:COLUMN: cause".
absl::StatusOr<Result> ParseJsonReport(absl::string_view text, absl::string_view name);

// The text as a JSON string, with its quotes.
std::string JsonString(absl::string_view text);

struct Shard {
  std::string file;  // For messages.
  Result result;
};

// Joins shards, in any order, into what one run would have found. A missing shard makes the result
// incomplete; one given twice, or from another run, is kInvalidArgument.
absl::StatusOr<Result> MergeShards(std::vector<Shard> shards);

}  // namespace metagate

#endif  // METAGATE_REPORT_JSON_H_
