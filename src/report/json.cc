#include "metagate/report/json.h"

#include <cmath>
#include <concepts>
#include <nlohmann/json.hpp>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/json_file.h"
#include "metagate/report/summary.h"

namespace metagate {
namespace {

using Json = nlohmann::json;

constexpr int kMaxShards = 100'000;
constexpr int64_t kMaxCount = int64_t{1} << 40;  // So that no sum of counts overflows.
constexpr bool kRequired = true;

template <typename T, typename Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

// A selection's shard, which is spelled "I/N".
template <typename S>
struct ShardOf {
  S& selection;
};

// Each record's fields are listed once, for the writer and the reader alike.

void Fields(auto& field, Is<Selection> auto& s) {
  field("subject", s.subject);
  field("ops", s.ops, kRequired);
  field("unselected", s.unselected);
  field("lacks", s.lacks);
  field("suites", s.suites);
  field("seed", s.seed);
  ShardOf<std::remove_reference_t<decltype(s)>> shard{s};
  field("shard", shard, kRequired);
  field("options", s.options);
}

void Fields(auto& field, Is<Counts> auto& c) {
  field("cases", c.cases, kRequired);
  field("compared", c.compared, kRequired);
  field("both_refused", c.both_refused, kRequired);
  // A report with only the contract's fields implies it.
  if constexpr (!std::is_const_v<std::remove_reference_t<decltype(c)>>) {
    c.accepted = std::max<int64_t>(c.compared - c.both_refused, 0);
  }
  field("accepted", c.accepted);
  field("skipped", c.skipped);
  field("unknown", c.unknown);
  field("left_out", c.left_out);
}

void Fields(auto& field, Is<SideResult> auto& s) {
  field("name", s.name, kRequired);
  field("status", s.status, kRequired);
  field("reason", s.reason);
  field("predicts", s.predicts);
  field("label", s.label);
  field("version", s.version);
  field("hardware", s.hardware);
  field("origin", s.origin);
  field("unrecorded", s.unrecorded);
  field("observes", s.observes);
  field("fallback", s.fallback);
}

void Fields(auto& field, Is<Finding> auto& f) {
  field("op", f.op, kRequired);
  field("kind", f.kind, kRequired);
  field("meta", f.meta);
  field("real", f.real);
  field("status", f.status, kRequired);
  field("cases", f.cases);
  field("example", f.example);
  field("changed", f.changed);
  field("unusual", f.unusual);
  field("real_outcome", f.real_outcome);
  field("predicted", f.predicted);
  field("when", f.when);
  field("passing_inside", f.passing_inside);
  field("cause", f.cause);
  field("symptom", f.symptom);
  field("note", f.note);
  field("rerun", f.rerun);
  field("fix", f.fix);
  field("reason", f.reason);
  field("link", f.link);
  field("location", f.location);
  field("after", f.after);
  field("source", f.source);
  field("raised_at", f.raised_at);
  field("rule", f.rule);
  field("impact", f.impact);
  field("impact_detail", f.impact_detail);
  field("third", f.third);
  field("third_outcome", f.third_outcome);
}

void Fields(auto& field, Is<GridCell> auto& c) {
  field("lhs", c.lhs, kRequired);
  field("rhs", c.rhs, kRequired);
  field("compared", c.compared);
  field("both_refused", c.both_refused);
  field("failing", c.failing);
  field("warning", c.warning);
  field("examples", c.examples);
}

void Fields(auto& field, Is<Reach> auto& r) {
  field("variations", r.variations);
  field("valid", r.valid);
  field("never_valid", r.never_valid);
  field("never_given", r.never_given);
  field("why_none", r.why_none);
}

void Fields(auto& field, Is<CheckResult> auto& c) {
  field("check", c.check, kRequired);
  field("cases", c.cases);
  field("note", c.note);
}

void Fields(auto& field, Is<MetricColumn> auto& m) {
  field("name", m.name, kRequired);
  field("label", m.label);
  field("side", m.side);
}

void Fields(auto& field, Is<OpResult> auto& o) {
  field("op", o.op, kRequired);
  field("counts", o.counts, kRequired);
  field("reach", o.reach);
  field("checks", o.checks);
  field("domain", o.domain);
  field("unreached", o.unreached);
  field("notes", o.notes);
  field("called_by", o.called_by);
  field("metrics", o.metrics);
  field("grid", o.grid);
}

void Fields(auto& field, Is<SourceResult> auto& s) {
  field("name", s.name, kRequired);
  field("ops", s.ops);
  field("reason", s.reason);
}

void Fields(auto& field, Is<Result> auto& r) {
  field("selection", r.selection, kRequired);
  field("counts", r.counts, kRequired);
  field("sides", r.sides, kRequired);
  field("findings", r.findings, kRequired);
  field("incomplete", r.incomplete);
  field("sources", r.sources);
  field("metrics", r.metrics);
  field("ops", r.ops);
}

// Writes one record's fields into `json`.
struct JsonWriter {
  using Ordered = nlohmann::ordered_json;

  void operator()(const char* key, const auto& value, bool /*required*/ = false) {
    json[key] = Of(value);
  }

  template <typename T>
  static Ordered Of(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return std::string(Name(value));
    } else if constexpr (std::is_constructible_v<Ordered, T>) {
      return value;
    } else {
      JsonWriter record;
      Fields(record, value);
      return std::move(record.json);
    }
  }
  template <typename T>
  static Ordered Of(const std::vector<T>& list) {
    Ordered::array_t items;
    for (const T& item : list) items.push_back(Of(item));
    return items;
  }
  static Ordered Of(Observes observes) { return Names(observes); }
  static Ordered Of(const std::optional<Reach>& reach) { return reach ? Of(*reach) : Ordered(); }
  static Ordered Of(ShardOf<const Selection> shard) {
    return absl::StrCat(shard.selection.shard, "/", shard.selection.shards);
  }

  Ordered json;
};

// Reads records, and keeps the first error with the path at which it was met.
class JsonReader {
 public:
  struct Error {
    std::string path;
    std::string cause;
  };

  std::optional<Error> Report(const Json& json, Result& result) && {
    if (!json.is_object() || !json.contains("version")) {
      return Error{"", "not a metagate report: expected an object with a \"version\""};
    }
    object_ = &json;
    uint64_t version = 0;
    (*this)("version", version, kRequired);
    if (!error_ && version != kJsonReportVersion) {
      return Error{".version",
                   absl::StrCat("this report has format version ", version,
                                ", and this metagate reads version ", kJsonReportVersion,
                                version > kJsonReportVersion ? "; use a newer metagate" : "")};
    }
    Fields(*this, result);
    if (const auto timing = json.find("timing"); timing != json.end() && timing->is_object()) {
      object_ = &*timing;
      path_ = ".timing";
      (*this)("seconds", result.seconds);
    }
    return std::move(error_);
  }

  void operator()(const char* key, auto& value, bool required = false) {
    const auto found = object_->find(key);
    if (found != object_->end() && !found->is_null()) {
      ReadAt(absl::StrCat(".", key), *found, value);
    } else if (required) {
      Fail(absl::StrCat("the field \"", key, "\" is missing"));
    }
  }

 private:
  void Fail(absl::string_view cause) {
    if (!error_) error_ = Error{path_, std::string(cause)};
  }
  bool Expect(bool holds, absl::string_view what) {
    if (!holds) Fail(absl::StrCat("expected ", what));
    return holds;
  }
  void ReadAt(const std::string& step, const Json& json, auto& value) {
    if (error_) return;
    path_ += step;
    Read(json, value);
    path_.resize(path_.size() - step.size());
  }
  template <typename T>
  void Take(const absl::StatusOr<T>& parsed, T& value) {
    if (!parsed.ok()) return Fail(parsed.status().message());
    value = *parsed;
  }
  std::string Text(const Json& json) {
    return Expect(json.is_string(), "a string") ? json.get<std::string>() : "";
  }

  void Read(const Json& json, std::string& text) { text = Text(json); }
  void Read(const Json& json, Kind& kind) { Take(ParseKind(Text(json)), kind); }
  void Read(const Json& json, Impact& impact) { Take(ParseImpact(Text(json)), impact); }
  void Read(const Json& json, Check& check) { Take(ParseCheck(Text(json)), check); }
  void Read(const Json& json, FindingStatus& s) { Take(ParseFindingStatus(Text(json)), s); }
  void Read(const Json& json, Observes& observes) {
    std::vector<std::string> names;
    Read(json, names);
    Take(ParseObserves(names), observes);
  }
  void Read(const Json& json, std::optional<Reach>& reach) { Read(json, reach.emplace()); }
  void Read(const Json& json, std::map<std::string, std::string>& texts) {
    if (!Expect(json.is_object(), "an object")) return;
    for (const auto& item : json.items()) texts[item.key()] = Text(item.value());
  }
  void Read(const Json& json, bool& flag) {
    if (Expect(json.is_boolean(), "true or false")) flag = json.get<bool>();
  }
  void Read(const Json& json, uint64_t& number) {
    if (Expect(json.is_number_unsigned(), "a whole number, 0 or more"))
      number = json.get<uint64_t>();
  }
  void Read(const Json& json, int64_t& count) {
    if (Expect(json.is_number_unsigned() && json.get<uint64_t>() <= kMaxCount,
               "a count from 0 to 2^40")) {
      count = json.get<int64_t>();
    }
  }
  void Read(const Json& json, double& number) {
    if (!Expect(json.is_number() || json.is_null(), "a number")) return;
    number = json.is_null() ? std::nan("") : json.get<double>();
  }
  void Read(const Json& json, Dtype& dtype) {
    const std::string name = Text(json);
    if (!Expect(!name.empty() && name.size() <= 100, "the name of a dtype")) return;
    dtype = OtherDtype(name);
  }
  void Read(const Json& json, SideResult::Status& status) {
    Take(ParseName<SideResult::Status>("status", Text(json), SideResult::kNotRun + 1), status);
  }
  void Read(const Json& json, ShardOf<Selection>& shard) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(Text(json), absl::MaxSplits('/', 1));
    Selection& s = shard.selection;
    Expect(absl::SimpleAtoi(parts.first, &s.shard) && absl::SimpleAtoi(parts.second, &s.shards) &&
               s.shard >= 1 && s.shard <= s.shards && s.shards <= kMaxShards,
           absl::StrCat("\"I/N\", with I from 1 to N and N at most ", WithCommas(kMaxShards)));
  }
  template <typename T>
  void Read(const Json& json, std::vector<T>& list) {
    if (!Expect(json.is_array(), "an array")) return;
    for (size_t i = 0; i < json.size() && !error_; ++i) {
      ReadAt(absl::StrCat("[", i, "]"), json[i], list.emplace_back());
    }
  }
  template <typename Record>
  void Read(const Json& json, Record& record) {
    if (!Expect(json.is_object(), "an object")) return;
    const Json* outer = std::exchange(object_, &json);
    Fields(*this, record);
    object_ = outer;
  }

  const Json* object_ = nullptr;
  std::string path_;
  std::optional<Error> error_;
};

}  // namespace

std::string JsonString(absl::string_view text) {
  return Json(std::string(text)).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string JsonReport(const Result& result) {
  JsonWriter writer;
  writer("version", kJsonReportVersion);
  writer("verdict", std::string(report::VerdictName(VerdictOf(result))));
  writer("why_unchecked", WhyUnchecked(result));
  Fields(writer, result);
  writer.json["timing"]["seconds"] = result.seconds;
  return writer.json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

absl::StatusOr<Result> ParseJsonReport(absl::string_view text, absl::string_view name) {
  const JsonFile file{name, text};
  METAGATE_ASSIGN_OR_RETURN(const Json json, file.Parse(kMaxJsonValues));
  Result result;
  if (const auto error = JsonReader().Report(json, result)) {
    const absl::string_view field = absl::StripPrefix(error->path, ".");
    return file.ErrorAt(error->path, absl::StrCat(field, field.empty() ? "" : ": ", error->cause));
  }
  return result;
}

}  // namespace metagate
