#include "metagate/result/cause.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/result/compare.h"

namespace metagate {

bool RefusesOnPurpose(const Outcome& predicted) {
  return predicted.refused() && !predicted.remarks.empty() &&
         predicted.remarks[0].Detail<std::string>(0) == "check";
}

std::vector<std::string> RaisedAt(const Outcome& predicted) {
  std::vector<std::string> places;
  for (const Remark& remark : predicted.remarks) {
    const size_t first = remark.type == Remark::kRefuses ? 1 : 2;
    if (remark.type != Remark::kRefuses && remark.type != Remark::kFails) continue;
    for (size_t i = first; i < remark.details.size(); ++i)
      places.push_back(remark.Detail<std::string>(i));
  }
  return places;
}

std::string RefusalKey(const Outcome& refusal) {
  constexpr size_t kTellingWords = 5;
  if (const std::vector<std::string> places = RaisedAt(refusal); !places.empty())
    return absl::StrJoin(places, " ");
  std::vector<absl::string_view> words =
      absl::StrSplit(refusal.message, absl::ByAnyChar(" \n\t()[],:;'\""), absl::SkipEmpty());
  // What a message quotes has a digit, a capital or a dot, as "3", "Half" and "a.b" have.
  std::erase_if(words, [](absl::string_view word) {
    return !std::ranges::all_of(word, [](char c) { return absl::ascii_islower(c) || c == '_'; });
  });
  return absl::StrJoin(absl::MakeSpan(words).subspan(0, kTellingWords), " ");
}

int FirstWrongOutput(Kind kind, const Outcome& predicted, const Outcome& real) {
  for (int i = 0; i < real.outputs.size() && predicted.outputs.size() == real.outputs.size(); ++i) {
    if (Has(CompareOutputs(predicted.outputs[i], real.outputs[i], /*exact_strides=*/false), kind))
      return i;
  }
  return -1;
}

std::string CauseKey(Kind kind, const Outcome& predicted, const Outcome& real) {
  if (kind == Kind::kRejects) return RefusalKey(predicted);
  if (kind == Kind::kAccepts)
    return HasNegativeSize(predicted) ? "a negative size" : RefusalKey(real);
  return Has(kOutputKinds, kind)
             ? absl::StrCat(std::max(FirstWrongOutput(kind, predicted, real), 0))
             : "";
}

}  // namespace metagate
