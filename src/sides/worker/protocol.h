#ifndef METAGATE_SIDES_WORKER_PROTOCOL_H_
#define METAGATE_SIDES_WORKER_PROTOCOL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/core/op.h"
#include "metagate/core/subject.h"

// The lines of docs/protocol.md, as pure functions. Encoded lines end in "\n"; decoded ones do not.
namespace metagate {

inline constexpr int kProtocolVersion = 2;

using RequestField =
    std::pair<absl::string_view,
              std::variant<int64_t, double, std::string, std::vector<std::string>>>;

std::string EncodeRequest(absl::string_view request, absl::Span<const RequestField> fields = {});

// As one of a batch's values.
std::string EncodeValue(const Value& value);

// A request that also holds the batch's cases and settings.
std::string EncodeBatch(absl::string_view request, absl::Span<const RequestField> fields,
                        const Batch& batch);

// What any of the replies that are not outcomes may hold.
struct Reply {
  // The greeting.
  int64_t protocol = 0;
  std::string subject;
  std::vector<SideName> sides;
  Features features;
  bool has_schemas = true;
  bool has_reproducers = true;
  bool has_sources = false;
  bool has_compiler = false;
  std::string version;
  std::optional<bool> forks;  // The reply to `load` may take it back.
  std::vector<std::string> dtypes;
  std::vector<Op> ufuncs;
  int other_data = 0;
  std::vector<std::string> default_ops;
  // To `open`.
  std::string unavailable;
  bool retry = false;
  bool own_worker = false;
  std::string hardware;
  int most_jobs = 0;
  // To `names` and `schemas`.
  std::vector<std::string> names;
  bool partial = false;
  std::vector<Schema> schemas;
  // To `cases`.
  std::vector<std::string> cases;
  bool exact = false;

  // To `fork` and `end`.
  int64_t pid = 0;
  int64_t status = 0;
  // To `run` and `reproduce`.
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  std::optional<std::string> draft;
  int next_filling = 0;
  // To `locate` and `compile`.
  Sources sources;
  std::string impact;
  std::string detail;
};

// Whether the line is one for DecodeReply, as opposed to a case's outcome in the notation.
inline bool IsReply(absl::string_view line) { return !line.empty() && line[0] == '{'; }

// Takes any bytes. An error that the worker reports is kInvalidArgument if the user is at fault and
// else kUnavailable, as are a greeting in another version and an unknown value of a known field. A
// malformed line is kDataLoss.
absl::StatusOr<Reply> DecodeReply(absl::string_view line);

}  // namespace metagate

#endif  // METAGATE_SIDES_WORKER_PROTOCOL_H_
