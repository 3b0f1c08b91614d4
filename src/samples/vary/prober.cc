#include "metagate/samples/vary/prober.h"

#include <algorithm>
#include <utility>

namespace metagate::vary {

std::vector<const Outcome*> Prober::Ask(absl::Span<const BoundCall> calls) {
  std::vector<const Outcome*> answers;
  std::vector<Case> unasked;
  std::vector<Outcome*> pending;
  for (const BoundCall& call : calls) {
    Case asked = ToCase(call);
    const auto [entry, fresh] =
        outcomes_.try_emplace(Fingerprint(asked), Outcome{.status = Outcome::kRejected});
    answers.push_back(&entry->second);
    if (!fresh) continue;
    unasked.push_back(std::move(asked));
    pending.push_back(&entry->second);
  }
  if (unasked.empty() || !status_.ok()) return answers;
  absl::StatusOr<std::vector<Outcome>> outcomes = probe_(unasked);
  status_ = outcomes.status();
  for (size_t i = 0; outcomes.ok() && i < pending.size(); ++i) {
    *pending[i] = std::move(outcomes->at(i));
    if (const auto* mentions = pending[i]->Find<remark::Mentions>(); mentions && mentioned_.empty())
      mentioned_ = mentions->words;
    if (pending[i]->died()) damage_ += pending[i]->status == Outcome::kTimedOut ? 50 : 1;
  }
  return answers;
}

std::vector<int> Prober::FirstValid(const std::vector<Alternatives>& lists, bool for_all_sides) {
  std::vector<int> found(lists.size(), -1);
  std::vector<bool> settled(lists.size());
  // Waves of growing width save round trips without asking much that is not needed.
  for (size_t begin = 0, end = 1;; begin = end, end = end * 3) {
    std::vector<BoundCall> wave;
    std::vector<std::pair<size_t, int>> origins;
    for (size_t list = 0; list < lists.size(); ++list) {
      for (size_t alternative = begin;
           !settled[list] && alternative < std::min(end, lists[list].size()); ++alternative) {
        wave.push_back(lists[list][alternative]);
        origins.emplace_back(list, alternative);
      }
    }
    if (wave.empty() || (begin > 0 && exhausted())) return found;
    const std::vector<const Outcome*> outcomes = Ask(wave);
    for (size_t i = 0; i < wave.size(); ++i) {
      const auto [list, alternative] = origins[i];
      const bool doubted = outcomes[i]->Find<remark::Outside>() ||
                           (for_all_sides && outcomes[i]->Find<remark::Refuses>());
      if (found[list] < 0 && outcomes[i]->ok() && !doubted) found[list] = alternative;
      if (found[list] >= 0 || outcomes[i]->died()) settled[list] = true;
    }
  }
}

bool Prober::IsLeftOut(const Case& call) const {
  const auto found = outcomes_.find(Fingerprint(call));
  return found != outcomes_.end() && found->second.status == Outcome::kNotApplicable &&
         found->second.message == kLeftOut;
}

std::optional<Tensor> FirstTensor(const Outcome& outcome) {
  for (const Output& output : outcome.outputs) {
    if (const Tensor* tensor = output.value.As<Tensor>()) return *tensor;
  }
  return std::nullopt;
}

}  // namespace metagate::vary
