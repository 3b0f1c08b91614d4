#include "metagate/gate/triage/cause.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "metagate/core/contains.h"
#include "metagate/result/compare.h"

namespace metagate {
namespace {

// The strides on which a shrunk example's sides part, and whether it takes an expanded operand.
std::string StrideSignature(const Difference& example) {
  const bool expanded =
      HasTensor(example.call, [](const Tensor& tensor) { return Contains(tensor.strides, 0); });
  std::string signature = expanded ? " expanded" : "";
  for (const Outcome* outcome : {&example.real, &example.predicted}) {
    for (const Output& output : outcome->outputs) {
      if (const auto* tensor = output.value.As<Tensor>())
        absl::StrAppend(&signature, " {", absl::StrJoin(tensor->strides, ","), "}");
    }
  }
  return signature;
}

bool HaveOneFix(const Joinable& one, const Joinable& other) {
  const Finding& a = one.finding;
  const Finding& b = other.finding;
  const auto same = [](const std::string& x, const std::string& y) { return !x.empty() && x == y; };
  if (!a.location.empty() || !b.location.empty() || a.after != b.after ||
      std::tie(a.kind, a.status, a.meta, a.real) != std::tie(b.kind, b.status, b.meta, b.real))
    return false;
  // A meta function that takes one size for another is wrong for each way in which they can part.
  if (a.unusual && b.unusual && a.kind == Kind::kShape) return true;
  return a.rule == b.rule &&
         (!a.rule.empty() || same(a.example, b.example) || same(one.path, other.path) ||
          (a.kind == Kind::kCrash && same(a.cause, b.cause)));
}

void Join(const Finding& other, Finding& into) {
  if (into.when != other.when) {
    into.when =
        into.when.empty() || other.when.empty() ? "" : absl::StrCat(into.when, "; or ", other.when);
  }
  // Two faults may be of the same cases.
  const bool overlap = into.note != other.note && into.example == other.example;
  into.cases = overlap ? std::max(into.cases, other.cases) : into.cases + other.cases;
  into.passing_inside += other.passing_inside;
  into.AddNote(other.note);
  if (into.example != other.example && (into.rule.empty() || into.rule != other.rule)) {
    into.AddNote(absl::StrCat("also ", other.example, " gives ", other.real_outcome, ", not ",
                              other.predicted));
  }
}

}  // namespace

bool RefusesOnPurpose(const Outcome& predicted) {
  const auto* refusal = predicted.Find<remark::Refuses>();
  return predicted.refused() && refusal != nullptr && refusal->how == "check";
}

std::vector<std::string> RaisedAt(const Outcome& outcome) {
  if (const auto* refusal = outcome.Find<remark::Refuses>()) return refusal->raised_at;
  const auto* failure = outcome.Find<remark::Fails>();
  return failure != nullptr ? failure->raised_at : std::vector<std::string>();
}

std::string RefusalKey(const Outcome& refusal) {
  constexpr size_t kFirstWords = 5;
  if (const std::vector<std::string> places = RaisedAt(refusal); !places.empty())
    return absl::StrJoin(places, " ");
  std::vector<absl::string_view> words =
      absl::StrSplit(refusal.message, absl::ByAnyChar(" \n\t()[],:;'\""), absl::SkipEmpty());
  // What a message quotes has a digit, a capital or a dot, as "3", "Half" and "a.b" have.
  std::erase_if(words, [](absl::string_view word) {
    return !std::ranges::all_of(word, [](char c) { return absl::ascii_islower(c) || c == '_'; });
  });
  return absl::StrJoin(absl::MakeSpan(words).subspan(0, kFirstWords), " ");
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

std::string CauseOf(const Op& op, const Finding& finding,
                    const std::optional<Difference>& example) {
  if (!finding.reason.empty())
    return absl::StrCat(finding.location, " ", finding.reason, " ", finding.when);
  if (finding.kind == Kind::kMissing && finding.cases > 0) return "missing";
  if (finding.kind == Kind::kUnguarded) return finding.op;
  if (finding.kind == Kind::kUnchecked || finding.kind == Kind::kNoBackward) return finding.note;
  // Few deaths are run, so their conditions split by chance, and another way for each meta side.
  if (finding.kind == Kind::kCrash && example && op.IsCustom() && finding.symptom.empty()) {
    return absl::StrCat(finding.op, example->real.died() ? " kernel " : " meta ",
                        example->real.died() ? finding.real_outcome : finding.predicted);
  }
  const bool refusal =
      example && (finding.kind == Kind::kAccepts || finding.kind == Kind::kRejects);
  if (!op.ufunc && finding.cases > 0) {
    const std::string key =
        example ? CauseKey(finding.kind, example->predicted, example->real) : "";
    return absl::StrJoin(
        {finding.source.empty() || !finding.symptom.empty() ? finding.op : finding.source,
         finding.symptom, key, refusal || !finding.symptom.empty() ? "" : finding.when},
        " ");
  }
  // A refusal says its own cause.
  if (const std::string words =
          refusal ? RefusalKey(example->real.ok() ? example->predicted : example->real) : "";
      !words.empty())
    return words;
  // Ops may go wrong on the same layouts in opposite ways.
  if (example && finding.kind == Kind::kStrides) return finding.when + StrideSignature(*example);
  return finding.when;
}

std::vector<Finding> JoinedByFix(std::vector<Joinable> findings) {
  // The example that breaks most stands for the others.
  std::ranges::stable_sort(findings, {}, [](const Joinable& each) { return each.finding.impact; });
  std::vector<Joinable> joined;
  for (Joinable& each : findings) {
    const auto same = std::ranges::find_if(
        joined, [&](const Joinable& other) { return HaveOneFix(other, each); });
    if (same == joined.end()) {
      joined.push_back(std::move(each));
    } else {
      Join(each.finding, same->finding);
    }
  }
  return Mapped(joined, &Joinable::finding);
}

}  // namespace metagate
