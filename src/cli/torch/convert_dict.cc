#include "metagate/cli/torch/convert_dict.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/file.h"
#include "metagate/report/json_outline.h"

namespace metagate::cli {
namespace {

constexpr int kFailuresDictVersion = 1;
constexpr int64_t kMaxFailuresDictBytes = int64_t{16} << 20;

class FailuresDictReader {
 public:
  FailuresDictReader(absl::string_view path, absl::string_view text) : path_(path), text_(text) {}

  absl::StatusOr<std::vector<OptestEntry>> Read() const {
    if (const auto offset = report::FindExcess(text_, kMaxNesting, kMaxFailuresDictBytes)) {
      return ErrorAt(*offset, absl::StrCat("nested more than ", kMaxNesting, " deep, the limit"));
    }
    try {
      return ReadRoot(nlohmann::json::parse(text_.begin(), text_.end()));
    } catch (const nlohmann::json::parse_error& error) {
      return ErrorAt(std::max<size_t>(error.byte, 1) - 1, "not valid JSON");
    } catch (const nlohmann::json::out_of_range&) {
      return ErrorAt(0, "a number is too large");
    }
  }

 private:
  absl::Status ErrorAt(size_t offset, absl::string_view cause) const {
    return absl::InvalidArgumentError(
        absl::StrCat(path_, ":", report::LineAndColumn(text_, offset), ": ", cause));
  }

  absl::Status Error(absl::string_view field, absl::string_view cause) const {
    return ErrorAt(report::FindValue(text_, field), cause);
  }

  absl::StatusOr<std::vector<OptestEntry>> ReadRoot(const nlohmann::json& root) const {
    if (!root.contains("_version") || !root.contains("data")) {
      return Error("", R"(not a failures dict, which has "_version" and "data")");
    }
    if (root["_version"] != kFailuresDictVersion) {
      return Error(
          "._version",
          absl::StrCat("the failures dict has version ", root["_version"].dump().substr(0, 20),
                       ", and metagate reads version ", kFailuresDictVersion));
    }
    if (!root["data"].is_object()) return Error(".data", "expected an object of ops");
    std::vector<OptestEntry> entries;
    for (const auto& [op, tests] : root["data"].items()) {
      const std::string field = ".data." + op;
      if (!tests.is_object()) return Error(field, "expected an object of tests");
      for (const auto& [test, record] : tests.items()) {
        OptestEntry& entry = entries.emplace_back(OptestEntry{.op = op, .test = test});
        METAGATE_RETURN_IF_ERROR(ReadRecord(record, absl::StrCat(field, ".", test), entry));
      }
    }
    return entries;
  }

  absl::Status ReadRecord(const nlohmann::json& record, const std::string& field,
                          OptestEntry& entry) const {
    if (!record.contains("status") || !record["status"].is_string()) {
      return Error(field, R"(expected an object with a "status")");
    }
    entry.status = absl::AsciiStrToLower(record["status"].get<std::string>());
    const std::vector<std::string> known = {"xfail", "skip", "xsuccess"};
    if (!Contains(known, entry.status)) {
      return Error(field + ".status", UnknownName("status", entry.status, known));
    }
    if (!record.contains("comment")) return absl::OkStatus();
    if (!record["comment"].is_string()) return Error(field + ".comment", "expected text");
    entry.comment = record["comment"].get<std::string>();
    absl::StripAsciiWhitespace(&entry.comment);
    return absl::OkStatus();
  }

  absl::string_view path_;
  absl::string_view text_;
};

}  // namespace

absl::StatusOr<std::vector<OptestEntry>> ReadFailuresDict(const std::string& path) {
  METAGATE_ASSIGN_OR_RETURN(const std::string text, ReadText(path, kMaxFailuresDictBytes));
  // PyTorch takes a blank file for an empty dict.
  if (absl::StripAsciiWhitespace(text).empty()) return std::vector<OptestEntry>();
  return FailuresDictReader(path, text).Read();
}

}  // namespace metagate::cli
