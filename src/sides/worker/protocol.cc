#include "metagate/sides/worker/protocol.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "metagate/core/notation.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

using WireJson = nlohmann::json;

WireJson OnWire(const Tensor& tensor) {
  WireJson fields = {std::string(Name(tensor.dtype)), tensor.sizes, tensor.strides, tensor.offset};
  const bool of_node = tensor.constant || tensor.hidden_rank || !tensor.symbols.empty();
  if (!tensor.device.empty() || !tensor.values.empty() || tensor.storage != 0 ||
      tensor.requires_grad || of_node)
    fields.insert(fields.end(), {tensor.device.str(), tensor.values.str(), tensor.storage});
  if (tensor.requires_grad || of_node) fields.push_back(tensor.requires_grad);
  if (of_node) {
    WireJson::array_t symbols(tensor.rank());
    for (const auto& [dim, symbol] : tensor.symbols) symbols[dim] = absl::StrCat("d", symbol);
    fields.insert(fields.end(), {tensor.constant, tensor.hidden_rank, symbols});
  }
  return fields;
}

// JSON has no spelling for some floats.
std::string OnWire(double number) { return absl::StrFormat("%.17g", number); }

WireJson ValueOnWire(const Value& value) {
  if (const auto* tensor = value.As<Tensor>()) return {{"tensor", OnWire(*tensor)}};
  if (const auto* flag = value.As<bool>()) return *flag;
  if (const auto* number = value.As<int64_t>()) return *number;
  if (const auto* number = value.As<double>()) return {{"float", OnWire(*number)}};
  if (const auto* number = value.As<std::complex<double>>())
    return {{"complex", WireJson::array({OnWire(number->real()), OnWire(number->imag())})}};
  if (const auto* text = value.As<std::string>()) return *text;
  if (const auto* dtype = value.As<Dtype>()) return {{"dtype", std::string(Name(*dtype))}};
  if (const auto* word = value.As<Word>()) return {{"word", word->name.str()}};
  if (value.As<None>() != nullptr) return nullptr;
  WireJson list = WireJson::array();
  for (const Value& element : *value.As<List>()) list.push_back(ValueOnWire(element));
  return list;
}

WireJson RequestOf(absl::string_view request, absl::Span<const RequestField> fields) {
  WireJson json = {{"request", std::string(request)}};
  for (const auto& [name, value] : fields)
    std::visit([&, key = std::string(name)](const auto& field) { json[key] = field; }, value);
  return json;
}

std::string LineOf(const WireJson& json) {
  return json.dump(-1, ' ', false, WireJson::error_handler_t::replace) + "\n";
}

// Each is in the order of its enumeration.
constexpr absl::string_view kWirePromotions[] = {"undeclared",  "default",    "int-to-float",
                                                 "always-bool", "to-complex", "to-double"};
constexpr absl::string_view kWireTypes[] = {"tensor",  "int",           "float",  "bool",
                                            "complex", "scalar",        "string", "dtype",
                                            "layout",  "memory-format", "device", "other"};
constexpr absl::string_view kWireRoles[] = {"meta", "real"};
constexpr absl::string_view kWireTraits[] = {"inplace",        "out",      "alpha",
                                             "rounding_modes", "integral", "shares_worker"};
constexpr absl::string_view kWireFeatures[] = {
    "strides", "devices",     "promotion", "case-sensitive-names",
    "schemas", "reproducers", "sources",   "compiler"};

// The helpers below throw nlohmann's exceptions, and DecodeReply catches them.

const WireJson::array_t& RowsOf(const WireJson& object, const char* key) {
  static const auto* const kNoRows = new WireJson::array_t;
  return object.contains(key) ? object.at(key).get_ref<const WireJson::array_t&>() : *kNoRows;
}

// JSON's floats do not count: they may not fit.
int64_t IntegerOf(const WireJson& object, const char* key) {
  if (!object.contains(key)) return 0;
  const WireJson& number = object.at(key);
  if (number.is_number_integer()) return number.get<int64_t>();
  return number.get_ref<const WireJson::number_integer_t&>();
}

int SmallNumberOf(const WireJson& object, const char* key) {
  return static_cast<int>(std::clamp<int64_t>(IntegerOf(object, key), 0, 1 << 16));
}

std::vector<std::string> StringsOf(const WireJson& object, const char* key) {
  std::vector<std::string> strings;
  for (const WireJson& row : RowsOf(object, key)) strings.push_back(row.get<std::string>());
  return strings;
}

class ReplyDecoder {
 public:
  absl::StatusOr<Reply> Decode(const WireJson& json);

 private:
  void Refuse(absl::string_view cause) {
    status_.Update(Unavailable("the worker sent an ", cause));
  }

  // The name's position among the known ones.
  size_t Choose(absl::string_view what, const std::string& name,
                absl::Span<const absl::string_view> known) {
    const auto* const found = std::ranges::find(known, name);
    if (found != known.end()) return found - known.begin();
    Refuse(UnknownName(what, name, std::vector<std::string>(known.begin(), known.end())));
    return 0;
  }

  // For each known name, whether the list has it.
  template <size_t N>
  std::array<bool, N> Flags(const WireJson& object, const char* key,
                            const absl::string_view (&known)[N]) {
    std::array<bool, N> flags{};
    for (const std::string& name : StringsOf(object, key))
      flags[Choose(absl::StrCat("value of ", key), name, known)] = true;
    return flags;
  }

  CheckSet Checks(const WireJson& side) {
    CheckSet checks = 0;
    for (const std::string& name : StringsOf(side, "checks")) {
      const absl::StatusOr<Check> check = ParseCheck(name);
      if (check.ok()) checks |= Bit(*check);
      if (!check.ok()) Refuse(check.status().message());
    }
    return checks;
  }

  Observes Observed(const WireJson& side) {
    if (!side.contains("observes")) return {};
    const absl::StatusOr<Observes> observes = ParseObserves(StringsOf(side, "observes"));
    if (!observes.ok()) Refuse(observes.status().message());
    return observes.value_or(Observes());
  }

  // The command line folds the letter case of subjects and sides, and parts them by punctuation.
  std::string Word(const WireJson& object, const char* key) {
    std::string word = object.value(key, "");
    if (word.empty() ||
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != word.npos)
      Refuse(absl::StrCat("invalid ", key, " ", Excerpt(word), "; use a to z, digits, - and _"));
    return word;
  }

  void DecodeGreeting(const WireJson& json, Reply& reply) {
    reply.subject = Word(json, "subject");
    if (reply.subject == "native" || reply.subject == "recorded")
      Refuse("engine's own name as its subject");
    for (const WireJson& row : RowsOf(json, "sides")) {
      reply.sides.push_back({.name = Word(row, "name"),
                             .predicts = Choose("role", row.value("role", ""), kWireRoles) == 0,
                             .by_default = row.value("default", false),
                             .device = Symbol(row.value("device", "cpu")),
                             .device_aware = row.value("twin", ""),
                             .checks = Checks(row),
                             .third = row.value("consulted", false),
                             .fallback = row.value("fallback", false),
                             .observes = Observed(row)});
    }
    if (reply.sides.empty()) Refuse("empty list of sides");
    const auto [strides, devices, promotion, cased, schemas, reproducers, sources, compiler] =
        Flags(json, "has", kWireFeatures);
    reply.features = {strides, devices, cased ? Letters::kKept : Letters::kFolded};
    reply.has_sources = sources;
    reply.has_compiler = compiler;
    reply.has_schemas = schemas;
    reply.has_reproducers = reproducers;
    reply.version = json.value("version", "");
    reply.dtypes = StringsOf(json, "dtypes");
    reply.default_ops = StringsOf(json, "default_ops");
    reply.other_data = static_cast<int>(std::clamp<int64_t>(IntegerOf(json, "other_data"), 0, 64));
    for (const WireJson& row : RowsOf(json, "ufuncs")) {
      const auto [inplace, out, alpha, modes, integral, shares] = Flags(row, "traits", kWireTraits);
      const size_t rule =
          Choose("promotion", row.value("promotion", "undeclared"), kWirePromotions);
      reply.ufuncs.push_back({.name = Symbol(row.at("name").get<std::string>()),
                              .ufunc = Ufunc{static_cast<Promotion>(promotion ? rule : 0), inplace,
                                             out, alpha, modes, integral},
                              .keywords = row.contains("keywords")
                                              ? std::optional(StringsOf(row, "keywords"))
                                              : std::nullopt,
                              .shares_worker = shares});
    }
  }

  Parameter DecodeParameter(const WireJson& row) {
    Parameter parameter = {.name = Symbol(row.at("name").get<std::string>()),
                           .type = static_cast<Parameter::Type>(
                               Choose("type", row.value("type", "other"), kWireTypes)),
                           .optional = row.value("optional", false),
                           .list = row.value("list", false),
                           .optional_elements = row.value("optional_elements", false),
                           .length = SmallNumberOf(row, "length"),
                           .keyword_only = row.value("keyword_only", false),
                           .mutated = row.value("mutated", false),
                           .required = row.value("required", false),
                           .tensors_only = row.value("tensors_only", false),
                           .symbolic = row.value("symbolic", false),
                           .returned = row.value("returned", false)};
    if (row.contains("default")) {
      absl::StatusOr<Value> value = ParseValue(row.at("default").get<std::string>());
      if (value.ok()) parameter.default_value = *std::move(value);
    }
    for (const std::string& choice : StringsOf(row, "choices")) {
      absl::StatusOr<Value> value = ParseValue(choice);
      if (value.ok()) parameter.choices.push_back(*std::move(value));
    }
    return parameter;
  }

  absl::Status status_;
};

absl::StatusOr<Reply> ReplyDecoder::Decode(const WireJson& json) {
  Reply reply = {.protocol = IntegerOf(json, "protocol")};
  if (json.contains("protocol") && reply.protocol != kProtocolVersion) {
    return Unavailable("the worker speaks version ", reply.protocol,
                       " of the protocol, and this metagate speaks version ", kProtocolVersion);
  }
  if (json.contains("error")) {
    return absl::Status(json.value("usage", false) ? absl::StatusCode::kInvalidArgument
                                                   : absl::StatusCode::kUnavailable,
                        json.at("error").get<std::string>());
  }
  if (reply.protocol > 0) DecodeGreeting(json, reply);
  reply.unavailable = json.value("unavailable", "");
  reply.retry = json.value("retry", false);
  reply.own_worker = json.value("own_worker", false);
  reply.most_jobs = SmallNumberOf(json, "most_jobs");
  reply.next_filling = SmallNumberOf(json, "next_filling");
  if (json.contains("forks")) reply.forks = json.at("forks").get<bool>();
  reply.hardware = json.value("hardware", "");
  reply.names = StringsOf(json, "names");
  reply.partial = json.value("partial", false);
  for (const WireJson& row : RowsOf(json, "schemas")) {
    Schema& schema = reply.schemas.emplace_back();
    schema.name = Symbol(row.at("name").get<std::string>());
    schema.builtin = row.value("builtin", false);
    schema.decomposes = row.value("decomposes", false);
    schema.opaque = row.value("opaque", false);
    schema.lacks_meta = row.value("lacks_meta", false);
    schema.declaration = row.value("declaration", "");
    schema.meta_misfit = row.value("meta_misfit", "");
    schema.flaw = row.value("flaw", "");
    schema.node = row.value("node", false);
    schema.other_names = StringsOf(row, "other_names");
    for (const WireJson& parameter : RowsOf(row, "parameters")) {
      schema.parameters.push_back(DecodeParameter(parameter));
    }
  }
  reply.cases = StringsOf(json, "examples");
  reply.exact = json.value("exact", false);
  reply.pid = IntegerOf(json, "pid");
  reply.status = IntegerOf(json, "status");
  reply.start_ns = IntegerOf(json, "start_ns");
  reply.end_ns = IntegerOf(json, "end_ns");
  reply.sources = {json.value("meta", ""), json.value("kernel", ""), json.value("backward", "")};
  if (json.contains("unreached")) reply.sources.unreached = StringsOf(json, "unreached");
  reply.impact = json.value("impact", "");
  reply.detail = json.value("detail", "");
  if (json.contains("draft")) reply.draft = json.at("draft").get<std::string>();
  if (!status_.ok()) return status_;
  return reply;
}

}  // namespace

std::string EncodeRequest(absl::string_view request, absl::Span<const RequestField> fields) {
  return LineOf(RequestOf(request, fields));
}

std::string EncodeValue(const Value& value) { return LineOf(ValueOnWire(value)); }

std::string EncodeBatch(absl::string_view request, absl::Span<const RequestField> fields,
                        const Batch& batch) {
  // Each form and value is sent once, however often it is used.
  absl::flat_hash_map<std::vector<std::string>, size_t> form_indices;
  absl::flat_hash_map<std::string, size_t> value_indices;
  WireJson::array_t forms, values, cases;
  for (const Case& call : batch.cases) {
    std::vector<std::string> names = {call.op.str()};
    for (const Argument& argument : call.args) {
      if (!argument.keyword.empty()) names.push_back(argument.keyword.str());
    }
    const size_t end_of_keywords = names.size();
    for (const Setting& setting : call.with)
      names.push_back(absl::StrCat("with ", Name(setting.check)));
    const auto [form, is_new] = form_indices.try_emplace(names, forms.size());
    if (is_new) {
      forms.push_back(WireJson::array(
          {names[0], std::vector(names.begin() + 1, names.begin() + end_of_keywords)}));
      for (const Setting& setting : call.with) forms.back().push_back(RowOf(setting.check).name);
    }
    WireJson& indices = cases.emplace_back(WireJson::array({form->second}));
    const auto add = [&](const Value& value) {
      const auto [known, is_unsent] = value_indices.try_emplace(ToString(value), values.size());
      if (is_unsent) values.push_back(ValueOnWire(value));
      indices.push_back(known->second);
    };
    for (const Argument& argument : call.args) add(argument.value);
    for (const Setting& setting : call.with) add(setting.value);
  }

  WireJson json = RequestOf(request, fields);
  json.update({{"target", batch.target.str()},
               {"messages", batch.messages},
               {"profile", batch.profiler != nullptr || batch.own_seconds != nullptr}});
  json["forms"] = std::move(forms);
  json["values"] = std::move(values);
  json["cases"] = std::move(cases);
  if (batch.other_data > 0) json["other_data"] = batch.other_data;
  if (batch.probing) json["probing"] = 1;
  if (batch.evidence) json["evidence"] = true;
  for (int i = 0; i < kCheckCount; ++i) {
    if (kCheckRows[i].watches && Has(batch.checks, static_cast<Check>(i)))
      json["checks"].push_back(kCheckRows[i].name);
  }
  return LineOf(json);
}

absl::StatusOr<Reply> DecodeReply(absl::string_view line) {
  try {
    const WireJson json = WireJson::parse(line.begin(), line.end());
    if (json.is_object()) return ReplyDecoder().Decode(json);
  } catch (const WireJson::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  return absl::DataLossError(absl::StrCat("the worker's reply is malformed: ", Excerpt(line)));
}

}  // namespace metagate
