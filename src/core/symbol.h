#ifndef METAGATE_CORE_SYMBOL_H_
#define METAGATE_CORE_SYMBOL_H_

#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace metagate {

// An interned name: copied, compared and hashed as a pointer. Making one takes a lock, so hot paths
// keep theirs in a static. Symbols live as long as the process.
class Symbol {
 public:
  constexpr Symbol() = default;
  explicit Symbol(absl::string_view text);

  bool empty() const { return text_ == nullptr; }
  absl::string_view view() const { return empty() ? absl::string_view() : *text_; }
  std::string str() const { return std::string(view()); }

  friend bool operator==(Symbol a, Symbol b) = default;
  friend bool operator<(Symbol a, Symbol b) { return a.view() < b.view(); }
  template <typename H>
  friend H AbslHashValue(H state, Symbol symbol) {
    return H::combine(std::move(state), symbol.text_);
  }

 private:
  const std::string* text_ = nullptr;
};

Symbol CpuDevice();   // "cpu"
Symbol CudaDevice();  // "cuda"

}  // namespace metagate

#endif  // METAGATE_CORE_SYMBOL_H_
