#ifndef METAGATE_SAMPLES_SUITES_H_
#define METAGATE_SAMPLES_SUITES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/samples/sampler.h"

// The suites for binary ufuncs. A suite is a list of parts, and no two fixed parts share a case.
namespace metagate {

struct SuiteOptions {
  uint64_t seed = 0;
  int64_t random_cases = 1000;  // Of one op, in the `random` suite.
  // Whether to include cases with a 0-dim CPU operand, which only a side on another device can
  // judge.
  bool mixed_devices = true;
  bool strides =
      true;  // Whether to include cases with other strides than the default, or an offset.
  std::vector<Dtype> other_dtypes;  // For the suite of that name.
};

struct SuiteInfo {
  std::string name;
  std::string summary;
};

std::vector<SuiteInfo> Suites();

// The sampler of these suites together. It gives no parts for an op that is not a ufunc.
absl::StatusOr<Sampler> SuiteSampler(absl::Span<const std::string> suites,
                                     const SuiteOptions& options = {});

// Whether the suites together hold every part of `default`.
bool CoversDefault(absl::Span<const std::string> suites);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_SUITES_H_
