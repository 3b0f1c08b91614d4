#include "metagate/core/symbol.h"

#include <mutex>

#include "absl/container/node_hash_set.h"

namespace metagate {

Symbol::Symbol(absl::string_view text) {
  struct Table {
    std::mutex mutex;
    absl::node_hash_set<std::string> texts;
  };
  static Table& table = *new Table;
  if (text.empty()) return;
  const std::lock_guard lock(table.mutex);
  text_ = &*table.texts.emplace(text).first;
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
