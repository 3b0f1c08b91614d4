#include "metagate/core/symbol.h"

#include <deque>
#include <mutex>

#include "absl/container/flat_hash_map.h"

namespace metagate {

Symbol::Symbol(absl::string_view text) {
  struct Table {
    std::mutex mutex;
    std::deque<std::string> texts;
    absl::flat_hash_map<absl::string_view, const std::string*> index;
  };
  static Table& table = *new Table;
  if (text.empty()) return;
  const std::lock_guard lock(table.mutex);
  if (const auto found = table.index.find(text); found != table.index.end()) {
    text_ = found->second;
    return;
  }
  text_ = &table.texts.emplace_back(text);
  table.index.emplace(*text_, text_);
}

Symbol CpuDevice() {
  static const Symbol device("cpu");
  return device;
}

Symbol CudaDevice() {
  static const Symbol device("cuda");
  return device;
}

}  // namespace metagate
