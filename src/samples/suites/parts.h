#ifndef METAGATE_SAMPLES_SUITES_PARTS_H_
#define METAGATE_SAMPLES_SUITES_PARTS_H_

#include <complex>
#include <cstdint>
#include <vector>

#include "metagate/core/op.h"
#include "metagate/samples/sampler.h"

// The generators behind suites.h.
namespace metagate {

// Turns operands into the calls of one ufunc: one call for each rounding mode, and none for a form
// that the op lacks.
class UfuncCalls {
 public:
  UfuncCalls(const Op& op, absl::Span<const Dtype> other_dtypes, CaseSink sink);

  const Ufunc& ufunc() const { return ufunc_; }
  absl::Span<const Dtype> other_dtypes() const { return other_dtypes_; }
  // Two dtypes that the op is likely to compute in, for the cases that vary layouts.
  Dtype wide() const { return ufunc_.integral ? Dtype::kI64 : Dtype::kF32; }
  Dtype narrow() const { return ufunc_.integral ? Dtype::kI16 : Dtype::kF16; }

  // `alpha` is passed if it is not null; an op that takes none then gets no call.
  void Plain(const Value& lhs, const Value& rhs, const Value* alpha = nullptr);
  void Inplace(const Value& target, const Value& rhs, const Value* alpha = nullptr);
  void Out(const Value& lhs, const Value& rhs, const Value& out, const Value* alpha = nullptr);

 private:
  void Emit(Symbol name, const Value& lhs, const Value& rhs, const Value* alpha, const Value* out);

  Ufunc ufunc_;
  absl::Span<const Dtype> other_dtypes_;
  Symbol name_;
  Symbol inplace_name_;
  CaseSink sink_;
  Case call_;
};

// One Python scalar of each type.
inline std::vector<Value> PythonScalars() {
  return {true, int64_t{2}, 2.5, std::complex<double>(2, 1)};
}

void EmitMixedDtypes(UfuncCalls& calls);
void EmitOtherDtypes(UfuncCalls& calls);
void EmitInplaceDtypes(UfuncCalls& calls);
void EmitOutDtypes(UfuncCalls& calls);
void EmitOtherOutDtypes(UfuncCalls& calls);
void EmitAlphas(UfuncCalls& calls);
void EmitScalarValues(UfuncCalls& calls);
void EmitMixedDevices(UfuncCalls& calls);

void EmitLayouts(UfuncCalls& calls);
void EmitOtherLayouts(UfuncCalls& calls);
// Writes to expanded tensors, which a kernel must refuse. No other part has them.
void EmitOverlappingTargets(UfuncCalls& calls);

void EmitRandom(UfuncCalls& calls, uint64_t seed, int64_t count);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_SUITES_PARTS_H_
