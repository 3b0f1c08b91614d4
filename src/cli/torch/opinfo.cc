#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "metagate/cli/commands.h"
#include "metagate/cli/python.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/file.h"

namespace metagate::cli {
namespace {

// Reads result.json, which torch/opinfo.py describes.
absl::StatusOr<std::vector<SourceResult>> ParseSources(const std::string& text) try {
  const nlohmann::json result = nlohmann::json::parse(text);
  if (result.contains("unavailable")) {
    return Unavailable(result.at("unavailable").get<std::string>());
  }
  if (result.contains("unknown")) {
    return BadInput(UnknownName("OpInfo entry", result.at("unknown").get<std::string>(),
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
  return absl::InternalError(
      absl::StrCat("the list of OpInfo's entries is unreadable: ", error.what()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<OpInfoExamples>> CollectOpInfo(const Options& options) {
  auto opinfo = std::make_unique<OpInfoExamples>();
  METAGATE_ASSIGN_OR_RETURN(opinfo->folder, ScratchDir::Make());
  const std::string& folder = opinfo->folder->path();
  opinfo->examples_file = absl::StrCat(folder, "/examples.txt");

  std::vector<std::string> args = {folder, absl::StrCat(std::max(options.jobs, 1)),
                                   absl::StrCat(options.worker.timeout_seconds)};
  args.insert(args.end(), options.ops.begin(), options.ops.end());
  METAGATE_ASSIGN_OR_RETURN(const int status, RunPythonModule(ChoosePython(options.python),
                                                              "metagate.torch.opinfo", args));
  const absl::StatusOr<std::string> text =
      ReadText(absl::StrCat(folder, "/result.json"), kMaxFileBytes);
  if (status != 0 || !text.ok()) {
    return Unavailable(ChoosePython(options.python),
                       " did not finish collecting OpInfo's samples (exit status ", status, ")");
  }
  METAGATE_ASSIGN_OR_RETURN(opinfo->sources, ParseSources(*text));
  return opinfo;
}

}  // namespace metagate::cli
