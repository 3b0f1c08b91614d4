#ifndef METAGATE_META_RULES_H_
#define METAGATE_META_RULES_H_

#include "metagate/meta/call.h"

// What a row of ops.cc can name beyond a promotion rule. docs/quirks.md has a note on each.
namespace metagate::meta {

// The sets of dtypes that kernels are built for.
inline constexpr DtypeSet kBool = {Dtype::kBool};
inline constexpr DtypeSet kInteger = {Dtype::kU8, Dtype::kI8, Dtype::kI16, Dtype::kI32,
                                      Dtype::kI64};
inline constexpr DtypeSet kF32OrF64 = {Dtype::kF32, Dtype::kF64};
inline constexpr DtypeSet kFloating = kF32OrF64 | DtypeSet{Dtype::kF16, Dtype::kBF16};
inline constexpr DtypeSet kReal = kInteger | kFloating;
inline constexpr DtypeSet kWideComplex = {Dtype::kC64, Dtype::kC128};
inline constexpr DtypeSet kNumeric = kReal | kWideComplex | DtypeSet{Dtype::kC32};

// Refuses a CPU tensor beside CUDA ones where `allowed`, a set of HostScalars, has no place for it.
MaybeRefusal CheckHostScalars(int allowed, const Call& call);

// Preconditions.
MaybeRefusal RejectBoolOperands(const Call& call);
MaybeRefusal RequireSameDtype(const Call& call);
MaybeRefusal RequireOneRealDtype(const Call& call);  // The target's too.
MaybeRefusal RequireComplexParts(const Call& call);
MaybeRefusal NoKernelForComplexOperands(const Call& call);
MaybeRefusal RefuseHostScalarIfComplex(const Call& call);

// Meta functions.
MaybeRefusal Add(const OpRow& op, const Call& call, Tensor& result);
MaybeRefusal Subtract(const OpRow& op, const Call& call, Tensor& result);
MaybeRefusal SubtractSwapped(const OpRow& op, const Call& call, Tensor& result);
MaybeRefusal Divide(const OpRow& op, const Call& call, Tensor& result);
MaybeRefusal DivideRounding(const OpRow& op, const Call& call, Tensor& result);
MaybeRefusal Clamp(const OpRow& op, const Call& call, Tensor& result);
MaybeRefusal Power(const OpRow& op, const Call& call, Tensor& result);
MaybeRefusal FloatPower(const OpRow& op, const Call& call, Tensor& result);
MaybeRefusal Ldexp(const OpRow& op, const Call& call, Tensor& result);

}  // namespace metagate::meta

#endif  // METAGATE_META_RULES_H_
