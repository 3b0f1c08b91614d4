#ifndef METAGATE_CONDITIONS_FACTS_H_
#define METAGATE_CONDITIONS_FACTS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "metagate/conditions/promotion.h"
#include "metagate/core/op.h"

// All that a condition can see of a case. Written and learned conditions are both evaluated on
// these facts, so they cannot disagree.
namespace metagate::conditions {

inline constexpr int kChecksWithWords =
    std::ranges::count_if(kCheckRows, [](const CheckRow& row) { return *row.words != 0; });

enum class Trait : uint8_t {
  // What a value is.
  kAnything,
  kNone,
  kGiven,
  kTensor,
  kList,
  kNumber,
  kOperand,
  kBool,
  kInteger,
  kFloating,
  kComplex,
  kPythonScalar,
  kPythonBool,
  kPythonInt,
  kPythonFloat,
  kPythonComplex,
  // Of a tensor.
  kZeroDim,
  kRanked,
  kEmpty,
  kRowMajor,
  kChannelsLast,
  kPermuted,
  kGapped,
  kExpanded,
  kOverlapping,
  kDense,
  kOffset,
  kSizeOneDimension,
  kDefaultStrides,
  kDeviceMark,
  kSharedStorage,
  kConstant,
  kSymbolicSize,
  kHiddenRank,
  // Of a tensor among the operands.
  kPromotable,  // They have a common dtype.
  kHasCommonDtype,
  kHoldsCommonDtype,
  kHasBroadcastShape,
  // Of a number.
  kNegative,
  kPositive,
  kOdd,
  kEven,
  // Of the call.
  kInplace,
  kHasOut,
  kUnderCheck,  // One for each of ChecksWithWords.
  kLastUnderCheck = kUnderCheck + kChecksWithWords - 1,
  // Of several operands together.
  kDifferInDtype,
  kDifferInCategory,
  kDifferInRank,
  kDifferInShape,
  kDifferInOrder,
  kDifferInStrides,
  kBroadcast,
  kPromoteByPriority,
  // Of a number, against another.
  kMultipleOfOther,
  kAboveOther,
  kBelowOther,
  kEqualToOther,
};

static_assert(static_cast<int>(Trait::kEqualToOther) < 64);

// The checks that a condition can name, each with the trait of a call under it.
const std::vector<std::pair<Check, Trait>>& ChecksWithWords();

// One value, without what no condition asks about.
struct Facts {
  uint64_t traits = 1;         // A bit for each Trait.
  std::optional<Dtype> dtype;  // Of a tensor, or the value itself.
  double number = 0;           // If it has kNumber.
  Dims sizes;
  std::string text;  // The notation of a value that holds no tensor.
  std::vector<Facts> elements;

  bool Has(Trait trait) const { return (traits >> static_cast<int>(trait) & 1) != 0; }
  void Set(Trait trait, bool on = true) {
    traits |= static_cast<uint64_t>(on) << static_cast<int>(trait);
  }

  friend bool operator==(const Facts&, const Facts&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Facts& facts) {
    return H::combine(std::move(state), facts.traits, facts.dtype, facts.sizes, facts.text,
                      facts.elements);
  }
};

Facts NumberFacts(double number);

// The facts of its shape and strides alone.
Facts LayoutOf(const Tensor& tensor);

bool OrdersDiffer(const Tensor& a, const Tensor& b);

// An argument, by its name or, if that is empty, by its position.
struct ArgumentName {
  Symbol name;
  int position = -1;

  friend bool operator==(const ArgumentName&, const ArgumentName&) = default;
};

// The facts of one case. It refers to the op and the case, which must outlive it.
class CaseFacts {
 public:
  struct Entry {
    ArgumentName name;   // Both the name and the position, where it has them.
    const Value* value;  // Its default, or None, if the case leaves it out.
    bool operand;
  };

  CaseFacts(const Op& op, const Case& call);

  // Every argument of the op, given or not.
  absl::Span<const Entry> arguments() const { return arguments_; }
  const Entry* Find(ArgumentName name) const;

  Facts Of(const Entry& argument) const;
  Facts OfPair(const Entry& a, const Entry& b) const;
  Facts OfOperands() const;
  Facts OfCall() const;
  Facts OfOverload() const;
  std::optional<Facts> OfTarget() const;
  std::optional<Facts> OfCommonDtype() const;
  const PromotionRule* rule() const { return rule_; }
  std::optional<Facts> OfBroadcastShape() const;

 private:
  void BindToSchema(const Schema& schema);
  void BindByPosition(const Op& op);
  Facts OfValue(const Value& value, bool operand) const;

  const Case& call_;
  absl::InlinedVector<Entry, 8> arguments_;
  absl::InlinedVector<const Value*, 4> operands_;
  const Value* target_ = nullptr;  // The first argument that the call writes to.
  bool has_out_ = false;
  bool node_ = false;  // Then the values of a short input are its elements.
  const PromotionRule* rule_;
  std::optional<Dtype> common_dtype_;
  std::optional<Dims> broadcast_shape_;
};

}  // namespace metagate::conditions

#endif  // METAGATE_CONDITIONS_FACTS_H_
