#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "metagate/core/contains.h"
#include "metagate/samples/vary/search.h"

namespace metagate::vary {
namespace {

struct StringSet {
  absl::string_view name_part;
  absl::string_view values;
};

constexpr StringSet kStringSets[] = {
    {"reduc", "none mean sum max min prod amax amin batchmean"},
    {"reduc", "add multiply mul sub div avg"},
    {"round", "floor trunc ceil round nearest"},
    {"pad", "constant reflect replicate circular zeros border reflection"},
    {"pad", "same valid full causal"},
    {"interp",
     "nearest linear bilinear bicubic trilinear area nearest-exact lower higher midpoint"},
    {"approx", "none tanh"},
    {"act", "relu gelu silu swish sigmoid tanh swiglu identity none"},
    {"norm", "forward backward ortho"},
    {"ord", "fro nuc l1 l2"},
    {"side", "left right both"},
    {"uplo", "L U upper lower"},
    {"index", "ij xy"},
    {"layout", "NCHW NHWC nchw nhwc channels_first channels_last row col"},
    {"type", "auto float32 float16 bfloat16 int8 fp32 fp16 bf16 fp8"},
    {"quant", "tensor channel token block per_tensor per_channel per_token"},
    {"mode", "reduced complete r"},
};

std::vector<std::string> ValuesOf(const StringSet& set) { return absl::StrSplit(set.values, ' '); }

void AddOnce(std::vector<std::string>& strings, const std::vector<std::string>& more) {
  for (const std::string& text : more) {
    if (!Contains(strings, text)) strings.push_back(text);
  }
}

std::vector<std::string> SuitedStrings(const Parameter& parameter, absl::string_view like) {
  std::vector<std::string> strings;
  for (const StringSet& set : kStringSets) {
    if (NameHas(parameter, {set.name_part})) AddOnce(strings, ValuesOf(set));
  }
  for (const StringSet& set : kStringSets) {
    if (Contains(ValuesOf(set), like)) AddOnce(strings, ValuesOf(set));
  }
  return strings;
}

}  // namespace

bool NamesAResource(const BoundCall& call, int index) {
  const Parameter& parameter = call.parameter(index);
  if (parameter.type != Parameter::kString) return false;
  const std::string* text = call.values[index].As<std::string>();
  if (text != nullptr && text->find_first_of("/:") != std::string::npos) return true;
  const std::string name = absl::StrReplaceAll(absl::AsciiStrToLower(parameter.name.view()),
                                               {{"profile", ""}, {"heuri", ""}, {"securi", ""}});
  if (NameHas({.name = Symbol(name)}, {"file", "path", "folder", "directory", "_dir", "url", "uri",
                                       "host", "addr", "command", "cmd"})) {
    return true;
  }
  // An op from C++ may have no names for its parameters, so its own name counts too.
  const std::vector<absl::string_view> words =
      absl::StrSplit(call.signature->op.view(), absl::ByAnyChar(":_."));
  return std::ranges::any_of(words, [](absl::string_view word) {
    return word == "file" || word == "save" || word == "write" || word == "dump" ||
           word == "download";
  });
}

std::vector<std::string> UsualStrings(const Parameter& parameter, absl::string_view like) {
  std::vector<std::string> strings = SuitedStrings(parameter, like);
  for (const StringSet& set : kStringSets) AddOnce(strings, ValuesOf(set));
  return strings;
}

std::vector<std::string> WordsOfRefusal(absl::string_view message) {
  message = message.substr(0, 400);
  std::vector<std::string> quoted;
  std::vector<std::string> others;
  for (size_t begin = 0, end = 0; begin < message.size(); begin = ++end) {
    while (end < message.size() &&
           (absl::ascii_isalnum(message[end]) || message[end] == '_' || message[end] == '-')) {
      ++end;
    }
    if (end == begin) continue;
    const bool in_quotes = begin > 0 && (message[begin - 1] == '\'' || message[begin - 1] == '"');
    (in_quotes ? quoted : others).emplace_back(message.substr(begin, end - begin));
  }
  AddOnce(quoted, others);
  return quoted;
}

std::vector<Value> FindStrings(const BoundCall& call, int index, Prober& prober) {
  constexpr int kMostStrings = 16;
  if (NamesAResource(call, index)) return {};
  const auto with = [&](const std::string& text) {
    BoundCall changed = call;
    changed.values[index] = text;
    return changed;
  };
  const std::string* old = call.values[index].As<std::string>();
  const std::string like = old != nullptr ? *old : "";
  const Outcome& unknown = prober.Ask(with("?"));
  std::vector<std::string> strings = SuitedStrings(call.parameter(index), like);
  if (unknown.died()) return {strings.begin(), strings.end()};
  strings.insert(strings.begin(), prober.mentioned().begin(), prober.mentioned().end());
  const size_t suited = strings.size();
  AddOnce(strings, WordsOfRefusal(unknown.message));
  AddOnce(strings, UsualStrings(call.parameter(index), like));
  Alternatives calls;
  for (const std::string& text : strings) calls.push_back(with(text));
  const std::vector<const Outcome*> outcomes = prober.Ask(calls);

  // A string means something to the kernel if it fares otherwise than nonsense does. Where nonsense
  // is taken too, the meaning may show only on other tensors, so the suited strings are kept.
  const auto fares_as_nonsense = [&](size_t i) {
    return outcomes[i]->status == unknown.status && outcomes[i]->outputs == unknown.outputs &&
           outcomes[i]->remarks.empty() == unknown.remarks.empty();
  };
  std::vector<Value> found;
  for (size_t i = 0; i < strings.size(); ++i) {
    // One that only the meta side refuses may be a mode that it has left out.
    const bool taken = outcomes[i]->ok() || outcomes[i]->Find<remark::Refuses>();
    if (taken && !fares_as_nonsense(i) && !Contains(found, Value(strings[i])))
      found.emplace_back(strings[i]);
  }
  for (size_t i = 0; unknown.ok() && i < suited; ++i) {
    if (fares_as_nonsense(i) && !Contains(found, Value(strings[i]))) found.emplace_back(strings[i]);
  }
  // One that the refusal offers may need other tensors.
  for (size_t i = 0; !unknown.ok() && i < strings.size(); ++i) {
    const bool offered = unknown.message.find("'" + strings[i] + "'") != std::string::npos;
    if (offered && !outcomes[i]->ok()) found.emplace_back(strings[i]);
  }
  if (found.empty()) found.emplace_back(std::string("other"));
  if (found.size() > kMostStrings) found.resize(kMostStrings);
  return found;
}

}  // namespace metagate::vary
