#ifndef METAGATE_GATE_RUN_PROMOTION_ORACLE_H_
#define METAGATE_GATE_RUN_PROMOTION_ORACLE_H_

#include <string>

#include "metagate/core/op.h"
#include "metagate/core/outcome.h"

// The third witness. A meta function and its kernel can be wrong together, so both are held to the
// rule that the op declares, by code that neither of them uses.
namespace metagate {

// Whether the outcome's dtype breaks the op's rule, or its target cannot hold what the rule gives.
bool BreaksPromotion(const Op& op, const Case& call, const Outcome& outcome);

// What the rule asks for, in words, for a case that breaks it.
std::string DescribePromotion(const Op& op, const Case& call);

}  // namespace metagate

#endif  // METAGATE_GATE_RUN_PROMOTION_ORACLE_H_
