#ifndef METAGATE_TESTS_KERNELS_HELPERS_H_
#define METAGATE_TESTS_KERNELS_HELPERS_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/kernels/executor.h"

namespace metagate::kernels {

// The outcomes of one batch, as text; or the one error that ended it.
inline std::vector<std::string> Answers(Executor& executor, const std::vector<std::string>& texts,
                                        bool messages = true) {
  std::vector<Case> cases;
  cases.reserve(texts.size());
  for (const std::string& text : texts) cases.push_back(ParseCase(text).value());
  std::vector<Outcome> outcomes(cases.size());
  const absl::Status status =
      executor.Run({.cases = cases, .messages = messages}, absl::MakeSpan(outcomes));
  if (!status.ok()) return {absl::StrCat("error: ", status.message())};
  std::vector<std::string> answers;
  answers.reserve(outcomes.size());
  for (const Outcome& outcome : outcomes) answers.push_back(ToString(outcome));
  return answers;
}

inline std::string Answer(std::unique_ptr<Device> device, const std::string& text,
                          bool messages = true) {
  Executor executor(std::move(device));
  return Answers(executor, {text}, messages).front();
}

}  // namespace metagate::kernels

#endif  // METAGATE_TESTS_KERNELS_HELPERS_H_
