// The commands by which the Python package reads files as the engine does.

#include <nlohmann/json.hpp>

#include "metagate/cli/commands.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/driver/console.h"
#include "metagate/io/file.h"

namespace metagate::cli {

absl::StatusOr<int> PrintText(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxFileBytes));
    METAGATE_RETURN_IF_ERROR(Print(text));
  }
  return 0;
}

absl::StatusOr<int> PrintConfiguration(const Options& options) {
  const nlohmann::json json = {{"file", options.configuration}, {"keys", options.project}};
  METAGATE_RETURN_IF_ERROR(
      Print(json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
  return 0;
}

}  // namespace metagate::cli
