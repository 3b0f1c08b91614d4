#include "metagate/testing/promotion.h"

#include <map>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "metagate/conditions/promotion.h"

namespace metagate {
namespace {

using conditions::CategoryByName;
using conditions::DtypeOfOperand;

std::vector<std::vector<Dtype>> RowsOfDtypes(absl::string_view text, absl::string_view separators) {
  std::vector<std::vector<Dtype>> rows;
  for (const absl::string_view line :
       absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipWhitespace())) {
    std::vector<Dtype>& row = rows.emplace_back();
    for (const absl::string_view word :
         absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty()))
      row.push_back(OtherDtype(word));
  }
  return rows;
}

// Each row has a dtype and those that it goes to in one step. Two promote to the first row that
// both can reach.
class Lattice {
 public:
  explicit Lattice(absl::string_view rows) : rows_(RowsOfDtypes(rows, ";")) {}

  std::optional<Dtype> Join(Dtype a, Dtype b) const {
    std::set<Dtype> from[] = {{a}, {b}};
    for (const std::vector<Dtype>& row : rows_) {
      if (from[0].contains(row[0]) && from[1].contains(row[0])) return row[0];
      for (std::set<Dtype>& reached : from) {
        if (reached.contains(row[0])) reached.insert(row.begin(), row.end());
      }
    }
    return a == b ? std::optional(a) : std::nullopt;
  }

 private:
  std::vector<std::vector<Dtype>> rows_;
};

// A Python scalar takes the tensor's dtype unless it is of a higher category.
PromotionRule WithWeakScalars(std::string name, const Lattice& lattice,
                              std::optional<Dtype> (*with_scalar)(Dtype tensor, Category scalar)) {
  return {std::move(name), [=](const Value& a, const Value& b) {
            if (!IsScalar(a) && !IsScalar(b))
              return lattice.Join(DtypeOfOperand(a), DtypeOfOperand(b));
            return with_scalar(DtypeOfOperand(IsScalar(a) ? b : a),
                               CategoryOf(DtypeOfOperand(IsScalar(a) ? a : b)));
          }};
}

std::optional<Dtype> WithScalarInNumPy(Dtype tensor, Category scalar) {
  const Category own = CategoryByName(tensor);
  if (scalar <= own) return tensor;
  if (scalar != Category::kComplex) return scalar == Category::kInteger ? Dtype::kI64 : Dtype::kF64;
  if (own == Category::kFloating && !IsStandard(tensor)) return std::nullopt;
  return own == Category::kFloating && tensor != Dtype::kF64 ? Dtype::kC64 : Dtype::kC128;
}

std::optional<Dtype> WithScalarInArrayApi(Dtype tensor, Category scalar) {
  const Category own = CategoryByName(tensor);
  const bool is_ruled = own == Category::kBool || scalar == Category::kBool
                            ? own == scalar
                            : own >= Category::kFloating || scalar == Category::kInteger;
  return is_ruled ? WithScalarInNumPy(tensor, scalar) : std::nullopt;
}

}  // namespace

PromotionRule NumPyPromotion() {
  PromotionRule rule = WithWeakScalars(
      "NumPy",
      Lattice("bool i8 u8; i8 i16 f16; u8 i16 uint16 f16; i16 i32 f32; uint16 i32 uint32 f32;"
              "i32 i64; uint32 i64 uint64; i64 f64; uint64 f64;"
              "f16 f32; f32 f64 c64; f64 c128; c64 c128; c128"),
      WithScalarInNumPy);
  rule.to_floating = [](Dtype /*dtype*/) { return Dtype::kF64; };
  return rule;
}

PromotionRule JaxPromotion() {
  // Past the integers lies the type of a Python float, which is f64 if nothing else decides.
  const Dtype weak = OtherDtype("weak");
  const Lattice lattice(
      "bool i8 u8; i8 i16; u8 i16 uint16; i16 i32; uint16 i32 uint32; i32 i64; uint32 i64 uint64;"
      "i64 weak; uint64 weak; weak f16 bf16 float8_e4m3fn float8_e5m2; float8_e4m3fn; float8_e5m2;"
      "f16 f32; bf16 f32; f32 f64 c64; f64 c128; c64 c128; c128");
  PromotionRule rule = WithWeakScalars("JAX", lattice, WithScalarInNumPy);
  rule.common = [weak, common = rule.common](const Value& a, const Value& b) {
    const std::optional<Dtype> dtype = common(a, b);
    return dtype == weak ? Dtype::kF64 : dtype;
  };
  rule.to_floating = [](Dtype dtype) {
    return dtype == Dtype::kI64 || dtype == OtherDtype("uint64") ? Dtype::kF64 : Dtype::kF32;
  };
  return rule;
}

PromotionRule ArrayApiPromotion() {
  PromotionRule rule = WithWeakScalars(
      "the array API standard",
      Lattice("i8 i16; u8 i16 uint16; i16 i32; uint16 i32 uint32; i32 i64; uint32 i64 uint64; i64;"
              "uint64; f32 f64 c64; f64 c128; c64 c128; c128"),
      WithScalarInArrayApi);
  rule.to_floating = [](Dtype /*dtype*/) { return std::nullopt; };
  return rule;
}

PromotionRule PromotionByFunction(std::string name,
                                  std::function<std::optional<Dtype>(Dtype, Dtype)> promote) {
  return {std::move(name), [promote = std::move(promote)](const Value& a, const Value& b) {
            return IsScalar(a) || IsScalar(b) ? std::nullopt
                                              : promote(DtypeOfOperand(a), DtypeOfOperand(b));
          }};
}

PromotionRule PromotionByTable(std::string name, absl::string_view table) {
  const std::vector<std::vector<Dtype>> rows = RowsOfDtypes(table, "\n");
  std::map<std::pair<Dtype, Dtype>, Dtype> cells;
  for (size_t row = 1; row < rows.size(); ++row) {
    if (rows[row].size() != rows[0].size() + 1) {
      throw std::invalid_argument(
          absl::StrCat("the promotion table of ", name, " has ", rows[0].size(), " columns, but ",
                       rows[row].size() - 1, " in the row of ", Name(rows[row][0])));
    }
    for (size_t column = 0; column < rows[0].size(); ++column) {
      if (Name(rows[row][column + 1]) != "-")
        cells[{rows[row][0], rows[0][column]}] = rows[row][column + 1];
    }
  }
  if (cells.empty()) throw std::invalid_argument("the promotion table of " + name + " is empty");
  return PromotionByFunction(std::move(name), [cells](Dtype a, Dtype b) {
    const auto cell = cells.find({a, b});
    return cell == cells.end() ? std::nullopt : std::optional(cell->second);
  });
}

}  // namespace metagate
