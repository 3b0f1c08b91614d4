#include <vector>

#include "fuzzer.h"
#include "metagate/conditions/condition.h"
#include "metagate/core/notation.h"

namespace metagate::fuzz {
namespace {

struct Probe {
  Op op;
  Case call;
};

// Cases with as many different traits as a few can have.
std::vector<Probe> MakeProbes() {
  const Op ufunc{.name = Symbol("add"), .ufunc = Ufunc{.promotion = Promotion::kDefault}};
  const Op custom{.name = Symbol("m::f"),
                  .schemas = {{Symbol("m::f"),
                               {{.name = Symbol("x"), .type = Parameter::kTensor},
                                {.name = Symbol("dims"), .type = Parameter::kInt, .list = true},
                                {.name = Symbol("dim"), .default_value = int64_t{-1}}}}}};
  std::vector<Probe> probes;
  for (const char* text :
       {"add(u8[], f16[])", "add(bool[5], 2.5)", "add_(i32[2,3]{1,2}+1, i64[3]{0})",
        R"(add(c64[1,0], 2+1j, alpha=2, out=f64[2,2]{8,2}@cpu&1, rounding_mode="floor"))",
        "m::f(f32[2,3,4,5]{60,1,15,3}, [0, -1])", "m::f([bf16[4], None], [], float8_e5m2)",
        "m::f(x=None, dim=nan)", "m::f()"}) {
    const Case call = *ParseCase(text);
    probes.push_back({HasNamespace(call.op.view()) ? custom : ufunc, call});
  }
  return probes;
}

void TryCondition(absl::string_view input) {
  const absl::StatusOr<Condition> condition = Condition::Parse(input);
  if (!condition.ok()) return RequireLocatedError(condition.status(), input);
  const std::string text = condition->ToString();
  const absl::StatusOr<Condition> again = Condition::Parse(text);
  // Printing may lengthen a condition past the limit on its size.
  if (!again.ok() && text.size() > 4096) return;
  Require(again.ok(), "what is printed parses", input);
  Require(again->ToString() == text, "what is printed prints as itself", input);
  static const std::vector<Probe> probes = MakeProbes();
  for (const auto& [op, call] : probes) {
    Require(again->Holds(op, call) == condition->Holds(op, call),
            "what is printed holds for the same cases", input);
  }
}

}  // namespace
}  // namespace metagate::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  metagate::fuzz::TryCondition({reinterpret_cast<const char*>(data), size});
  return 0;
}
