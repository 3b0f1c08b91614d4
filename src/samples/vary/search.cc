#include "metagate/samples/vary/search.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "metagate/core/limits.h"
#include "metagate/samples/vary/axes.h"
#include "metagate/samples/vary/strings.h"

namespace metagate::vary {
namespace {

// With every size the same, most couplings between sizes hold without being known.
constexpr int64_t kCommonSize = 4;

Value GuessElement(const Parameter& parameter) {
  switch (parameter.type) {
    case Parameter::kTensor:
      if (NamesIndices(parameter, /*loosely=*/false)) return MakeTensor(Dtype::kI64, {kCommonSize});
      if (NameHas(parameter, {"bias", "mean", "var"}))
        return MakeTensor(Dtype::kF32, {kCommonSize});
      return MakeTensor(NameHas(parameter, {"mask", "cond"}) ? Dtype::kBool : Dtype::kF32,
                        {kCommonSize, kCommonSize});
    case Parameter::kInt:
      return int64_t{NamesDimensions(parameter) || NameHas(parameter, {"pad"}) ? 0 : 1};
    case Parameter::kFloat:
      return 0.5;
    case Parameter::kBool:
      return false;
    case Parameter::kComplex:
    case Parameter::kScalar:
      return int64_t{2};
    case Parameter::kString:
      return UsualStrings(parameter, "").front();
    case Parameter::kDtype:
      return Dtype::kF32;
    case Parameter::kLayout:
      return Word{Symbol("strided")};
    case Parameter::kMemoryFormat:
      return Word{Symbol("contiguous_format")};
    case Parameter::kDevice:
      return Word{Symbol("device")};
    default:
      return None{};
  }
}

Value GuessGiven(const Parameter& parameter) {
  if (!parameter.list) return GuessElement(parameter);
  const int usual_length = NamesDimensions(parameter) ? 1 : 2;
  return List(parameter.length > 0 ? parameter.length : usual_length, GuessElement(parameter));
}

Value GuessValue(const Parameter& parameter) {
  return parameter.default_value.value_or(parameter.optional ? None{} : GuessGiven(parameter));
}

// A refused call, and what its refusal suggests.
struct Lead {
  Draft draft;
  Dims numbers;
  std::vector<std::string> words;
};

Lead MakeLead(const Draft& draft, absl::string_view message) {
  Lead lead{.draft = draft, .words = WordsOfRefusal(message)};
  for (absl::string_view word : lead.words) {
    while (!word.empty() && !absl::ascii_isdigit(word.back())) word.remove_suffix(1);  // "4D"
    int64_t number = 0;
    if (absl::SimpleAtoi(word, &number) && number > 0 && number <= 256)
      lead.numbers.push_back(number);
  }
  return lead;
}

// Makes random changes to a lead.
class Mutator {
 public:
  Draft Mutate(const Lead& lead) {
    Draft draft = lead.draft;
    do {
      const std::vector<Slot> slots = TensorSlots(draft);
      if (!slots.empty() && dice_.Percent(65)) {
        MutateTensors(lead, slots, draft);
      } else {
        MutateArgument(lead, draft);
      }
    } while (dice_.Percent(40));
    return draft;
  }

  template <typename T>
  typename T::value_type Pick(const T& values) {
    return values[dice_.Below(values.size())];
  }

  // Later leads have passed more of the kernel's checks.
  const Lead& PickLead(const std::vector<Lead>& leads) {
    return leads[std::max(dice_.Below(leads.size()), dice_.Below(leads.size()))];
  }

 private:
  int64_t Number(const Lead& lead) {
    if (!lead.numbers.empty() && dice_.Percent(40)) return Pick(lead.numbers);
    return Pick(Dims{1, 1, 2, 2, 3, 4, 4, 5, 8, 16, 32, 64, 128});
  }

  Dtype AnyDtype() {
    return Pick(std::vector{Dtype::kI64, Dtype::kI64, Dtype::kI32, Dtype::kF32, Dtype::kF32,
                            Dtype::kF16, Dtype::kBF16, Dtype::kBool, Dtype::kU8, Dtype::kI8,
                            Dtype::kF64, Dtype::kC64});
  }

  void MutateTensors(const Lead& lead, std::vector<Slot> slots, Draft& draft) {
    if (dice_.Percent(70)) slots = TensorsIn(draft, {Pick(slots).parameter});
    const int what = dice_.Below(10);
    const Dtype dtype = AnyDtype();
    const int rank = Pick(Dims{0, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5});
    const int from_right = dice_.Percent(40) ? 0 : dice_.Below(60);
    const int64_t size = Number(lead);
    for (const Slot slot : slots) {
      Tensor& tensor = *TensorAt(draft, slot);
      Dims sizes = tensor.sizes;
      if (what < 3) {
        tensor.dtype = dtype;
      } else if (what < 7) {
        sizes.assign(rank, kCommonSize);
      } else if (!sizes.empty()) {
        sizes[sizes.size() - 1 - from_right % sizes.size()] = size;
      }
      Resize(tensor, std::move(sizes));
    }
  }

  Value AnyElement(const Lead& lead, const Parameter& parameter) {
    switch (parameter.type) {
      case Parameter::kInt:
        return dice_.Percent(15) ? Pick(Dims{0, -1}) : std::min<int64_t>(Number(lead), 32);
      case Parameter::kFloat:
        return Pick(std::vector{0.0, 0.5, 1.0, 2.0});
      case Parameter::kBool:
        return dice_.Percent(50);
      case Parameter::kDtype:
        return AnyDtype();
      case Parameter::kString:
        return Pick(!lead.words.empty() && dice_.Percent(60) ? lead.words
                                                             : UsualStrings(parameter, ""));
      default:
        return GuessElement(parameter);
    }
  }

  void MutateArgument(const Lead& lead, Draft& draft) {
    const int index = dice_.Below(draft.size());
    const Parameter& parameter = draft.parameter(index);
    const Value element = AnyElement(lead, parameter);
    if (!parameter.list) {
      if (draft.values[index].As<Tensor>() == nullptr) draft.values[index] = element;
      return;
    }
    List* list = draft.values[index].As<List>();
    if (list != nullptr && !list->empty() && parameter.type != Parameter::kTensor &&
        dice_.Percent(30)) {
      (*list)[dice_.Below(list->size())] = element;
    } else {
      draft.values[index] =
          List(parameter.length > 0 ? parameter.length : 1 + dice_.Below(4), element);
    }
  }

  Dice dice_;
};

// Takes back the random changes that the kernel did not need.
Draft Simplify(Draft draft, const Schema& schema, Prober& prober) {
  for (int i = 0; i < draft.size(); ++i) {
    Draft plainer = draft;
    plainer.values[i] = GuessValue(schema.parameters[i]);
    if (prober.Ask(plainer).ok()) draft = std::move(plainer);
  }
  return draft;
}

// Equal sizes hide a prediction that takes the wrong one, so they are parted where the kernel
// allows.
Draft PartSizes(Draft draft, Prober& prober) {
  for (const Axis& axis : FindAxes(draft, 24, prober)) {
    const int64_t old = SizeAt(draft, axis[0].place);
    if (old > 1 && EqualSizes(draft, old).size() <= axis.size()) continue;
    Ways ways;
    for (const int64_t size : {6, 2, 3, 8, 5, 7}) {
      if (EqualSizes(draft, size).empty()) ways.push_back(WithSize(draft, axis, size));
    }
    if (const int found = prober.FirstValid({ways})[0]; found >= 0) draft = ways[found];
  }
  return draft;
}

// Guesses to try before random ones, which a lax kernel may accept though nobody would write them.
Ways OrdinaryCalls(const Schema& schema) {
  Ways calls = {GuessCall(schema)};
  const std::vector<Slot> slots = TellingSlots(calls[0]);
  if (slots.empty()) return calls;
  for (const int rank : {2, 4, 3, 1}) {
    const Ways ranked = WithRank(calls[0], rank);
    Draft call = ranked.empty() ? calls[0] : ranked[0];
    for (const int64_t size : DistinctSizes(call)) {
      call = WithSize(call, EqualSizes(call, size), kCommonSize);
    }
    calls.push_back(call);
    for (size_t i = 1; i < slots.size(); ++i) {
      for (const Dims& sizes : {TensorAt(call, slots[i])->sizes, Dims{kCommonSize}}) {
        for (const Dtype dtype : {Dtype::kF32, Dtype::kI64, Dtype::kI32}) {
          *TensorAt(calls.emplace_back(call), slots[i]) = MakeTensor(dtype, sizes);
        }
      }
    }
  }
  return calls;
}

// What kind of refusal it is: the message without its numbers.
std::string Gist(const Outcome& outcome) {
  std::string gist = outcome.message.substr(0, 200);
  std::erase_if(gist, [](char c) { return !absl::ascii_isalpha(c); });
  return gist;
}

}  // namespace

Draft GuessCall(const Schema& schema) {
  std::vector<Value> values;
  values.reserve(schema.parameters.size());
  for (const Parameter& parameter : schema.parameters) values.push_back(GuessValue(parameter));
  return MakeDraft(schema, std::move(values));
}

bool IsSafeToGuess(const Schema& schema) {
  const Draft guess = GuessCall(schema);
  for (int i = 0; i < guess.size(); ++i) {
    if (NamesAResource(guess, i)) return false;
  }
  return true;
}

// A refusal in new words is taken as progress: the call has passed one check and met the next.
std::optional<Draft> SearchCall(const Schema& schema, int effort, Prober& prober) {
  constexpr int kBatch = 48;
  constexpr int kLeadsOfAKind = 3;
  Ways batch = OrdinaryCalls(schema);
  if (schema.parameters.empty()) effort = 1;
  Mutator mutator;
  std::vector<Lead> leads = {{.draft = batch[0]}};
  absl::flat_hash_map<std::string, int> refusals;
  while (!prober.exhausted()) {
    const std::vector<const Outcome*> outcomes = prober.Ask(batch);
    for (size_t i = 0; i < batch.size(); ++i) {
      if (outcomes[i]->ok()) return PartSizes(Simplify(batch[i], schema, prober), prober);
      if (outcomes[i]->status == Outcome::kMissing) return std::nullopt;
      if (outcomes[i]->refused() && ++refusals[Gist(*outcomes[i])] <= kLeadsOfAKind) {
        leads.push_back(MakeLead(batch[i], outcomes[i]->message));
      }
    }
    effort -= kBatch;
    if (effort <= 0) break;
    batch.clear();
    for (int i = 0; i < kBatch; ++i) {
      Draft draft = mutator.Mutate(mutator.PickLead(leads));
      if (LargestTensor(draft) <= (1 << 14)) batch.push_back(std::move(draft));
    }
  }
  return std::nullopt;
}

std::optional<Draft> BorrowCall(const Schema& schema, const Draft& sibling, Prober& prober) {
  const Outcome& outcome = prober.Ask(sibling);
  const Tensor* main = MainTensor(sibling);
  Draft draft = GuessCall(schema);
  size_t outputs = 0;
  for (int i = 0; i < draft.size(); ++i) {
    const Parameter& parameter = draft.parameter(i);
    const std::vector<Parameter>& others = sibling.signature->parameters;
    const auto same = std::ranges::find_if(others, [&](const Parameter& other) {
      return other.name == parameter.name && other.type == parameter.type &&
             other.list == parameter.list;
    });
    if (same != others.end()) {
      const Value& value = sibling.values[same - others.begin()];
      if (parameter.optional || value.As<None>() == nullptr) draft.values[i] = value;
    } else if (Tensor* tensor = draft.values[i].As<Tensor>()) {
      const bool output = parameter.mutated && outputs < outcome.outputs.size();
      const Tensor* like = output ? outcome.outputs[outputs++].value.As<Tensor>() : main;
      if (like != nullptr) *tensor = MakeTensor(like->dtype, like->sizes);
    }
  }
  if (!CheckLimits(ToCase(draft)).ok() || !prober.Ask(draft).ok()) return std::nullopt;
  return draft;
}

}  // namespace metagate::vary
