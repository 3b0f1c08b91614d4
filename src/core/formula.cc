#include "metagate/core/formula.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/limits.h"

namespace metagate {
namespace {

using Amount = std::optional<int64_t>;

Amount Combine(char sign, Amount a, Amount b) {
  int64_t result = 0;
  if (!a || !b) return std::nullopt;
  if (sign == '+') return __builtin_add_overflow(*a, *b, &result) ? Amount() : result;
  if (sign == '-') return __builtin_sub_overflow(*a, *b, &result) ? Amount() : result;
  if (sign == '*') return __builtin_mul_overflow(*a, *b, &result) ? Amount() : result;
  if (*b <= 0) return std::nullopt;
  const bool rounds_up = *a % *b < 0;
  return sign == '/' ? *a / *b - rounds_up : *a % *b + (rounds_up ? *b : 0);
}

class FormulaReader {
 public:
  FormulaReader(NotationScanner& in, SymbolValues values) : in_(in), values_(values) {}

  Amount Sum(int depth) {
    Amount sum = in_.Peek() == '-' ? 0 : Product(depth);
    for (char sign = in_.Peek(); in_.Accept('+') || in_.Accept('-'); sign = in_.Peek())
      sum = Combine(sign, sum, Product(depth));
    return sum;
  }

 private:
  Amount Product(int depth) {
    Amount product = Factor(depth);
    for (char sign = in_.Peek(); in_.Accept('*') || in_.Accept("//") || in_.Accept('%');
         sign = in_.Peek())
      product = Combine(sign, product, Factor(depth));
    return product;
  }

  Amount Factor(int depth) {
    if (absl::ascii_isdigit(in_.Peek())) return in_.Count("a number");
    const size_t start = in_.Position();
    const std::string name = absl::AsciiStrToLower(in_.Name());
    if (IsFormulaSymbol(name)) return values_(name);
    if (depth > kMaxNesting)
      in_.FailAt(start, absl::StrCat("a formula is nested too deeply; the limit is ", kMaxNesting));
    if (!(name.empty() || name == "min" || name == "max") || !in_.Accept('(')) {
      in_.Rewind(start);
      in_.Expected("a size");
      return std::nullopt;
    }
    Amount value = Sum(depth + 1);
    while (!name.empty() && in_.Accept(',')) {
      const Amount next = Sum(depth + 1);
      value = !value || !next ? Amount()
              : name == "min" ? std::min(value, next)
                              : std::max(value, next);
    }
    in_.Expect(')');
    return value;
  }

  NotationScanner& in_;
  SymbolValues values_;
};

}  // namespace

bool IsFormulaSymbol(absl::string_view name) {
  return name.size() > 1 && absl::ascii_tolower(name[0]) == 'u' &&
         std::ranges::all_of(name.substr(1), absl::ascii_isdigit);
}

std::optional<int64_t> ReadFormula(NotationScanner& in, SymbolValues values) {
  return FormulaReader(in, values).Sum(0);
}

}  // namespace metagate
