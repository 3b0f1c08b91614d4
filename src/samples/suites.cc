#include "metagate/samples/suites.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/text.h"
#include "metagate/samples/suites/parts.h"

namespace metagate {
namespace {

struct SuitePart {
  absl::string_view name;
  absl::string_view suite;  // Besides `default` if `quick`, and for most `all`.
  bool quick = false;
  void (*emit)(UfuncCalls&) = nullptr;  // Null for the part that depends on the seed.
};

// Random cases that no option changes, so that expectations can pin them.
void EmitScattered(UfuncCalls& calls) { EmitRandom(calls, /*seed=*/0x5CA77E8ED, /*count=*/150); }

// Expectations pin the failing cases of these parts by name: a change to a part's cases makes users
// run --update, so prefer a new part.
constexpr SuitePart kSuiteParts[] = {
    {.name = "mixed-dtype", .suite = "mixed-dtype", .quick = true, .emit = EmitMixedDtypes},
    {.name = "inplace", .suite = "inplace", .quick = true, .emit = EmitInplaceDtypes},
    {.name = "out", .suite = "out", .quick = true, .emit = EmitOutDtypes},
    {.name = "out-wide", .suite = "out", .emit = EmitOtherOutDtypes},
    {.name = "alpha", .suite = "scalars", .quick = true, .emit = EmitAlphas},
    {.name = "scalars", .suite = "scalars", .emit = EmitScalarValues},
    {.name = "layout", .suite = "layout", .quick = true, .emit = EmitLayouts},
    {.name = "devices", .suite = "layout", .quick = true, .emit = EmitMixedDevices},
    {.name = "layout-wide", .suite = "layout", .emit = EmitOtherLayouts},
    {.name = "overlap", .suite = "overlap", .emit = EmitOverlappingTargets},
    {.name = "scattered", .quick = true, .emit = EmitScattered},
    {.name = "other-dtypes", .suite = "other-dtypes", .emit = EmitOtherDtypes},
    {.name = "random", .suite = "random"},
};

bool InAnySuite(const SuitePart& part, absl::Span<const std::string> suites) {
  return std::ranges::any_of(suites, [&](const std::string& suite) {
    return (suite == "all" && part.emit != EmitOtherDtypes) || (suite == "default" && part.quick) ||
           suite == part.suite;
  });
}

Part MakeSuitePart(const SuitePart& part, const Op& op, const SuiteOptions& options) {
  return {.name = std::string(part.name),
          .origin = part.emit != nullptr ? Part::kFixed : Part::kRandom,
          .emit =
              [&part, op, options](CaseSink sink) {
                const auto row_major_only = [&](const Case& call, absl::Span<const Symbol> traits) {
                  bool plain = true;
                  ForEachTensor(call, [&](const Tensor& tensor) {
                    plain &= tensor.offset == 0 && tensor.strides == DefaultStrides(tensor.sizes);
                  });
                  if (plain) sink(call, traits);
                };
                UfuncCalls calls(op, options.other_dtypes,
                                 options.strides ? sink : CaseSink(row_major_only));
                if (part.emit != nullptr) {
                  part.emit(calls);
                } else {
                  EmitRandom(calls, options.seed, options.random_cases);
                }
                return absl::OkStatus();
              },
          .may_all_be_refused = part.emit != EmitMixedDtypes};
}

}  // namespace

std::vector<SuiteInfo> Suites() {
  return {
      {"mixed-dtype",
       "every pair of dtypes, ranked and 0-dim, and each against the Python scalars"},
      {"inplace", "the same pairs in place"},
      {"out", "every triple of dtypes with out=, and targets that must be resized"},
      {"layout", "permuted, gapped, expanded, offset, empty and broadcast operands of rank 0 to 5"},
      {"scalars", "alpha=, and scalar values that kernels take shortcuts for"},
      {"overlap", "in-place and out= targets whose elements share memory"},
      {"random", "random shapes, layouts, dtypes and forms, from --seed"},
      {"other-dtypes", "the wide unsigned and float8 dtypes, each against every dtype"},
      {"default", "a quick, fixed cover of the first five"},
      {"all", "all but other-dtypes"},
  };
}

absl::StatusOr<Sampler> SuiteSampler(absl::Span<const std::string> suites,
                                     const SuiteOptions& options) {
  std::vector<std::string> known;
  for (const SuiteInfo& suite : Suites()) known.push_back(suite.name);
  for (const std::string& suite : suites) {
    if (!Contains(known, suite)) {
      return BadInput(UnknownName("suite", suite, known));
    }
  }
  std::vector<const SuitePart*> chosen;
  for (const SuitePart& part : kSuiteParts) {
    if (InAnySuite(part, suites) && (options.mixed_devices || part.emit != EmitMixedDevices))
      chosen.push_back(&part);
  }
  return [chosen, options](const Op& op, Probe /*probe*/) -> absl::StatusOr<std::vector<Part>> {
    std::vector<Part> parts;
    if (!op.ufunc) return parts;
    for (const SuitePart* part : chosen) parts.push_back(MakeSuitePart(*part, op, options));
    return parts;
  };
}

bool CoversDefault(absl::Span<const std::string> suites) {
  return std::ranges::all_of(
      kSuiteParts, [&](const SuitePart& part) { return !part.quick || InAnySuite(part, suites); });
}

UfuncCalls::UfuncCalls(const Op& op, absl::Span<const Dtype> other_dtypes, CaseSink sink)
    : ufunc_(*op.ufunc),
      other_dtypes_(other_dtypes),
      name_(op.name),
      inplace_name_(absl::StrCat(op.name.view(), "_")),
      sink_(sink) {}

void UfuncCalls::Plain(const Value& lhs, const Value& rhs, const Value* alpha) {
  Emit(name_, lhs, rhs, alpha, nullptr);
}

void UfuncCalls::Inplace(const Value& target, const Value& rhs, const Value* alpha) {
  if (ufunc_.inplace && target.As<Tensor>() != nullptr)
    Emit(inplace_name_, target, rhs, alpha, nullptr);
}

void UfuncCalls::Out(const Value& lhs, const Value& rhs, const Value& out, const Value* alpha) {
  if (ufunc_.out) Emit(name_, lhs, rhs, alpha, &out);
}

void UfuncCalls::Emit(Symbol name, const Value& lhs, const Value& rhs, const Value* alpha,
                      const Value* out) {
  static const Symbol kAlpha("alpha");
  static const Symbol kRoundingMode("rounding_mode");
  static const Symbol kOut("out");
  if (alpha != nullptr && !ufunc_.alpha) return;
  if (IsScalar(lhs) && IsScalar(rhs)) return;
  call_.op = name;
  call_.args.resize(2);
  call_.args[0].value = lhs;
  call_.args[1].value = rhs;
  for (const char* mode : {static_cast<const char*>(nullptr), "trunc", "floor"}) {
    call_.args.resize(2);
    if (alpha != nullptr) call_.args.push_back({kAlpha, *alpha});
    if (mode != nullptr) call_.args.push_back({kRoundingMode, std::string(mode)});
    if (out != nullptr) call_.args.push_back({kOut, *out});
    sink_(call_, {});
    if (!ufunc_.rounding_modes) break;
  }
}

}  // namespace metagate
