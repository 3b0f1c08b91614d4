#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "metagate/core/contains.h"
#include "metagate/core/limits.h"
#include "metagate/core/notation.h"
#include "metagate/core/notation_scanner.h"
#include "metagate/core/status_names.h"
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

// In lower case and without "torch.".
std::string NormalName(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  absl::string_view rest = lower;
  while (absl::ConsumePrefix(&rest, "torch.")) {
  }
  return std::string(rest);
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
      if (in_.Accept(':')) outcome.message = in_.Message();
      return outcome;
    }
    in_outcome_ = true;
    do {
      AddOutputs(ReadValue(0), outcome);
      if (!outcome.outputs.empty() && in_.Accept("aliases"))
        outcome.outputs.back().alias = ReadAlias();
    } while (in_.Accept(','));
    return outcome;
  }

  Value ReadValue(int depth) {
    const char next = in_.Peek();
    if (next == '[' || next == '(') return ReadList(depth + 1);
    if (next == '"' || next == '\'') return in_.Quoted();
    if (in_outcome_ && in_.Accept('?')) return Word{Symbol("?")};
    if (std::optional<Value> number = in_.Number()) return *std::move(number);

    const size_t start = in_.Position();
    const absl::string_view spelled = in_.Name(".");
    if (const std::optional<Dtype> dtype = FindStandardDtype(spelled))
      return ReadDtypeOrTensor(*dtype);
    const std::string name = NormalName(spelled);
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

  int64_t ReadExtent(absl::string_view what) {
    return in_outcome_ && in_.Accept('?') ? kUnknown : in_.Count(what);
  }

  Dims ReadExtents(absl::string_view what, char close) {
    Dims extents;
    ReadItems(close, [&] {
      if (extents.size() == kMaxRank) {
        in_.FailAt(in_.Position(), absl::StrCat("the rank is too high; the limit is ", kMaxRank));
      }
      extents.push_back(ReadExtent(what));
    });
    return extents;
  }

  Symbol ReadMark(absl::string_view what, absl::string_view extra) {
    const absl::string_view name = in_.Name(extra);
    if (name.empty()) in_.Expected(what);
    return Symbol(absl::AsciiStrToLower(name));
  }

  // Marks may come in any order. Returns whether there was one that the tensor still lacked.
  bool ReadMarkOnce(Tensor& tensor) {
    if (tensor.device.empty() && in_.Accept('@')) {
      tensor.device = ReadMark("a device", ":");
    } else if (tensor.values.empty() && in_.Accept('~')) {
      tensor.values = ReadMark("the hash of stored values", "");
    } else if (tensor.storage == 0 && in_.Accept('&')) {
      tensor.storage = static_cast<int>(in_.Count("a storage's number", INT32_MAX));
    } else {
      return false;
    }
    return true;
  }

  Value ReadDtypeOrTensor(Dtype dtype) {
    if (!in_.Accept('[')) return dtype;
    Tensor tensor{.dtype = dtype, .sizes = ReadExtents("a size", ']')};
    const size_t strides_start = in_.Position();
    tensor.strides = in_.Accept('{') ? ReadExtents("a stride", '}') : DefaultStrides(tensor.sizes);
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
  bool in_outcome_ = false;  // Only there may `?` stand for a number.
};

}  // namespace

std::string UsualOpName(absl::string_view name, Letters letters) {
  std::string op(name);
  if (!HasNamespace(name) && absl::ConsumePrefix(&name, "torch.ops.") &&
      absl::StrContains(name, '.')) {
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
