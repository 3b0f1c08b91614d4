#include "metagate/report/html_figures.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "metagate/core/contains.h"
#include "metagate/core/notation.h"
#include "metagate/core/text.h"
#include "metagate/report/escape.h"

namespace metagate::report {
namespace {

constexpr size_t kCellExamples = 3;
constexpr size_t kOtherAxisDtypes = 4;

std::string CellCounts(const GridCell& cell) {
  std::string text = Counted(cell.compared, "case");
  if (cell.failing > 0) absl::StrAppend(&text, ", ", WithCommas(cell.failing), " differ");
  if (cell.warning > 0) absl::StrAppend(&text, ", ", WithCommas(cell.warning), " warn");
  if (cell.both_refused > 0) {
    absl::StrAppend(&text, ", ", WithCommas(cell.both_refused), " refused by all");
  }
  return text;
}

std::string HeatCell(const GridCell& cell) {
  std::string title = CellCounts(cell);
  for (size_t i = 0; i < std::min(cell.examples.size(), kCellExamples); ++i) {
    absl::StrAppend(&title, "\n", Shortened(cell.examples[i], 1000));
  }
  const auto [style, mark] = cell.compared == 0                   ? std::pair("none", "")
                             : 2 * cell.failing >= cell.compared  ? std::pair("most", "✖")
                             : cell.failing > 0                   ? std::pair("some", "×")
                             : cell.warning > 0                   ? std::pair("warns", "!")
                             : cell.both_refused == cell.compared ? std::pair("refused", "–")
                                                                  : std::pair("agree", "·");
  return absl::StrCat("<td class=", style, " title=\"", Markup(title), "\">", mark);
}

// The standard dtypes, then by name a few others: a subject has dozens, so only those that differ.
std::vector<Dtype> HeatAxis(const OpResult& op) {
  std::set<std::pair<absl::string_view, Dtype>> others;
  for (const GridCell& cell : op.grid) {
    for (const Dtype dtype : {cell.lhs, cell.rhs}) {
      if (IsStandard(dtype) || cell.failing == 0 || others.size() == kOtherAxisDtypes) continue;
      others.emplace(Name(dtype), dtype);
    }
  }
  std::vector<Dtype> axis(kStandardDtypes.begin(), kStandardDtypes.end());
  for (const auto& [name, dtype] : others) axis.push_back(dtype);
  return axis;
}

// The part of a tensor that is drawn: panels of rows and columns, from its first elements.
struct Corner {
  std::vector<int> dims;  // Those longer than 1, the columns' last.
  std::vector<int64_t> sizes;
  int64_t elements = 1;
  bool whole = true;
};

Corner CornerOf(const Tensor& tensor) {
  constexpr int64_t kMostElements = 64;
  Corner corner;
  for (int d = tensor.rank() - 1; d >= 0; --d) {
    const int64_t room = kMostElements / corner.elements;
    const int64_t size = std::min({tensor.sizes[d], room, int64_t{4}});
    corner.whole = corner.whole && size == tensor.sizes[d];
    if (size <= 1) continue;
    corner.dims.insert(corner.dims.begin(), d);
    corner.sizes.insert(corner.sizes.begin(), size);
    corner.elements *= size;
  }
  return corner;
}

// Where each element of the corner lies in memory, in row-major order of the elements.
std::vector<double> PlacesOf(const Tensor& tensor, const Corner& corner) {
  std::vector<double> places(corner.elements);  // Strides of any size fit.
  for (int64_t i = 0; i < corner.elements; ++i) {
    int64_t rest = i;
    for (size_t d = corner.dims.size(); d-- > 0; rest /= corner.sizes[d]) {
      places[i] += static_cast<double>(rest % corner.sizes[d]) * tensor.strides[corner.dims[d]];
    }
  }
  return places;
}

std::string ElementsSvg(const Tensor& tensor, const Tensor& other) {
  constexpr int kCell = 26;
  constexpr int kGap = 8;
  constexpr int64_t kPanelsInRow = 4;
  const Corner corner = CornerOf(tensor);
  const std::vector<double> places = PlacesOf(tensor, corner);
  const std::vector<double> other_places = PlacesOf(other, corner);
  const double last = std::max({1.0, places.back(), other_places.back()});
  const size_t rank = corner.sizes.size();
  const int64_t columns = rank >= 1 ? corner.sizes[rank - 1] : 1;
  const int64_t rows = rank >= 2 ? corner.sizes[rank - 2] : 1;
  std::string cells;
  int64_t width = 0;
  int64_t height = 0;
  for (int64_t i = 0; i < corner.elements; ++i) {
    const int64_t panel = i / (rows * columns);
    const int64_t x = 1 + panel % kPanelsInRow * (columns * kCell + kGap) + i % columns * kCell;
    const int64_t y = 1 + panel / kPanelsInRow * (rows * kCell + kGap) + i / columns % rows * kCell;
    width = std::max(width, x + kCell);
    height = std::max(height, y + kCell);
    absl::StrAppendFormat(
        &cells,
        R"(<rect x="%d" y="%d" width="%d" height="%d" rx="4" fill-opacity="%.2f"%s/><text x="%d" y="%d">%s</text>)",
        x, y, kCell - 3, kCell - 3, 0.06 + 0.5 * places[i] / last,
        places[i] == other_places[i] ? "" : R"( class="moved")", x + kCell / 2 - 1,
        y + kCell / 2 + 2, places[i] < 1000 ? absl::StrFormat("%.0f", places[i]) : "…");
  }
  return absl::StrFormat(
      R"(<svg width="%d" height="%d" role="img" aria-label="each element's place in memory">%s</svg>%s)",
      width, height, cells, corner.whole ? "" : "<small>its first elements</small>");
}

std::string DimensionOrder(const Tensor& tensor) {
  std::vector<int> dims(tensor.rank());
  std::iota(dims.begin(), dims.end(), 0);
  std::erase_if(dims, [&](int d) { return tensor.sizes[d] == 1; });
  std::ranges::stable_sort(dims,
                           [&](int a, int b) { return tensor.strides[a] > tensor.strides[b]; });
  return dims.size() < 2 ? "" : "dimensions, outermost first: " + absl::StrJoin(dims, " › ");
}

std::string LayoutFigure(absl::string_view who, const Tensor& tensor, const Tensor& other) {
  const bool drawable = Elements(tensor) > 0 && !Contains(tensor.strides, kUnknown) &&
                        !Contains(other.strides, kUnknown);
  const std::string strides = absl::StrJoin(tensor.strides, ",", [](std::string* out, int64_t s) {
    *out += s == kUnknown ? "?" : absl::StrCat(s);
  });
  return absl::StrCat(
      "<figure><figcaption><b>", who, "</b> <code>{", strides, "}</code></figcaption>",
      drawable
          ? absl::StrCat(ElementsSvg(tensor, other), "<small>", DimensionOrder(tensor), "</small>")
          : "",
      "</figure>");
}

}  // namespace

std::string HeatMapHtml(const OpResult& op) {
  if (op.grid.empty()) return "";
  std::map<std::pair<Dtype, Dtype>, const GridCell*> cells;
  for (const GridCell& cell : op.grid) cells[{cell.lhs, cell.rhs}] = &cell;
  const std::vector<Dtype> axis = HeatAxis(op);
  std::string out = "<table class=heat tabindex=0><tr><th>";
  for (const Dtype rhs : axis) absl::StrAppend(&out, "<th><span>", Markup(Name(rhs)), "</span>");
  for (const Dtype lhs : axis) {
    absl::StrAppend(&out, "<tr><th>", Markup(Name(lhs)));
    for (const Dtype rhs : axis) {
      const auto cell = cells.extract({lhs, rhs});
      out += cell.empty() ? "<td>" : HeatCell(*cell.mapped());
    }
  }
  out += "</table>";
  if (cells.empty()) return out;
  GridCell rest;
  for (const auto& [dtypes, cell] : cells) {
    rest.compared += cell->compared;
    rest.both_refused += cell->both_refused;
    rest.failing += cell->failing;
    rest.warning += cell->warning;
  }
  return absl::StrCat(out, "<small>other dtypes: ", CellCounts(rest), "</small>");
}

std::string LayoutsHtml(const Finding& finding) {
  const absl::StatusOr<Outcome> real = ParseOutcome(finding.real_outcome);
  const absl::StatusOr<Outcome> predicted = ParseOutcome(finding.predicted);
  if (!real.ok() || !predicted.ok()) return "";
  for (size_t i = 0; i < std::min(real->outputs.size(), predicted->outputs.size()); ++i) {
    const Tensor* a = real->outputs[i].value.As<Tensor>();
    const Tensor* b = predicted->outputs[i].value.As<Tensor>();
    if (a == nullptr || b == nullptr || a->sizes != b->sizes || a->strides == b->strides) continue;
    return absl::StrCat(
        "<div class=layouts>", LayoutFigure("real", *a, *b), LayoutFigure("predicted", *b, *a),
        "<p>", real->outputs.size() > 1 ? absl::StrCat("Output ", i, ". ") : "",
        "A box is an element, and its number is its place in memory. Those with a border lie "
        "elsewhere on the other side.</p></div>");
  }
  return "";
}

}  // namespace metagate::report
