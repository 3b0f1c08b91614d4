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

// Requests are written by hand: a batch is on the path of every case.
class RequestWriter {
 public:
  explicit RequestWriter(std::string& out) : out_(out) {}

  void Write(None /*none*/) { out_ += "null"; }
  void Write(bool flag) { out_ += flag ? "true" : "false"; }
  void Write(int64_t number) { absl::StrAppend(&out_, number); }
  void Write(double number) { absl::StrAppendFormat(&out_, R"({"float":"%.17g"})", number); }
  void Write(std::complex<double> number) {
    absl::StrAppendFormat(&out_, R"({"complex":["%.17g","%.17g"]})", number.real(), number.imag());
  }
  void Write(const std::string& text) { Text(text); }
  void Write(Symbol name) { Text(name.view()); }
  void Write(Dtype dtype) { Tagged("dtype", Name(dtype)); }
  void Write(Word word) { Tagged("word", word.name.view()); }
  void Write(const Dims& dims) { Array(dims); }
  template <typename T>
  void Write(const std::vector<T>& list) {
    Array(list);
  }
  void Write(const Value& value) { Alternative(static_cast<const Value::variant&>(value)); }

  void Write(const Tensor& tensor) {
    out_ += R"({"tensor":[)";
    Text(Name(tensor.dtype));
    Each(tensor.sizes, tensor.strides, tensor.offset);
    const bool of_node = tensor.constant || tensor.hidden_rank || !tensor.symbols.empty();
    if (!tensor.device.empty() || !tensor.values.empty() || tensor.storage != 0 ||
        tensor.requires_grad || of_node) {
      Each(tensor.device, tensor.values, int64_t{tensor.storage});
    }
    if (tensor.requires_grad || of_node) Each(tensor.requires_grad);
    if (of_node) {
      List symbols(tensor.rank());
      for (const auto& [dim, symbol] : tensor.symbols) symbols[dim] = absl::StrCat("d", symbol);
      Each(tensor.constant, tensor.hidden_rank, symbols);
    }
    out_ += "]}";
  }

  // The request up to its closing brace.
  void Head(absl::string_view request, absl::Span<const RequestField> fields) {
    out_ += R"({"request":)";
    Text(request);
    for (const auto& [name, value] : fields) {
      absl::StrAppend(&out_, ",\"", name, "\":");
      Alternative(value);
    }
  }

 private:
  template <typename Variant>
  void Alternative(const Variant& value) {
    std::visit([this](const auto& alternative) { Write(alternative); }, value);
  }

  template <typename... T>
  void Each(const T&... values) {
    ((out_ += ',', Write(values)), ...);
  }

  template <typename Container>
  void Array(const Container& elements) {
    out_ += '[';
    for (const auto& element : elements) {
      if (&element != elements.data()) out_ += ',';
      Write(element);
    }
    out_ += ']';
  }

  void Tagged(absl::string_view tag, absl::string_view text) {
    absl::StrAppend(&out_, "{\"", tag, "\":");
    Text(text);
    out_ += '}';
  }

  void Text(absl::string_view text) {
    out_ += '"';
    for (const char c : text) {
      if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20) {
        absl::StrAppend(&out_, "\\u", absl::Hex(c, absl::kZeroPad4));
      } else {
        out_ += c;
      }
    }
    out_ += '"';
  }

  std::string& out_;
};

// The elements of a JSON array, each written once however often it is used.
class JsonTable {
 public:
  size_t IndexOf(const std::string& element) {
    const auto [entry, is_new] = indices_.try_emplace(element, indices_.size());
    if (is_new) absl::StrAppend(&text_, text_.empty() ? "" : ",", element);
    return entry->second;
  }
  const std::string& text() const { return text_; }

 private:
  absl::flat_hash_map<std::string, size_t> indices_;
  std::string text_;
};

using ReplyJson = nlohmann::json;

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

const ReplyJson::array_t& RowsOf(const ReplyJson& object, const char* key) {
  static const auto* const kNoRows = new ReplyJson::array_t;
  return object.contains(key) ? object.at(key).get_ref<const ReplyJson::array_t&>() : *kNoRows;
}

// JSON's floats do not count: they may not fit.
int64_t IntegerOf(const ReplyJson& object, const char* key) {
  if (!object.contains(key)) return 0;
  const ReplyJson& number = object.at(key);
  if (number.is_number_integer()) return number.get<int64_t>();
  return number.get_ref<const ReplyJson::number_integer_t&>();
}

int SmallNumberOf(const ReplyJson& object, const char* key) {
  return static_cast<int>(std::clamp<int64_t>(IntegerOf(object, key), 0, 1 << 16));
}

std::vector<std::string> StringsOf(const ReplyJson& object, const char* key) {
  std::vector<std::string> strings;
  for (const ReplyJson& row : RowsOf(object, key)) strings.push_back(row.get<std::string>());
  return strings;
}

class ReplyDecoder {
 public:
  explicit ReplyDecoder(int64_t protocol) : strict_(protocol > 1) {}

  absl::StatusOr<Reply> Decode(const ReplyJson& json);

 private:
  void Refuse(absl::string_view cause) {
    if (strict_) status_.Update(absl::UnavailableError(absl::StrCat("the worker sent an ", cause)));
  }

  // The name's position among the known ones. Version 1 takes `otherwise` for any other.
  size_t Choose(absl::string_view what, const std::string& name,
                absl::Span<const absl::string_view> known, size_t otherwise = 0) {
    const auto* const found = std::ranges::find(known, name);
    if (found != known.end()) return found - known.begin();
    Refuse(UnknownName(what, name, std::vector<std::string>(known.begin(), known.end())));
    return otherwise;
  }

  // For each known name, whether the list has it.
  template <size_t N>
  std::array<bool, N> Flags(const ReplyJson& object, const char* key,
                            const absl::string_view (&known)[N]) {
    std::array<bool, N> flags{};
    for (const std::string& name : StringsOf(object, key)) {
      if (const size_t i = Choose(absl::StrCat("value of ", key), name, known, N); i < N)
        flags[i] = true;
    }
    return flags;
  }

  CheckSet Checks(const ReplyJson& side) {
    CheckSet checks = 0;
    for (const std::string& name : StringsOf(side, "checks")) {
      const absl::StatusOr<Check> check = ParseCheck(name);
      if (check.ok()) checks |= Bit(*check);
      if (!check.ok()) Refuse(check.status().message());
    }
    return checks;
  }

  Observes Observed(const ReplyJson& side) {
    if (!side.contains("observes")) return {};
    const absl::StatusOr<Observes> observes = ParseObserves(StringsOf(side, "observes"));
    if (!observes.ok()) Refuse(observes.status().message());
    return observes.value_or(Observes());
  }

  // The command line folds the letter case of subjects and sides, and parts them by punctuation.
  std::string Word(const ReplyJson& object, const char* key) {
    std::string word = object.value(key, "");
    if (word.empty() ||
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != word.npos)
      Refuse(absl::StrCat("invalid ", key, " ", Excerpt(word), "; use a to z, digits, - and _"));
    return word;
  }

  void DecodeGreeting(const ReplyJson& json, Reply& reply) {
    bool promotes = true;
    if (strict_) {
      reply.subject = Word(json, "subject");
      if (reply.subject == "native" || reply.subject == "recorded")
        Refuse("engine's own name as its subject");
      for (const ReplyJson& row : RowsOf(json, "sides")) {
        reply.sides.push_back({.name = Word(row, "name"),
                               .predicts = Choose("role", row.value("role", ""), kWireRoles) == 0,
                               .by_default = row.value("default", false),
                               .device = Symbol(row.value("device", "cpu")),
                               .twin = row.value("twin", ""),
                               .checks = Checks(row),
                               .consulted = row.value("consulted", false),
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
      promotes = promotion;
    }
    reply.version = json.value("version", "");
    reply.dtypes = StringsOf(json, "dtypes");
    reply.default_ops = StringsOf(json, "default_ops");
    reply.other_data = static_cast<int>(std::clamp<int64_t>(IntegerOf(json, "other_data"), 0, 64));
    for (const ReplyJson& row : RowsOf(json, "ufuncs")) {
      const auto [inplace, out, alpha, modes, integral, shares] = Flags(row, "traits", kWireTraits);
      const size_t rule =
          Choose("promotion", row.value("promotion", "undeclared"), kWirePromotions);
      reply.ufuncs.push_back({.name = Symbol(row.at("name").get<std::string>()),
                              .ufunc = Ufunc{static_cast<Promotion>(promotes ? rule : 0), inplace,
                                             out, alpha, modes, integral},
                              .keywords = row.contains("keywords")
                                              ? std::optional(StringsOf(row, "keywords"))
                                              : std::nullopt,
                              .shares_worker = shares || !strict_});
    }
  }

  Parameter DecodeParameter(const ReplyJson& row) {
    Parameter parameter = {.name = Symbol(row.at("name").get<std::string>()),
                           .type = static_cast<Parameter::Type>(Choose(
                               "type", row.value("type", "other"), kWireTypes, Parameter::kOther)),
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

  bool strict_;
  absl::Status status_;
};

absl::StatusOr<Reply> ReplyDecoder::Decode(const ReplyJson& json) {
  Reply reply = {.protocol = IntegerOf(json, "protocol")};
  if (json.contains("protocol") && (reply.protocol < 1 || reply.protocol > kProtocolVersion)) {
    return absl::UnavailableError(absl::StrCat(
        "the worker speaks version ", reply.protocol,
        " of the protocol, and this metagate speaks up to version ", kProtocolVersion));
  }
  if (json.contains("error")) {
    return absl::Status(json.value("usage", false) ? absl::StatusCode::kInvalidArgument
                                                   : absl::StatusCode::kUnavailable,
                        json.at("error").get<std::string>());
  }
  if (reply.protocol > 0) {
    strict_ = reply.protocol > 1;
    DecodeGreeting(json, reply);
  }
  reply.unavailable = json.value("unavailable", "");
  reply.retry = json.value("retry", false);
  reply.own_worker = json.value("own_worker", false);
  reply.most_jobs = SmallNumberOf(json, "most_jobs");
  reply.next_filling = SmallNumberOf(json, "next_filling");
  if (json.contains("forks")) reply.forks = json.at("forks").get<bool>();
  reply.hardware = json.value("hardware", "");
  reply.names = StringsOf(json, "names");
  reply.partial = json.value("partial", false);
  for (const ReplyJson& row : RowsOf(json, "schemas")) {
    Schema& schema = reply.schemas.emplace_back();
    schema.name = Symbol(row.at("name").get<std::string>());
    schema.builtin = row.value("builtin", !strict_);
    schema.decomposes = row.value("decomposes", false);
    schema.row_major_inputs = row.value("row_major_inputs", false);
    schema.flaw = row.value("flaw", "");
    schema.node = row.value("node", false);
    schema.other_names = StringsOf(row, "other_names");
    for (const ReplyJson& parameter : RowsOf(row, "parameters")) {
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
  std::string line;
  RequestWriter(line).Head(request, fields);
  return line + "}\n";
}

std::string EncodeBatch(absl::string_view request, absl::Span<const RequestField> fields,
                        const Batch& batch) {
  JsonTable forms;
  JsonTable values;
  std::string cases;
  std::string element;
  RequestWriter writer(element);
  std::vector<Symbol> keywords;
  for (const Case& call : batch.cases) {
    keywords.clear();
    for (const Argument& argument : call.args) {
      if (!argument.keyword.empty()) keywords.push_back(argument.keyword);
    }
    element = "[";
    writer.Write(call.op);
    element += ',';
    writer.Write(keywords);
    for (const Setting& setting : call.with)
      absl::StrAppend(&element, ",\"", Name(setting.check), "\"");
    element += ']';
    absl::StrAppend(&cases, cases.empty() ? "[" : ",[", forms.IndexOf(element));
    const auto add = [&](const Value& value) {
      element.clear();
      writer.Write(value);
      absl::StrAppend(&cases, ",", values.IndexOf(element));
    };
    for (const Argument& argument : call.args) add(argument.value);
    for (const Setting& setting : call.with) add(setting.value);
    cases += ']';
  }

  std::vector<RequestField> all_fields(fields.begin(), fields.end());
  all_fields.emplace_back("target", batch.target.str());
  if (batch.other_data > 0) all_fields.emplace_back("other_data", int64_t{batch.other_data});
  if (batch.probing) all_fields.emplace_back("probing", int64_t{1});
  std::vector<std::string> observe;
  for (const Check check : {Check::kSchema, Check::kData}) {
    if (Has(batch.checks, check)) observe.emplace_back(Name(check));
  }
  if (!observe.empty()) all_fields.emplace_back("checks", observe);
  std::string line;
  RequestWriter(line).Head(request, all_fields);
  absl::StrAppend(&line, R"(,"messages":)", batch.messages ? "true" : "false", R"(,"profile":)",
                  batch.profiler != nullptr ? "true" : "false", R"(,"forms":[)", forms.text(),
                  R"(],"values":[)", values.text(), R"(],"cases":[)", cases, "]}\n");
  return line;
}

absl::StatusOr<Reply> DecodeReply(absl::string_view line, int64_t protocol) {
  try {
    const ReplyJson json = ReplyJson::parse(line.begin(), line.end());
    if (json.is_object()) return ReplyDecoder(protocol).Decode(json);
  } catch (const ReplyJson::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  return absl::DataLossError(absl::StrCat("the worker's reply is malformed: ", Excerpt(line)));
}

}  // namespace metagate
