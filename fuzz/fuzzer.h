#ifndef METAGATE_FUZZ_FUZZER_H_
#define METAGATE_FUZZ_FUZZER_H_

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/string_view.h"

// Each fuzzer defines this. It is called by libFuzzer, or in the tests by seeded_main.cc.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace metagate::fuzz {

inline void Require(bool holds, const char* property, absl::string_view subject) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n    on: %s\n", property, absl::CEscape(subject).c_str());
  std::abort();
}

// A parser's error reads "COLUMN: cause", on one short line.
inline void RequireLocatedError(const absl::Status& status, absl::string_view input) {
  const absl::string_view message = status.message();
  Require(absl::IsInvalidArgument(status), "an error is kInvalidArgument", input);
  Require(!message.empty() && absl::ascii_isdigit(message[0]), "an error has a column", input);
  Require(message.size() < 800 && message.find('\n') == absl::string_view::npos,
          "an error is one short line", input);
}

}  // namespace metagate::fuzz

#endif  // METAGATE_FUZZ_FUZZER_H_
