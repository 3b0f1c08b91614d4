
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/formula.h"
#include "metagate/core/limits.h"
#include "metagate/core/notation.h"
#include "metagate/core/notation_scanner.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

// Any other bare name is a dtype, since that set is open.
constexpr absl::string_view kBareWords[] = {
    "device",          "contiguous_format", "channels_last", "channels_last_3d",
    "preserve_format", "strided",           "sparse_coo",    "sparse_csr",
    "sparse_csc",      "sparse_bsr",        "sparse_bsc",    "jagged",
    "_mkldnn"};

bool StartsAsName(absl::string_view name) {
  return !name.empty() && (absl::ascii_isalpha(name[0]) || name[0] == '_');
}

// In lower case and without the library's prefix.
std::string NormalName(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  absl::string_view rest = lower;
  while (absl::ConsumePrefix(&rest, kLibraryPrefix)) {
  }
  return std::string(rest);
}

// Empty if the case may have this setting.
absl::string_view ProblemOf(const Setting& setting, const Case& call) {
  const Value& value = setting.value;
  const bool bare = value.As<None>() != nullptr;
  switch (RowOf(setting.check).setting) {
    case CheckRow::kNoCases:
      return "has no cases of its own";
    case CheckRow::kNoValue:
      return bare ? "" : "takes no value";
    case CheckRow::kArguments:
      return bare || (value.As<List>() && value.As<List>()->size() == call.args.size())
                 ? ""
                 : "takes a list of each argument, or nothing";
    case CheckRow::kGradients:
      return bare || (value.As<std::string>() &&
                      Contains(kIncomingGradients, *value.As<std::string>()))
                 ? ""
                 : R"(takes "expanded", "permuted", "first", or nothing)";
    case CheckRow::kHalfDtype:
      return value == Dtype::kF16 || value == Dtype::kBF16 ? "" : "takes f16 or bf16";
  }
  return "";
}

// Only a trace and gradients go together.
bool SettingsGoTogether(const Case& call) {
  return call.with.size() == 1 ||
         (call.with.size() == 2 && RowOf(call.with[0].check).setting == CheckRow::kArguments &&
          RowOf(call.with[1].check).setting == CheckRow::kGradients);
}

class NotationParser {
 public:
  explicit NotationParser(absl::string_view text, Letters letters = Letters::kFolded)
      : in_(text), letters_(letters) {}

  // The result, if the text held nothing more.
  template <typename T>
  absl::StatusOr<T> Finish(T result) {
    if (!in_.AtEnd() && in_.Peek() != '#') in_.Expected("the end of the line");
    if (!in_.ok()) return in_.status();
    return result;
  }

  CaseLine ReadLine() {
    CaseLine line{.call = ReadCase()};
    if (in_.Accept("->")) line.outcome = ReadOutcome();
    return line;
  }

  Case ReadCase() {
    const size_t start = in_.Position();
    const std::string name = UsualOpName(in_.Name(".:"), letters_);
    if (!StartsAsName(name)) {
      in_.Rewind(start);
      in_.Expected("a case such as add(f32[5], f16[5])");
    }
    Case call{.op = Symbol(name)};
    absl::flat_hash_set<Symbol> keywords;
    in_.Expect('(');
    ReadItems(')', [&] {
      call.args.push_back(ReadArgument(letters_ == Letters::kKept || HasNamespace(name), keywords));
    });
    if (in_.Accept("with")) {
      do {
        ReadSetting(call);
      } while (in_.Accept(','));
    }
    if (!in_.ok()) return call;
    if (const absl::Status limits = CheckLimits(call); !limits.ok())
      in_.FailAt(start, limits.message());
    return call;
  }

  Outcome ReadOutcome() {
    Outcome outcome;
    for (const auto& [status, name] : kOutcomeStatusNames) {
      if (!in_.Accept(name)) continue;
      outcome.status = status;
      if (in_.Accept(':')) outcome.message = in_.Message(kAfterMessage);
      if (in_.Accept(kAfterMessage)) outcome.remarks.push_back(ReadDetails("refuses"));
      return outcome;
    }
    in_outcome_ = true;
    do {
      const size_t start = in_.Position();
      Value value = ReadValue(0);
      if (value.As<List>() != nullptr && !formulas_.empty())
        in_.FailAt(start, "outputs with formulas cannot be in a list");
      AddOutputs(std::move(value), outcome);
      if (!outcome.outputs.empty() && in_.Accept("aliases"))
        outcome.outputs.back().alias = ReadAlias();
      if (in_.ok() && !formulas_.empty())
        outcome.outputs.back().formulas = std::exchange(formulas_, {});
    } while (in_.Accept(','));
    in_outcome_ = false;
    while (in_.Accept(';')) outcome.remarks.push_back(ReadRemark());
    return outcome;
  }

  Value ReadValue(int depth) {
    const char next = in_.Peek();
    if (next == '[' || next == '(') return ReadList(depth + 1);
    if (next == '"' || next == '\'') return in_.Quoted();
    if (in_outcome_ && in_.Accept('?'))
      return in_.Peek() == '[' ? ReadDtypeOrTensor(UnknownDtype()) : Word{Symbol("?")};
    if (std::optional<Value> number = in_.Number()) return *std::move(number);

    const size_t start = in_.Position();
    const absl::string_view spelled = in_.Name(".");
    if (const std::optional<Dtype> dtype = FindStandardDtype(spelled))
      return ReadDtypeOrTensor(*dtype);
    if (in_outcome_ && IsFormulaSymbol(spelled) && in_.Peek() != '[') {
      formulas_.emplace_back(0, absl::AsciiStrToLower(spelled));
      return Word{Symbol("?")};
    }
    if (!in_outcome_ && !spelled.empty() && in_.Peek() == '(')
      in_.FailAt(start, "a tensor is written as its dtype and sizes, such as f32[4,6]");
    const std::string name = NormalName(spelled);
    if (in_outcome_ && depth == 0 && name == "seq" && in_.Accept('<')) return ReadSequence();
    if (name == "none") return None{};
    if (name == "true" || name == "false") return name == "true";
    if (Contains(kBareWords, name)) return Word{Symbol(name)};
    // In an outcome, a bare unknown name is far more likely a mistyped status than a dtype.
    if (!StartsAsName(name) || NotationScanner(name).Number() ||
        (in_outcome_ && in_.Peek() != '[')) {
      in_.Rewind(start);
      in_.Expected(in_outcome_ ? "an outcome such as f32[5] or rejected" : "a value");
      return None{};
    }
    return ReadDtypeOrTensor(OtherDtype(name));
  }

 private:
  // Reads comma-separated items up to `close`. Returns whether it saw a comma.
  bool ReadItems(char close, absl::FunctionRef<void()> read_item) {
    bool comma = false;
    while (in_.ok() && !in_.Accept(close)) {
      read_item();
      if (in_.Accept(',')) {
        comma = true;
      } else if (in_.Peek() != close) {
        in_.Expected(absl::StrCat(R"("," or ")", std::string(1, close), "\""));
      }
    }
    return comma;
  }

  Argument ReadArgument(bool keeps_case, absl::flat_hash_set<Symbol>& keywords) {
    const size_t start = in_.Position();
    const absl::string_view name = absl::ascii_isdigit(in_.Peek()) ? "" : in_.Name();
    Symbol keyword;
    if (!name.empty() && in_.Accept('=')) {
      keyword = keeps_case ? Symbol(name) : Symbol(absl::AsciiStrToLower(name));
      if (!keywords.insert(keyword).second)
        in_.FailAt(start, absl::StrCat("the keyword ", Excerpt(name), " is given twice"));
    } else {
      in_.Rewind(start);
      if (!keywords.empty()) in_.FailAt(start, "a positional argument follows a keyword argument");
    }
    return {keyword, ReadValue(0)};
  }

  void ReadSetting(Case& call) {
    const size_t start = in_.Position();
    const absl::StatusOr<Check> check = ParseCheck(in_.Name());
    if (!check.ok()) return in_.FailAt(start, check.status().message());
    if (FindSetting(call, *check) != nullptr)
      return in_.FailAt(start, absl::StrCat(Name(*check), " is given twice"));
    const Setting setting{*check, in_.Accept('=') ? ReadValue(0) : None{}};
    call = With(std::move(call), *check, setting.value);
    const absl::string_view problem = SettingsGoTogether(call)
                                          ? ProblemOf(setting, call)
                                          : "does not go with the check before it";
    if (!problem.empty()) in_.FailAt(start, absl::StrCat(Name(*check), " ", problem));
  }

  Remark ReadRemark() {
    const std::string name(in_.Name());
    in_.Expect('(');
    return ReadDetails(name);
  }

  Remark ReadDetails(absl::string_view name) {
    const size_t start = in_.Position();
    List details;
    ReadItems(')', [&] { details.push_back(ReadValue(0)); });
    absl::StatusOr<Remark> remark = MakeRemark(name, std::move(details));
    if (!remark.ok()) in_.FailAt(start, remark.status().message());
    return std::move(remark).value_or(Remark());
  }

  Value ReadList(int depth) {
    if (depth > kMaxNesting) {
      in_.FailAt(in_.Position(),
                 absl::StrCat("lists are nested too deeply; the limit is ", kMaxNesting));
    }
    const bool tuple = in_.Accept('(');
    if (!tuple) in_.Expect('[');
    List list;
    const bool comma = ReadItems(tuple ? ')' : ']', [&] { list.push_back(ReadValue(depth)); });
    if (tuple && !comma && list.size() == 1) return std::move(list[0]);  // As in (2+1j).
    return list;
  }

  Value ReadSequence() {
    const size_t start = in_.Position();
    Value element = ReadValue(1);
    if (auto* tensor = element.As<Tensor>()) {
      tensor->sequence = true;
    } else {
      in_.FailAt(start, "a sequence holds tensors");
    }
    in_.Expect('>');
    return element;
  }

  int64_t ReadExtent(absl::string_view what) {
    return in_outcome_ && in_.Accept('?') ? kUnknown : in_.Count(what);
  }

  // `position` is that of Output::formulas.
  int64_t ReadExtentOrFormula(absl::string_view what, int position, bool is_size) {
    const size_t start = in_.Position();
    if (!in_outcome_ || in_.Peek() == '?') return ReadExtent(what);
    const std::optional<int64_t> extent =
        ReadFormula(in_, [](absl::string_view) { return std::nullopt; });
    if (extent.value_or(-1) >= 0) return *extent;
    if (extent && (!is_size || *extent == INT64_MIN))
      in_.FailAt(start, absl::StrCat(what, " cannot be negative"));
    std::string formula = extent ? absl::StrCat(*extent) : absl::AsciiStrToLower(in_.Since(start));
    std::erase_if(formula, [](char c) { return !absl::ascii_isgraph(c); });
    formulas_.emplace_back(position, std::move(formula));
    return kUnknown;
  }

  void CheckRoom(const Dims& extents) {
    if (extents.size() == kMaxRank)
      in_.FailAt(in_.Position(), absl::StrCat("the rank is too high; the limit is ", kMaxRank));
  }

  void ReadSizes(Tensor& tensor) {
    tensor.hidden_rank = in_.Accept('*');
    if (tensor.hidden_rank && in_outcome_) return in_.Expect(']');
    if (tensor.hidden_rank) in_.Expect(':');
    ReadItems(']', [&] {
      CheckRoom(tensor.sizes);
      if (!in_outcome_ && !tensor.hidden_rank) ReadSymbol(tensor);
      tensor.sizes.push_back(ReadExtentOrFormula("a size", tensor.rank(), /*is_size=*/true));
    });
  }

  // The `d0:` before a size, if it is there.
  void ReadSymbol(Tensor& tensor) {
    const size_t start = in_.Position();
    if (absl::ascii_tolower(in_.Peek()) != 'd') return;
    int symbol = 0;
    if (!absl::SimpleAtoi(in_.Name().substr(1), &symbol) || !in_.Accept(':'))
      return in_.Rewind(start);
    tensor.symbols.emplace_back(tensor.rank(), symbol);
  }

  Dims ReadStrides(int rank) {
    Dims strides;
    ReadItems('}', [&] {
      CheckRoom(strides);
      strides.push_back(ReadExtentOrFormula("a stride", rank + static_cast<int>(strides.size()),
                                            /*is_size=*/false));
    });
    return strides;
  }

  // Nested lists are flattened.
  void ReadNumbers(int depth, List& numbers) {
    if (depth < kMaxNesting && in_.Accept('[')) {
      ReadItems(']', [&] { ReadNumbers(depth + 1, numbers); });
      return;
    }
    const size_t start = in_.Position();
    std::optional<Value> number = in_.Accept("true")    ? Value(int64_t{1})
                                  : in_.Accept("false") ? Value(int64_t{0})
                                                        : in_.Number();
    if (!number || number->As<std::complex<double>>() != nullptr) {
      in_.Rewind(start);
      return in_.Expected("a real number");
    }
    if (numbers.size() == kMaxInlineValues)
      in_.FailAt(start, absl::StrCat("too many values in line; the limit is ", kMaxInlineValues));
    numbers.push_back(*std::move(number));
  }

  Symbol ReadValues() {
    if (in_.Peek() != '[') return ReadMark("values in brackets, or the hash of stored ones");
    List numbers;
    ReadNumbers(0, numbers);
    return numbers.empty() ? Symbol() : InlineValues(numbers);
  }

  Symbol ReadMark(absl::string_view what) {
    const absl::string_view name = in_.Name();
    if (name.empty()) in_.Expected(what);
    return Symbol(absl::AsciiStrToLower(name));
  }

  // Marks may come in any order. Returns whether there was one that the tensor still lacked.
  bool ReadMarkOnce(Tensor& tensor) {
    if (tensor.device.empty() && in_.Accept('@')) {
      tensor.device = ReadMark("a device");
      // The colon of "cuda:1" is not that of ":grad".
      const size_t colon = in_.Position();
      if (in_.Accept(':') && absl::ascii_isdigit(in_.Peek())) {
        tensor.device = Symbol(absl::StrCat(tensor.device.view(), ":", in_.Count("an index")));
      } else {
        in_.Rewind(colon);
      }
    } else if (!tensor.requires_grad && in_.Accept(':')) {
      if (in_outcome_ && in_.Accept("conj")) return tensor.conjugate = true;
      if (in_outcome_ && in_.Accept("neg")) return tensor.negative = true;
      if (!in_.Accept("grad")) in_.Expected(R"("grad")");
      tensor.requires_grad = true;
    } else if (tensor.values.empty() && !tensor.constant && in_.Accept('~')) {
      tensor.values = ReadValues();
    } else if (tensor.values.empty() && !tensor.constant && in_.Accept('=')) {
      if (tensor.hidden_rank || !tensor.symbols.empty())
        in_.FailAt(in_.Position(), "a constant cannot hide its sizes; give its values with ~");
      tensor.constant = true;
      tensor.values = ReadValues();
    } else if (tensor.storage == 0 && in_.Accept('&')) {
      tensor.storage = static_cast<int>(in_.Count("a storage's number", INT32_MAX));
    } else {
      return false;
    }
    return true;
  }

  Value ReadDtypeOrTensor(Dtype dtype) {
    if (!in_.Accept('[')) return dtype;
    Tensor tensor{.dtype = dtype};
    ReadSizes(tensor);
    const size_t strides_start = in_.Position();
    tensor.strides = in_.Accept('{') ? ReadStrides(tensor.rank()) : DefaultStrides(tensor.sizes);
    if (tensor.strides.size() != tensor.sizes.size()) {
      in_.FailAt(strides_start, absl::StrCat(Counted(std::ssize(tensor.strides), "stride"),
                                             " for a tensor of rank ", tensor.rank()));
    }
    if (in_.Accept('+')) tensor.offset = ReadExtent("an offset");
    while (ReadMarkOnce(tensor)) {
    }
    return tensor;
  }

  Alias ReadAlias() {
    Alias alias;
    in_.Expect('=');
    if (absl::ascii_isalpha(in_.Peek()) || in_.Peek() == '_') {
      alias.keyword = Symbol(in_.Name());
    } else {
      alias.position = static_cast<int>(in_.Count("an argument's position", INT32_MAX));
    }
    if (in_.Accept('.')) alias.element = static_cast<int>(in_.Count("an index", INT32_MAX));
    return alias;
  }

  static void AddOutputs(Value value, Outcome& outcome) {
    if (List* list = value.As<List>()) {
      for (Value& element : *list) AddOutputs(std::move(element), outcome);
    } else {
      outcome.outputs.push_back({.value = std::move(value)});
    }
  }

  NotationScanner in_;
  Letters letters_;
  bool in_outcome_ = false;                            // Only there may `?` stand for a number.
  std::vector<std::pair<int, std::string>> formulas_;  // Of the output being read.
};

}  // namespace

std::string UsualOpName(absl::string_view name, Letters letters) {
  std::string op(name);
  if (!HasNamespace(name) && absl::ConsumePrefix(&name, kLibraryPrefix) &&
      absl::ConsumePrefix(&name, "ops.") && absl::StrContains(name, '.')) {
    op = std::string(name).replace(name.find('.'), 1, "::");
  }
  if (!HasNamespace(op)) return letters == Letters::kKept ? op : NormalName(op);
  const absl::string_view plain = PlainName(op);
  return op.substr(plain.size()) == ".default" ? std::string(plain) : op;
}

absl::StatusOr<Value> ParseValue(absl::string_view text) {
  NotationParser parser(text);
  return parser.Finish(parser.ReadValue(0));
}

absl::StatusOr<Case> ParseCase(absl::string_view text, Letters letters) {
  NotationParser parser(text, letters);
  return parser.Finish(parser.ReadCase());
}

absl::StatusOr<Outcome> ParseOutcome(absl::string_view text) {
  NotationParser parser(text);
  return parser.Finish(parser.ReadOutcome());
}

absl::StatusOr<CaseLine> ParseCaseLine(absl::string_view text, Letters letters) {
  NotationParser parser(text, letters);
  return parser.Finish(parser.ReadLine());
}

}  // namespace metagate
