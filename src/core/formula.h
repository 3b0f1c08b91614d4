#ifndef METAGATE_CORE_FORMULA_H_
#define METAGATE_CORE_FORMULA_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "metagate/core/notation_scanner.h"

// A formula stands for a size that depends on data, as `2*u0` and `max(1,u0+u1)` do. It has whole
// numbers, the symbols u0, u1 and so on, Python's + - * // %, min and max.
namespace metagate {

using SymbolValues = absl::FunctionRef<std::optional<int64_t>(absl::string_view symbol)>;

bool IsFormulaSymbol(absl::string_view name);

// Reads one, and gives its value unless a symbol has none or the arithmetic fails.
std::optional<int64_t> ReadFormula(NotationScanner& in, SymbolValues values);

}  // namespace metagate

#endif  // METAGATE_CORE_FORMULA_H_
