#include <algorithm>

#include "fuzzer.h"
#include "metagate/core/notation.h"
#include "metagate/sides/worker/protocol.h"

namespace metagate::fuzz {
namespace {

void TryReply(absl::string_view input) {
  const absl::StatusOr<Reply> reply = DecodeReply(input);
  if (!reply.ok()) {
    const absl::Status& error = reply.status();
    return Require(absl::IsInvalidArgument(error) || absl::IsUnavailable(error) ||
                       (absl::IsDataLoss(error) && error.message().size() < 400),
                   "an error has a documented code, and does not echo a long line", input);
  }
  for (const Op& op : reply->ufuncs) {
    Require(op.ufunc && op.ufunc->promotion <= Promotion::kToDouble, "a ufunc has a rule", input);
  }
  for (const Schema& schema : reply->schemas) {
    for (const Parameter& parameter : schema.parameters) {
      Require(parameter.type <= Parameter::kOther && parameter.length >= 0,
              "a parameter has a type and a length", input);
    }
  }
}

void TryRequest(absl::string_view input) {
  const absl::StatusOr<Case> call = ParseCase(input);
  // Files are made valid UTF-8 before they are parsed; these bytes were not.
  if (!call.ok() || !std::ranges::all_of(input, absl::ascii_isascii)) return;
  const std::string line = EncodeBatch("run", {}, {.cases = {&*call, 1}});
  Require(line.find('\n') == line.size() - 1, "a request is one line", input);
  Require(DecodeReply(line).ok(), "a request is a JSON object", input);
}

}  // namespace
}  // namespace metagate::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view input(reinterpret_cast<const char*>(data), size);
  metagate::fuzz::TryReply(input);
  metagate::fuzz::TryRequest(input);
  return 0;
}
