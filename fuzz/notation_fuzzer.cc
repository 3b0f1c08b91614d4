#include "fuzzer.h"
#include "metagate/core/limits.h"
#include "metagate/core/notation.h"

namespace metagate::fuzz {
namespace {

template <typename T>
void RequireRoundTrip(const T& parsed, absl::StatusOr<T> (*parse)(absl::string_view)) {
  const std::string text = ToString(parsed);
  Require(text.find_first_of("\r\n") == std::string::npos, "it prints on one line", text);
  const absl::StatusOr<T> again = parse(text);
  Require(again.ok(), "what is printed parses", text);
  Require(*again == parsed, "what is printed parses to the same", text);
}

template <typename T>
void TryParser(absl::string_view input, absl::StatusOr<T> (*parse)(absl::string_view)) {
  const absl::StatusOr<T> parsed = parse(input);
  if (!parsed.ok()) return RequireLocatedError(parsed.status(), input);
  RequireRoundTrip(*parsed, parse);
}

void TryLine(absl::string_view input) {
  const absl::StatusOr<CaseLine> line = ParseCaseLine(input);
  if (!line.ok()) return RequireLocatedError(line.status(), input);
  RequireRoundTrip(line->call, +[](absl::string_view text) { return ParseCase(text); });
  ForEachTensor(line->call, [&](const Tensor& tensor) {
    Require(tensor.strides.size() == tensor.sizes.size() && tensor.rank() <= kMaxRank &&
                Elements(tensor) >= 0 && Elements(tensor) <= kMaxElements &&
                StorageElements(tensor) <= kMaxCaseBytes,
            "a parsed tensor is within the limits", input);
  });
  if (!line->outcome) return;
  RequireRoundTrip(*line->outcome, ParseOutcome);
  const auto again = ParseCaseLine(ToString(line->call) + " -> " + ToString(*line->outcome));
  Require(again.ok() && again->outcome == line->outcome &&
              Fingerprint(again->call) == Fingerprint(line->call),
          "a recording's line splits where it was joined", input);
}

}  // namespace
}  // namespace metagate::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view input(reinterpret_cast<const char*>(data), size);
  metagate::fuzz::TryLine(input);
  metagate::fuzz::TryParser(input, metagate::ParseOutcome);
  metagate::fuzz::TryParser(input, metagate::ParseValue);
  return 0;
}
