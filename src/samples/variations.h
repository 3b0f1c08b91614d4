#ifndef METAGATE_SAMPLES_VARIATIONS_H_
#define METAGATE_SAMPLES_VARIATIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "metagate/core/case.h"
#include "metagate/core/dtype.h"
#include "metagate/core/op.h"
#include "metagate/samples/sampler.h"

// An example is bound to its op's schema, and made small if the kernel allows it. Doubling one size
// at a time shows which sizes must change together. Each family of changes then lists what it could
// do. A change has alternatives, from the plain one to those that also adapt coupled arguments, and
// the first that the kernel accepts is kept. The kernel's answers and a fake's deliberate refusals
// steer this. So does the clock, since calls that are slow or outlast a time limit are left out.
namespace metagate {

struct VariationOptions {
  int budget = 1500;                // The most variations of one op.
  std::vector<Dtype> other_dtypes;  // The subject's dtypes beyond the standard 13, such as float8.
  bool strides = true;              // Whether to vary layouts.
  std::vector<std::string> value_dirs;  // Where the examples' stored values are.
};

// The parts "examples" (kExample) and "variations" (kVariation, with traits). With no examples, it
// searches the op's schemas for a valid call; if there is none, the error is kNotFound and shows
// the example line to write. The result depends only on the arguments and on the probe's answers,
// of which it reads the messages too.
absl::StatusOr<std::vector<Part>> VaryExamples(const Op& op, absl::Span<const Case> examples,
                                               const VariationOptions& options, Probe probe);

// For a node, the part `mixed-dtype` without its Python scalars, if the suites have it and the
// examples show an elementwise op of two inputs. Else no part.
absl::StatusOr<std::vector<Part>> MixedDtypesOfNode(const Op& op, absl::Span<const Case> examples,
                                                    absl::Span<const std::string> suites,
                                                    Probe probe);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_VARIATIONS_H_
