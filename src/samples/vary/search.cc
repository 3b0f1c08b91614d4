#include "metagate/samples/vary/search.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/samples/reduce.h"
#include "metagate/samples/vary/axes.h"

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
struct Refusal {
  BoundCall call;
  Dims numbers;
  std::vector<std::string> words;
};

Refusal MakeRefusal(const BoundCall& call, absl::string_view message) {
  Refusal refusal{.call = call, .words = WordsOfRefusal(message)};
  for (absl::string_view word : refusal.words) {
    while (!word.empty() && !absl::ascii_isdigit(word.back())) word.remove_suffix(1);  // "4D"
    int64_t number = 0;
    if (absl::SimpleAtoi(word, &number) && number > 0 && number <= 256)
      refusal.numbers.push_back(number);
  }
  return refusal;
}

// Makes random changes to a refused call.
class Mutator {
 public:
  BoundCall Mutate(const Refusal& refusal) {
    BoundCall call = refusal.call;
    do {
      const std::vector<Slot> slots = TensorSlots(call);
      if (!slots.empty() && random_.Percent(65)) {
        MutateTensors(refusal, slots, call);
      } else {
        MutateArgument(refusal, call);
      }
    } while (random_.Percent(40));
    return call;
  }

  template <typename T>
  typename T::value_type Pick(const T& values) {
    return values[random_.Below(values.size())];
  }

  // Later refusals have passed more of the kernel's checks.
  const Refusal& PickRefusal(const std::vector<Refusal>& refusals) {
    return refusals[std::max(random_.Below(refusals.size()), random_.Below(refusals.size()))];
  }

 private:
  int64_t Number(const Refusal& refusal) {
    if (!refusal.numbers.empty() && random_.Percent(40)) return Pick(refusal.numbers);
    return Pick(Dims{1, 1, 2, 2, 3, 4, 4, 5, 8, 16, 32, 64, 128});
  }

  Dtype AnyDtype() {
    return Pick(std::vector{Dtype::kI64, Dtype::kI64, Dtype::kI32, Dtype::kF32, Dtype::kF32,
                            Dtype::kF16, Dtype::kBF16, Dtype::kBool, Dtype::kU8, Dtype::kI8,
                            Dtype::kF64, Dtype::kC64});
  }

  void MutateTensors(const Refusal& refusal, std::vector<Slot> slots, BoundCall& call) {
    if (random_.Percent(70)) slots = TensorsIn(call, {Pick(slots).parameter});
    const int what = random_.Below(10);
    const Dtype dtype = AnyDtype();
    const int rank = Pick(Dims{0, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5});
    const int from_right = random_.Percent(40) ? 0 : random_.Below(60);
    const int64_t size = Number(refusal);
    for (const Slot slot : slots) {
      Tensor& tensor = *TensorAt(call, slot);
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

  Value AnyElement(const Refusal& refusal, const Parameter& parameter) {
    switch (parameter.type) {
      case Parameter::kInt:
        return random_.Percent(15) ? Pick(Dims{0, -1}) : std::min<int64_t>(Number(refusal), 32);
      case Parameter::kFloat:
        return Pick(std::vector{0.0, 0.5, 1.0, 2.0});
      case Parameter::kBool:
        return random_.Percent(50);
      case Parameter::kDtype:
        return AnyDtype();
      case Parameter::kString:
        return Pick(!refusal.words.empty() && random_.Percent(60) ? refusal.words
                                                                  : UsualStrings(parameter, ""));
      default:
        return GuessElement(parameter);
    }
  }

  void MutateArgument(const Refusal& refusal, BoundCall& call) {
    const int index = random_.Below(call.size());
    const Parameter& parameter = call.parameter(index);
    const Value element = AnyElement(refusal, parameter);
    if (!parameter.list) {
      if (call.values[index].As<Tensor>() == nullptr) call.values[index] = element;
      return;
    }
    List* list = call.values[index].As<List>();
    if (list != nullptr && !list->empty() && parameter.type != Parameter::kTensor &&
        random_.Percent(30)) {
      (*list)[random_.Below(list->size())] = element;
    } else {
      call.values[index] =
          List(parameter.length > 0 ? parameter.length : 1 + random_.Below(4), element);
    }
  }

  Random random_;
};

// Takes back the random changes that the kernel did not need.
BoundCall Simplify(const BoundCall& valid, const Schema& schema, Prober& prober) {
  const auto plainer = [&](const BoundCall& call) {
    Alternatives steps;
    for (int i = 0; i < call.size(); ++i) {
      const Value guess = GuessValue(schema.parameters[i]);
      if (guess != call.values[i]) steps.emplace_back(call).values[i] = guess;
    }
    return steps;
  };
  return Reduce(valid, plainer, [&](const Alternatives& steps) {
    const auto found =
        std::ranges::find_if(steps, [&](const BoundCall& step) { return prober.Ask(step).ok(); });
    return found == steps.end() ? std::nullopt : std::optional<size_t>(found - steps.begin());
  });
}

// Equal sizes hide a prediction that takes the wrong one, so they are parted where the kernel
// allows.
BoundCall PartSizes(BoundCall call, Prober& prober) {
  for (const Axis& axis : FindAxes(call, 24, prober)) {
    const int64_t old = SizeAt(call, axis[0].place);
    if (old > 1 && EqualSizes(call, old).size() <= axis.size()) continue;
    Alternatives alternatives;
    for (const int64_t size : {6, 2, 3, 8, 5, 7}) {
      if (EqualSizes(call, size).empty()) alternatives.push_back(WithSize(call, axis, size));
    }
    if (const int found = prober.FirstValid({alternatives})[0]; found >= 0)
      call = alternatives[found];
  }
  return call;
}

// Guesses to try before random ones, which a lax kernel may accept though nobody would write them.
Alternatives OrdinaryCalls(const Schema& schema) {
  Alternatives calls = {GuessCall(schema)};
  const std::vector<Slot> slots = MainSlots(calls[0]);
  if (slots.empty()) return calls;
  for (const int rank : {2, 4, 3, 1}) {
    const Alternatives ranked = WithRank(calls[0], rank);
    BoundCall call = ranked.empty() ? calls[0] : ranked[0];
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

BoundCall GuessCall(const Schema& schema) {
  return MakeBoundCall(schema, Mapped(schema.parameters, &GuessValue));
}

bool IsSafeToGuess(const Schema& schema) {
  const BoundCall guess = GuessCall(schema);
  for (int i = 0; i < guess.size(); ++i) {
    if (NamesAResource(guess, i)) return false;
  }
  return true;
}

// A refusal in new words is taken as progress: the call has passed one check and met the next.
std::optional<BoundCall> SearchCall(const Schema& schema, int effort, Prober& prober) {
  constexpr int kBatch = 48;
  constexpr int kRefusalsOfAKind = 3;
  Alternatives batch = OrdinaryCalls(schema);
  if (schema.parameters.empty()) effort = 1;
  Mutator mutator;
  std::vector<Refusal> refusals = {{.call = batch[0]}};
  absl::flat_hash_map<std::string, int> of_gist;
  while (!prober.exhausted()) {
    const std::vector<const Outcome*> outcomes = prober.Ask(batch);
    for (size_t i = 0; i < batch.size(); ++i) {
      if (outcomes[i]->ok()) return PartSizes(Simplify(batch[i], schema, prober), prober);
      if (outcomes[i]->status == Outcome::kMissing) return std::nullopt;
      if (outcomes[i]->refused() && ++of_gist[Gist(*outcomes[i])] <= kRefusalsOfAKind) {
        refusals.push_back(MakeRefusal(batch[i], outcomes[i]->message));
      }
    }
    effort -= kBatch;
    if (effort <= 0) break;
    batch.clear();
    for (int i = 0; i < kBatch; ++i) {
      BoundCall call = mutator.Mutate(mutator.PickRefusal(refusals));
      if (LargestTensor(call) <= (1 << 14)) batch.push_back(std::move(call));
    }
  }
  return std::nullopt;
}

std::optional<BoundCall> BorrowCall(const Schema& schema, const BoundCall& sibling,
                                    Prober& prober) {
  const Outcome& outcome = prober.Ask(sibling);
  const Tensor* main = MainTensor(sibling);
  BoundCall call = GuessCall(schema);
  size_t outputs = 0;
  for (int i = 0; i < call.size(); ++i) {
    const Parameter& parameter = call.parameter(i);
    const std::vector<Parameter>& others = sibling.signature->parameters;
    const auto same = std::ranges::find_if(others, [&](const Parameter& other) {
      return other.name == parameter.name && other.type == parameter.type &&
             other.list == parameter.list;
    });
    if (same != others.end()) {
      const Value& value = sibling.values[same - others.begin()];
      if (parameter.optional || value.As<None>() == nullptr) call.values[i] = value;
    } else if (Tensor* tensor = call.values[i].As<Tensor>()) {
      const bool output = parameter.mutated && outputs < outcome.outputs.size();
      const Tensor* like = output ? outcome.outputs[outputs++].value.As<Tensor>() : main;
      if (like != nullptr) *tensor = MakeTensor(like->dtype, like->sizes);
    }
  }
  if (!CheckLimits(ToCase(call)).ok() || !prober.Ask(call).ok()) return std::nullopt;
  return call;
}

}  // namespace metagate::vary
