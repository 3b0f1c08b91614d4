#ifndef METAGATE_TESTING_LIBRARY_H_
#define METAGATE_TESTING_LIBRARY_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "metagate/check/metric.h"
#include "metagate/core/op.h"
#include "metagate/expectations/expectation.h"
#include "metagate/result/kind.h"
#include "metagate/testing/function.h"
#include "metagate/testing/promotion.h"

// A user's own ops, as GoogleTest tests. docs/cpp-library.md is the guide.
namespace metagate {

// A place where kernels run.
struct RealSide {
  std::string name;
  std::string device;  // Empty if it is the name.
  // Called before each test. An error is the reason why the side cannot run here.
  std::function<absl::Status()> probe;
  bool required = false;  // Then its tests fail where it cannot run, instead of being skipped.
};

// Where meta functions, kernels and probes run.
enum class Isolation : uint8_t {
  kWhereSafe,  // As kAlways, unless the process has other threads, as it has once it uses CUDA.
  kAlways,     // In a copy of the process, so that a crash or a hang is a finding.
  kNever,      // In the process itself, as a debugger wants.
};

// The cases that an expected failure or a skip is about. Each field that is set narrows them.
struct Decoration {
  std::string suite;          // The tests of this suite alone.
  std::string side;           // The tests of this real side alone.
  std::optional<Kind> kind;   // For an expected failure. Left out, any but a crash.
  std::vector<Dtype> dtypes;  // An operand has one of these.
  std::string when;           // A condition, as findings print it.
  // Without `when`, an expected failure holds while some of its cases fail. With it, all must,
  // unless this is set.
  bool some = false;
  std::string reason;  // Required.
  std::string link;
};

// The place that a function was called from, as a default argument.
struct CallSite {
  static CallSite Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  std::string ToString() const { return absl::StrCat(file, ":", line); }

  const char* file = "";
  int line = 0;
};

// What was registered for one op. Each method returns the op, so that calls chain.
struct LibraryOp {
  struct Decorated {
    Decoration decoration;
    bool skip;
    CallSite site;
  };

  // Call these again for each overload or form. The first function that takes a case answers it.
  template <typename Callable>
  LibraryOp& Meta(Callable callable, Form form = {}) {
    meta.push_back(binding::MakeFunction(std::function(std::move(callable)), std::move(form)));
    return *this;
  }
  template <typename Callable>
  LibraryOp& Kernel(const std::string& side, Callable callable, Form form = {}) {
    kernels[side].push_back(
        binding::MakeFunction(std::function(std::move(callable)), std::move(form)));
    return *this;
  }

  // Names the parameters of its functions, in order, but for those that a Form names. Examples may
  // then pass them by keyword, conditions use the names, and variations go by them: `dim` is varied
  // as a dimension.
  LibraryOp& Parameters(std::vector<std::string> names) {
    parameters = std::move(names);
    return *this;
  }
  // Tensors that the kernel writes although its signature does not show it.
  LibraryOp& Writes(std::vector<std::string> names) {
    written = std::move(names);
    return *this;
  }
  // Tensors of which an output may be a view, besides those that are written.
  LibraryOp& Views(std::vector<std::string> names) {
    viewed = std::move(names);
    return *this;
  }

  // A valid call in the notation, for the suite `examples` to run and vary.
  LibraryOp& Example(std::string call) {
    examples.push_back(std::move(call));
    return *this;
  }

  // Adds the suite `mixed-dtype`: its examples with every pair of dtypes in each two of these
  // tensors. Left out, they are all of its tensors.
  LibraryOp& MixedDtypes(std::vector<std::string> names = {}) {
    mixed = std::move(names);
    return *this;
  }

  LibraryOp& ExpectFailure(Decoration decoration, CallSite here = CallSite::Here()) {
    decorations.push_back({std::move(decoration), /*skip=*/false, here});
    return *this;
  }
  LibraryOp& Skip(Decoration decoration, CallSite here = CallSite::Here()) {
    decorations.push_back({std::move(decoration), /*skip=*/true, here});
    return *this;
  }

  std::string name;
  std::optional<Ufunc> ufunc;
  CallSite site;
  std::vector<binding::Function> meta;
  std::map<std::string, std::vector<binding::Function>> kernels;  // By side.
  std::vector<std::string> examples;
  std::vector<Decorated> decorations;
  std::vector<std::string> parameters;
  std::vector<std::string> written;
  std::vector<std::string> viewed;
  std::optional<std::vector<std::string>> mixed;
  bool only_required = false;  // RequireOps has named it, and nothing has added it.
};

struct Library {
  // A binary elementwise op, which gets the ufunc suites. Its forms are read from its functions.
  LibraryOp& AddUfunc(std::string op, Ufunc ufunc = {}, CallSite here = CallSite::Here()) {
    return Add({.name = std::move(op), .ufunc = ufunc, .site = here});
  }

  // Any other op. It needs an example.
  LibraryOp& AddOp(std::string op, CallSite here = CallSite::Here()) {
    return Add({.name = std::move(op), .site = here});
  }

  // Takes the names in the library's own registry, with or without `NAME::`. Each op that is not
  // added here, before or after, is `missing`.
  void RequireOps(const std::vector<std::string>& names, CallSite here = CallSite::Here());

  // For the three functions above.
  LibraryOp& Add(LibraryOp op);

  std::string name;     // The subject: its sides are `NAME:meta`, `NAME:cpu` and so on.
  std::string version;  // For the version ranges of expectations.
  std::vector<RealSide> sides = {{.name = "cpu"}};  // Every op must have a kernel on each.
  std::string expectations;                         // The path of an expectations file, if any.
  bool exact_strides = false;
  std::vector<Kind> fail_on;  // Kinds whose warnings fail too.
  uint64_t seed = 0;
  std::deque<LibraryOp> ops;
  Isolation isolation = Isolation::kWhereSafe;
  double timeout_seconds = 30;  // For one case, under isolation.
  // All that it has, such as OtherDtype("uint16"). The adapters must be able to make each.
  std::vector<Dtype> dtypes = {kStandardDtypes.begin(), kStandardDtypes.end()};
  std::optional<PromotionRule> promotion;  // Left out, the standard one.
  bool strides = true;             // False if it predicts none. Then every tensor is row-major.
  std::string capability = "9.0";  // Of the GPU that `metagate::dry` plays.
  std::vector<Metric> metrics;     // Columns of the table of ops, for the command `check`.
};

// Registers one test for each op, suite and side, named `LIBRARY/OP.SUITE/SIDE`, and returns their
// number. Call it before RUN_ALL_TESTS, from main or from the initialiser of a global.
int RegisterTests(Library library);

// The whole of a test program's main. It runs all GoogleTest tests, the library's among them; or,
// if its first argument is no flag, that command of docs/cli.md.
int Main(Library library, int argc, char** argv);

}  // namespace metagate

#endif  // METAGATE_TESTING_LIBRARY_H_
