#include "metagate/io/json_file.h"

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/limits.h"
#include "metagate/core/text.h"

namespace metagate {
namespace {

// Follows the parser, which keeps no positions, up to the first value that it objects to.
class JsonWalker : public nlohmann::json::json_sax_t {
 public:
  // Gives the cause of an error at the value with this path and depth, or nothing.
  using Objection = absl::FunctionRef<std::string(absl::string_view path, size_t depth)>;

  JsonWalker(const JsonFile& file, Objection objection)
      : file_(file), objection_(objection), in_(std::string(file.text)) {}

  absl::Status Walk() {
    if (nlohmann::json::sax_parse(in_, this)) return absl::OkStatus();
    const absl::string_view before = file_.text.substr(0, offset_);
    return BadInput(file_.name, ":", std::ranges::count(before, '\n') + 1, ":",
                    before.size() - before.rfind('\n'), ": ", cause_);
  }

  bool null() override { return Enter(); }
  bool boolean(bool) override { return Enter(); }
  bool number_integer(int64_t) override { return Enter(); }
  bool number_unsigned(uint64_t) override { return Enter(); }
  bool number_float(double, const std::string&) override { return Enter(); }
  bool string(std::string&) override { return Enter(); }
  bool binary(binary_t&) override { return Enter(); }
  bool start_object(size_t) override { return Open(-1); }
  bool start_array(size_t) override { return Open(0); }
  bool key(std::string& name) override { return Step("." + name); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return Pass();
  }

  // The library's message has a prefix, and quotes the input, which may be huge.
  bool parse_error(size_t end, const std::string&,
                   const nlohmann::json::exception& error) override {
    absl::string_view what = error.what();
    const size_t dash = what.find(" - ");
    what.remove_prefix(dash == absl::string_view::npos ? what.find("] ") + 2 : dash + 3);
    cause_ = absl::StrCat("not valid JSON: ",
                          what.substr(0, std::min<size_t>(what.find("; last read"), 120)));
    offset_ = std::max<size_t>(end, 1) - 1;
    return false;
  }

 private:
  struct Container {
    size_t path_length;
    int64_t next_index;  // -1 in an object.
  };

  bool Pass() {
    offset_ = file_.text.size() - std::max<std::streamsize>(in_.rdbuf()->in_avail(), 0);
    return true;
  }
  bool Step(const std::string& step) {
    path_.replace(open_.back().path_length, std::string::npos, step);
    return Pass();
  }
  bool Enter() {
    const size_t start = file_.text.find_first_not_of(" \t\r\n,:", offset_);
    if (!open_.empty() && open_.back().next_index >= 0)
      Step(absl::StrCat("[", open_.back().next_index++, "]"));
    cause_ = objection_(path_, open_.size());
    offset_ = start;
    return cause_.empty() && Pass();
  }
  bool Open(int64_t next_index) {
    if (!Enter()) return false;
    open_.push_back({path_.size(), next_index});
    return true;
  }

  const JsonFile& file_;
  Objection objection_;
  std::istringstream in_;
  std::vector<Container> open_;
  std::string path_;
  size_t offset_ = 0;  // Of the end of the last token, or of an error.
  std::string cause_;
};

}  // namespace

absl::StatusOr<nlohmann::json> JsonFile::Parse(int64_t most_values) const {
  int64_t values = 0;
  const auto excess = [&](absl::string_view /*path*/, size_t depth) -> std::string {
    if (depth <= kMaxNesting && ++values <= most_values) return "";
    return absl::StrCat("past the limits: nested ", kMaxNesting, " deep, and ",
                        Counted(most_values, "value"));
  };
  if (absl::Status status = JsonWalker(*this, excess).Walk(); !status.ok()) return status;
  return nlohmann::json::parse(text.begin(), text.end());
}

absl::Status JsonFile::ErrorAt(absl::string_view path, absl::string_view cause) const {
  const auto there = [&](absl::string_view own, size_t /*depth*/) {
    return std::string(own == path ? cause : "");
  };
  absl::Status status = JsonWalker(*this, there).Walk();
  return status.ok() ? BadInput(name, ": ", cause) : status;
}

}  // namespace metagate
