#ifndef METAGATE_SAMPLES_RELATIONS_H_
#define METAGATE_SAMPLES_RELATIONS_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "metagate/samples/vary/axes.h"

// What an op's examples have in common, and so which other calls a program would make.
namespace metagate {

// Something that holds for every example, such as `bias.size(0) == x.size(1)`.
struct Relation {
  enum Topic : uint8_t {
    kOther,
    kRank,        // Of the tensor at `first`.
    kEqualSizes,  // Those at `first` and `second`.
    kSizeInInt,   // The same, where `second` is an int that seems to state a size.
    kAllSizes,    // They are those of some example.
    kWidth,    // The last size, at `first`. Programs vary it, unless it is built into the kernel.
    kNotZero,  // The size or int at `first` is not 0.
    kNotNegative,  // The number at `first`.
    kCategory,     // Of the dtype at `first`.
    kEqualDtypes,
    kIndices,  // What the given values of integers have in common, as that they are a permutation.
    kLeftOut,  // An optional that no example gives, so that a call can only guess at it.
    kListLength,  // Of the tensors at `first`.
  };

  std::string code;   // In Python; empty if no line would say it.
  bool firm = false;  // Otherwise it is as likely to be a coincidence.
  std::function<bool(const vary::BoundCall&)> holds;
  Topic topic = kOther;
  vary::Place first;
  vary::Place second;
};

// How a call breaks a relation with a tensor that is too long, or has too many dimensions.
struct Excess {
  const Relation* relation = nullptr;
  vary::Slot slot;
  std::string mode;  // Of the call's flags, where they could give the excess a use.
  friend bool operator==(const Excess&, const Excess&) = default;
};

// How a call departs from the examples. One that has only other layouts or flags breaks nothing.
struct Departure {
  std::vector<const Relation*> broken;
  bool firm = false;   // One of those is, or no example is of its overload.
  bool grown = false;  // It is so much larger that it may rightly take too long.

  bool keeps_all() const;
};

class Relations {
 public:
  // `op` must outlive it.
  Relations(const Op& op, absl::Span<const Case> examples);

  Departure Of(const Case& call) const;
  bool HasExampleOf(Symbol overload) const;

 private:
  const Op* op_;
  std::vector<Symbol> overloads_;
  std::vector<Relation> relations_;
  int64_t most_elements_ = 0;
};

// The place of the example's size in the call, if dimensions count from the last.
std::optional<vary::Place> FromTheEnd(const vary::BoundCall& example, const vary::BoundCall& call,
                                      vary::Place place);

}  // namespace metagate

#endif  // METAGATE_SAMPLES_RELATIONS_H_
