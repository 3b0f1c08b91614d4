#ifndef METAGATE_CORE_NOTATION_SCANNER_H_
#define METAGATE_CORE_NOTATION_SCANNER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "metagate/core/case.h"

namespace metagate {

// The tokens of the notation. Each method first skips white space. After the first error the
// scanner stands at the end of its text, so that a parser's loops end, and later errors are
// dropped.
class NotationScanner {
 public:
  explicit NotationScanner(absl::string_view text) : text_(text) {}

  const absl::Status& status() const { return status_; }
  bool ok() const { return status_.ok(); }
  void FailAt(size_t position, absl::string_view cause);
  // Fails with "expected WHAT, found ...".
  void Expected(absl::string_view what);

  size_t Position();
  void Rewind(size_t position);
  absl::string_view Since(size_t position) const { return text_.substr(position, at_ - position); }
  bool AtEnd() { return Position() == text_.size(); }
  char Peek() { return AtEnd() ? '\0' : text_[at_]; }

  bool Accept(char c);
  // In any letter case, and not as the start of a longer word.
  bool Accept(absl::string_view word);
  void Expect(char c);

  // The longest run of letters, digits, underscores and `extra` characters; perhaps empty.
  absl::string_view Name(absl::string_view extra = "");

  // A whole number that is not negative. `what` names it in an error.
  int64_t Count(absl::string_view what, int64_t most = INT64_MAX);

  // An int, float or complex as Python spells it, if one starts here.
  std::optional<Value> Number();

  // A string in single or double quotes.
  std::string Quoted();

  // The rest of the text up to any `stop`, trimmed, with its escapes undone.
  std::string Message(absl::string_view stop);

 private:
  // A signed int or float, with no `j`.
  std::optional<Value> Real();
  bool AcceptImaginaryUnit();
  // Appends the character of the escape at the cursor. An unknown escape stands for itself.
  void TakeCharacter(std::string& out);

  absl::string_view text_;
  size_t at_ = 0;
  absl::Status status_;
};

}  // namespace metagate

#endif  // METAGATE_CORE_NOTATION_SCANNER_H_
