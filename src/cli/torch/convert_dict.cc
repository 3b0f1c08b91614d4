#include "metagate/cli/torch/convert_dict.h"

#include <cstdint>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/file.h"
#include "metagate/io/json_file.h"

namespace metagate::cli {
namespace {

constexpr int kFailuresDictVersion = 1;
constexpr int64_t kMaxFailuresDictBytes = int64_t{16} << 20;

absl::Status ReadRecord(const JsonFile& file, const nlohmann::json& record,
                        const std::string& field, OptestEntry& entry) {
  if (!record.contains("status") || !record["status"].is_string()) {
    return file.ErrorAt(field, R"(expected an object with a "status")");
  }
  entry.status = absl::AsciiStrToLower(record["status"].get<std::string>());
  const std::vector<std::string> known = {"xfail", "skip", "xsuccess"};
  if (!Contains(known, entry.status)) {
    return file.ErrorAt(field + ".status", UnknownName("status", entry.status, known));
  }
  if (!record.contains("comment")) return absl::OkStatus();
  if (!record["comment"].is_string()) return file.ErrorAt(field + ".comment", "expected text");
  entry.comment = record["comment"].get<std::string>();
  absl::StripAsciiWhitespace(&entry.comment);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<OptestEntry>> ReadEntries(const JsonFile& file) {
  METAGATE_ASSIGN_OR_RETURN(const nlohmann::json root, file.Parse(kMaxFailuresDictBytes));
  if (!root.contains("_version") || !root.contains("data")) {
    return file.ErrorAt("", R"(not a failures dict, which has "_version" and "data")");
  }
  if (root["_version"] != kFailuresDictVersion) {
    return file.ErrorAt(
        "._version",
        absl::StrCat("the failures dict has version ", root["_version"].dump().substr(0, 20),
                     ", and metagate reads version ", kFailuresDictVersion));
  }
  if (!root["data"].is_object()) return file.ErrorAt(".data", "expected an object of ops");
  std::vector<OptestEntry> entries;
  for (const auto& [op, tests] : root["data"].items()) {
    const std::string field = ".data." + op;
    if (!tests.is_object()) return file.ErrorAt(field, "expected an object of tests");
    for (const auto& [test, record] : tests.items()) {
      OptestEntry& entry = entries.emplace_back(OptestEntry{.op = op, .test = test});
      METAGATE_RETURN_IF_ERROR(ReadRecord(file, record, absl::StrCat(field, ".", test), entry));
    }
  }
  return entries;
}

}  // namespace

absl::StatusOr<std::vector<OptestEntry>> ReadFailuresDict(const std::string& path) {
  METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxFailuresDictBytes));
  // PyTorch takes a blank file for an empty dict.
  if (absl::StripAsciiWhitespace(text).empty()) return std::vector<OptestEntry>();
  return ReadEntries({path, text});
}

}  // namespace metagate::cli
