#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/notation.h"

namespace metagate {
namespace {

// The shortest digits that read back exactly, laid out as Python does, but without a final ".0".
std::string ShortestDigits(double number) {
  if (std::isnan(number)) return "nan";
  const double size = std::abs(number);
  const bool fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  char buffer[64];
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  return {buffer, std::to_chars(buffer, std::end(buffer), number, format).ptr};
}

class NotationPrinter {
 public:
  explicit NotationPrinter(std::string& out) : out_(out) {}

  void Print(None /*none*/) { out_ += "None"; }
  void Print(bool flag) { out_ += flag ? "True" : "False"; }
  void Print(Dtype dtype) { Text(Name(dtype)); }
  void Print(Word word) { Text(word.name.view()); }
  void Print(int64_t number) { absl::StrAppend(&out_, number); }

  void Print(double number) {
    const std::string digits = ShortestDigits(number);
    out_ += digits;
    if (digits.find_first_of(".en") == std::string::npos) out_ += ".0";
  }

  void Print(std::complex<double> number) {
    const std::string imaginary = ShortestDigits(number.imag());
    if (number.real() != 0 || std::signbit(number.real())) {
      out_ += ShortestDigits(number.real());
      if (imaginary[0] != '-') out_ += '+';
    }
    absl::StrAppend(&out_, imaginary, "j");
  }

  void Print(const std::string& text) {
    out_ += '"';
    Escaped(text, /*quoted=*/true);
    out_ += '"';
  }

  void Print(const Tensor& tensor) {
    if (tensor.sequence) out_ += "seq<";
    Print(tensor.dtype);
    out_ += '[';
    if (tensor.hidden_rank) out_ += in_outcome_ ? "*" : "*:";
    Extents(tensor.sizes, 0, tensor.symbols);
    out_ += ']';
    if (tensor.strides != DefaultStrides(tensor.sizes) ||
        (!formulas_.empty() && formulas_.back().first >= tensor.rank())) {
      out_ += '{';
      Extents(tensor.strides, tensor.rank());
      out_ += '}';
    }
    if (tensor.offset != 0) {
      out_ += '+';
      Extent(tensor.offset);
    }
    if (!tensor.device.empty()) absl::StrAppend(&out_, "@", tensor.device.view());
    if (tensor.constant) {
      absl::StrAppend(&out_, "=", tensor.values.empty() ? "[]" : tensor.values.view());
    } else if (!tensor.values.empty()) {
      absl::StrAppend(&out_, "~", tensor.values.view());
    }
    if (tensor.storage != 0) absl::StrAppend(&out_, "&", tensor.storage);
    if (tensor.requires_grad) out_ += ":grad";
    if (tensor.conjugate) out_ += ":conj";
    if (tensor.negative) out_ += ":neg";
    if (tensor.sequence) out_ += '>';
  }

  void Print(const List& list) { Items('[', list, ']'); }

  void PrintValue(const Value& value) {
    std::visit([this](const auto& alternative) { Print(alternative); },
               static_cast<const Value::variant&>(value));
  }

  void PrintCase(const Case& call) {
    Text(call.op.view());
    out_ += '(';
    for (const Argument& argument : call.args) {
      if (&argument != call.args.data()) out_ += ", ";
      if (!argument.keyword.empty()) absl::StrAppend(&out_, argument.keyword.view(), "=");
      PrintValue(argument.value);
    }
    out_ += ')';
    for (const Setting& setting : call.with) {
      absl::StrAppend(&out_, &setting == call.with.data() ? " with " : ", ", Name(setting.check));
      if (setting.value.As<None>() != nullptr) continue;
      out_ += '=';
      PrintValue(setting.value);
    }
  }

  void PrintOutcome(const Outcome& outcome) {
    if (outcome.ok()) Outputs(outcome);
    for (const auto& [status, name] : kOutcomeStatusNames) {
      if (status == outcome.status) Text(name);
    }
    if (!outcome.ok() && !outcome.message.empty()) {
      std::string message;
      NotationPrinter(message).Escaped(outcome.message, /*quoted=*/false);
      const std::string harmless = absl::StrCat("\\x3b", kAfterMessage.substr(1));
      absl::StrAppend(&out_, ": ", absl::StrReplaceAll(message, {{kAfterMessage, harmless}}));
    }
    for (const Remark& remark : outcome.remarks) {
      absl::StrAppend(&out_, "; ", Name(remark));
      Items('(', DetailsOf(remark), ')');
    }
  }

 private:
  void Text(absl::string_view text) { out_.append(text.data(), text.size()); }

  void Escaped(absl::string_view text, bool quoted) {
    for (const char c : text) {
      const auto byte = static_cast<unsigned char>(c);
      if (c == '\\' || (c == '"' && quoted)) {
        out_ += {'\\', c};
      } else if (c == '\n') {
        out_ += "\\n";
      } else if (byte < 0x20 || byte == 0x7F) {
        absl::StrAppend(&out_, "\\x", absl::Hex(byte, absl::kZeroPad2));
      } else {
        out_ += c;
      }
    }
  }

  void Extent(int64_t extent) {
    if (extent == kUnknown) return Text("?");
    Print(extent);
  }

  void Extents(const Dims& extents, int before,
               absl::Span<const std::pair<int, int>> symbols = {}) {
    for (int d = 0; d < extents.size(); ++d) {
      if (d > 0) out_ += ',';
      for (const auto& [dim, symbol] : symbols) {
        if (dim == d) absl::StrAppend(&out_, "d", symbol, ":");
      }
      if (!formulas_.empty() && formulas_[0].first == before + d) {
        Text(formulas_[0].second);
        formulas_.remove_prefix(1);
      } else {
        Extent(extents[d]);
      }
    }
  }

  void Items(char open, const List& list, char close) {
    out_ += open;
    for (const Value& element : list) {
      if (&element != list.data()) out_ += ", ";
      PrintValue(element);
    }
    out_ += close;
  }

  void Outputs(const Outcome& outcome) {
    if (outcome.outputs.empty()) out_ += "()";
    for (const Output& output : outcome.outputs) {
      if (&output != outcome.outputs.data()) out_ += ", ";
      formulas_ = output.formulas;
      in_outcome_ = true;
      if (output.value.As<Word>() != nullptr && !formulas_.empty()) {
        Text(formulas_[0].second);
      } else {
        PrintValue(output.value);
      }
      formulas_ = {};
      in_outcome_ = false;
      if (!output.alias) continue;
      out_ += " aliases=";
      if (output.alias->keyword.empty()) {
        Print(int64_t{output.alias->position});
      } else {
        Text(output.alias->keyword.view());
      }
      if (output.alias->element >= 0) absl::StrAppend(&out_, ".", output.alias->element);
    }
  }

  std::string& out_;
  bool in_outcome_ = false;
  absl::Span<const std::pair<int, std::string>> formulas_;  // What is left of an output's.
};

}  // namespace

void AppendCase(const Case& call, std::string& out) { NotationPrinter(out).PrintCase(call); }

std::string ToString(const Value& value) {
  std::string out;
  NotationPrinter(out).PrintValue(value);
  return out;
}

std::string ToString(const Case& call) {
  std::string out;
  AppendCase(call, out);
  return out;
}

std::string ToString(const Outcome& outcome) {
  std::string out;
  NotationPrinter(out).PrintOutcome(outcome);
  return out;
}

}  // namespace metagate
