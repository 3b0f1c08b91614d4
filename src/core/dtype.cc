#include "metagate/core/dtype.h"

#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "metagate/core/symbol.h"

namespace metagate {
namespace {

// A row for each standard dtype, in the enum's order. The first spelling is the one that prints.
constexpr absl::string_view kDtypeSpellings[][3] = {
    {"bool", "bool"},
    {"u8", "uint8"},
    {"i8", "int8"},
    {"i16", "int16", "short"},
    {"i32", "int32", "int"},
    {"i64", "int64", "long"},
    {"f16", "float16", "half"},
    {"bf16", "bfloat16"},
    {"f32", "float32", "float"},
    {"f64", "float64", "double"},
    {"c32", "complex32", "chalf"},
    {"c64", "complex64", "cfloat"},
    {"c128", "complex128", "cdouble"},
};

struct OtherDtypeTable {
  std::mutex mutex;
  std::vector<Symbol> names;
  absl::flat_hash_map<Symbol, Dtype> dtypes;
};

OtherDtypeTable& OtherDtypes() {
  static OtherDtypeTable& table = *new OtherDtypeTable;
  return table;
}

}  // namespace

absl::string_view LongName(Dtype dtype) {
  return IsStandard(dtype) ? kDtypeSpellings[static_cast<size_t>(dtype)][1] : Name(dtype);
}

absl::string_view Name(Dtype dtype) {
  const auto index = static_cast<size_t>(dtype);
  if (IsStandard(dtype)) return kDtypeSpellings[index][0];
  OtherDtypeTable& table = OtherDtypes();
  const std::lock_guard lock(table.mutex);
  return table.names.at(index - kStandardDtypes.size()).view();
}

std::optional<Dtype> FindStandardDtype(absl::string_view name) {
  if (absl::StartsWithIgnoreCase(name, kLibraryPrefix)) name.remove_prefix(kLibraryPrefix.size());
  if (name.empty()) return std::nullopt;
  for (const Dtype dtype : kStandardDtypes) {
    if (name == Name(dtype)) return dtype;
  }
  for (const Dtype dtype : kStandardDtypes) {
    for (const absl::string_view spelling : kDtypeSpellings[static_cast<size_t>(dtype)]) {
      if (absl::EqualsIgnoreCase(name, spelling)) return dtype;
    }
  }
  return std::nullopt;
}

Dtype OtherDtype(absl::string_view name) {
  if (const std::optional<Dtype> standard = FindStandardDtype(name)) return *standard;
  const Symbol symbol(name);
  OtherDtypeTable& table = OtherDtypes();
  const std::lock_guard lock(table.mutex);
  const auto next = static_cast<Dtype>(kStandardDtypes.size() + table.names.size());
  const auto [entry, added] = table.dtypes.emplace(symbol, next);
  if (added) table.names.push_back(symbol);
  return entry->second;
}

Dtype UnknownDtype() {
  static const Dtype kUnknownDtype = OtherDtype("?");
  return kUnknownDtype;
}

}  // namespace metagate
