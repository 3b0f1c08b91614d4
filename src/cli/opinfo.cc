#include "metagate/cli/opinfo.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/file.h"
#include "metagate/sides/worker_python.h"

namespace metagate::cli {
namespace {

// Reads result.json, which harvest/opinfo.py describes.
absl::StatusOr<std::vector<SourceResult>> ParseHarvestResult(const std::string& text) try {
  const nlohmann::json result = nlohmann::json::parse(text);
  if (result.contains("unavailable")) {
    return absl::UnavailableError(result.at("unavailable").get<std::string>());
  }
  if (result.contains("unknown")) {
    return absl::InvalidArgumentError(
        UnknownName("OpInfo entry", result.at("unknown").get<std::string>(),
                    result.at("names").get<std::vector<std::string>>()));
  }
  std::vector<SourceResult> sources;
  for (const nlohmann::json& source : result.at("sources")) {
    sources.push_back({.name = source.at("name").get<std::string>(),
                       .ops = source.at("ops").get<std::vector<std::string>>(),
                       .reason = source.at("reason").get<std::string>()});
  }
  return sources;
} catch (const nlohmann::json::exception& error) {
  return absl::InternalError(absl::StrCat("the OpInfo harvest is unreadable: ", error.what()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Harvest>> HarvestOpInfo(const TorchOptions& options,
                                                       const std::vector<std::string>& entry_globs,
                                                       int jobs) {
  auto harvest = std::make_unique<Harvest>();
  METAGATE_ASSIGN_OR_RETURN(harvest->folder, ScratchDir::Make());
  const std::string& folder = harvest->folder->path();
  harvest->examples_file = absl::StrCat(folder, "/examples.txt");

  std::vector<std::string> args = {folder, absl::StrCat(std::max(jobs, 1)),
                                   absl::StrCat(options.timeout_seconds)};
  args.insert(args.end(), entry_globs.begin(), entry_globs.end());
  METAGATE_ASSIGN_OR_RETURN(const int status, RunPythonModule(ChoosePython(options.python),
                                                              "metagate.harvest.opinfo", args));
  const absl::StatusOr<std::string> text =
      ReadText(absl::StrCat(folder, "/result.json"), kMaxFileBytes);
  if (status != 0 || !text.ok()) {
    return absl::UnavailableError(absl::StrCat(ChoosePython(options.python),
                                               " did not finish harvesting OpInfo (exit status ",
                                               status, ")"));
  }
  METAGATE_ASSIGN_OR_RETURN(harvest->sources, ParseHarvestResult(*text));
  return harvest;
}

}  // namespace metagate::cli
