// The gate as a gate: libraries with a known fault, in every kind of bad company.

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <memory>
#include <random>

#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/gate/runner.h"
#include "metagate/report/json.h"
#include "metagate/samples/variations.h"
#include "metagate/sides/recording/recording.h"

namespace metagate {
namespace {

enum class Planted : uint8_t {
  kNone,
  kDtype,
  kShape,
  kRejects,
  kDies,
  kAbsent,
  kSilent,
  kVague,
  kCount
};

// Everything that a seed decides.
struct Scene {
  explicit Scene(unsigned seed) : random(seed) {}

  int Below(int bound) { return static_cast<int>(random() % bound); }
  bool OneIn(int times) { return Below(times) == 0; }

  std::mt19937 random;
  Planted fault = static_cast<Planted>(Below(static_cast<int>(Planted::kCount)));
  std::string faulty_op = absl::StrCat("lib::op", Below(3));
  // The example is f32, so only variations reach a fault of integers.
  bool integers_only = fault < Planted::kAbsent && OneIn(2);
  bool needs_earlier_calls = fault < Planted::kAbsent && integers_only && OneIn(3);
  int budget = integers_only ? 40 + Below(80) : Below(3) * 20;
  // One silent side is no fault while the other answers.
  bool silent_first_meta = OneIn(2) || fault == Planted::kSilent;
  bool first_real_lacks_kernels = OneIn(3);
  bool kernel_dies_on_scalars = OneIn(2);
  bool recorded = OneIn(4);
  bool recording_lacks_op = recorded && OneIn(3);
  int shards = 1 + Below(3);
};

// Its ops return a row-major copy of their one argument, until `change` says otherwise.
class SceneSide : public Side {
 public:
  using Change = std::function<void(const Case&, const Tensor& x, int calls, Outcome&)>;

  SceneSide(SideInfo info, Change change) : info_(std::move(info)), change_(std::move(change)) {}
  const SideInfo& info() const override { return info_; }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    if (std::exchange(generation_, batch.generation) != batch.generation) calls_ = 0;
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const Tensor& x = *batch.cases[i].args[0].value.As<Tensor>();
      outcomes[i].SetTensor(MakeTensor(x.dtype, x.sizes));
      change_(batch.cases[i], x, calls_++, outcomes[i]);
      if (info_.predicts) continue;
      absl::StrAppend(&lines[batch.cases[i].op.str()], ToString(batch.cases[i]), " -> ",
                      ToString(outcomes[i]), "\n");
    }
    return absl::OkStatus();
  }

  std::map<std::string, std::string> lines;  // Of a recording, by op.

 private:
  SideInfo info_;
  Change change_;
  int64_t generation_ = -1;
  int calls_ = 0;
};

void PlantFault(const Scene& scene, const Case& call, const Tensor& x, int calls,
                Outcome& outcome) {
  if (call.op.view() != scene.faulty_op || (scene.needs_earlier_calls && calls == 0) ||
      (scene.integers_only && CategoryOf(x.dtype) != Category::kInteger))
    return;
  if (scene.fault == Planted::kDtype) outcome.SetTensor(MakeTensor(Dtype::kC128, x.sizes));
  if (scene.fault == Planted::kShape) outcome.SetTensor(MakeTensor(x.dtype, {1, 1, 1, 1, 1, 1, 1}));
  if (scene.fault == Planted::kRejects) outcome.SetStatus(Outcome::kRejected, "no");
  if (scene.fault == Planted::kDies) outcome.SetStatus(Outcome::kCrashed, "SIGSEGV");
  if (scene.fault == Planted::kAbsent) outcome.SetStatus(Outcome::kMissing);
  if (scene.fault == Planted::kSilent) outcome.SetStatus(Outcome::kNotApplicable, "it needs data");
  if (scene.fault == Planted::kVague)
    std::ranges::fill(outcome.outputs[0].value.As<Tensor>()->sizes, kUnknown);
}

class Gate {
 public:
  explicit Gate(Scene& scene)
      : scene_(scene),
        first_meta_({.name = "t:meta", .predicts = true},
                    [&](const Case&, const Tensor&, int, Outcome& outcome) {
                      if (scene.silent_first_meta)
                        outcome.SetStatus(Outcome::kNotApplicable, "no data");
                    }),
        fake_({.name = "t:fake", .predicts = true, .isolated = true},
              [&](const Case& call, const Tensor& x, int calls, Outcome& outcome) {
                PlantFault(scene, call, x, calls, outcome);
              }),
        absent_({.name = "t:cpu", .device = CpuDevice()},
                [](const Case&, const Tensor&, int, Outcome& outcome) {
                  outcome.SetStatus(Outcome::kMissing);
                }),
        real_({.name = "t:cuda", .device = CudaDevice(), .other_data = 1},
              [&](const Case&, const Tensor& x, int, Outcome& outcome) {
                if (scene.kernel_dies_on_scalars && x.rank() == 0)
                  outcome.SetStatus(Outcome::kCrashed);
              }) {
    for (const char* name : {"lib::op0", "lib::op1", "lib::op2"}) {
      const Schema schema{Symbol(name), {{.name = Symbol("x"), .type = Parameter::kTensor}}};
      options.plan.ops.push_back({.name = schema.name, .schemas = {schema}});
    }
    options.plan.sampler = [&](const Op& op, Probe probe) {
      const Case example{op.name, {{{}, MakeTensor(Dtype::kF32, {4, 6})}}};
      return VaryExamples(op, {example}, {.budget = scene.budget}, probe);
    };
    if (scene.first_real_lacks_kernels)
      options.plan.real.insert(options.plan.real.begin(), &absent_);
  }

  // The real side gives way to a recording of what it has been asked.
  void UseRecording() {
    if (scene_.recording_lacks_op) real_.lines.erase(scene_.faulty_op);
    const std::string path = absl::StrCat(testing::TempDir(), "verdict-", getpid(), ".txt");
    std::ofstream file(path);
    for (const auto& [op, text] : real_.lines) file << text;
    file.close();
    recording_ = OpenRecording(path).value();
    std::remove(path.c_str());
    options.plan.real.back() = recording_.get();
  }

  // As CI would: each shard writes its JSON, and those are merged.
  Verdict Judge() {
    std::vector<Shard> shards;
    options.plan.known.selection.shards = scene_.shards;
    for (options.plan.known.selection.shard = 1;
         options.plan.known.selection.shard <= options.plan.known.selection.shards;
         ++options.plan.known.selection.shard)
      shards.push_back({"", ParseJsonReport(JsonReport(RunGate(options).value()), "").value()});
    return VerdictOf(MergeShards(std::move(shards)).value());
  }

  void Update() {
    std::vector<ExpectationEdit> edits;
    options.instruments.edits = &edits;
    Judge();
    options.instruments.edits = nullptr;
    for (const ExpectationEdit& edit : edits)
      options.policy.expectations.insert(options.policy.expectations.end(), edit.add.begin(),
                                         edit.add.end());
  }

 private:
  Scene& scene_;
  SceneSide first_meta_;
  SceneSide fake_;
  SceneSide absent_;
  SceneSide real_;
  std::unique_ptr<Side> recording_;

 public:
  RunOptions options{.plan = {.meta = {&first_meta_, &fake_}, .real = {&real_}},
                     .policy = {.default_real = true}};
};

// Entries that cover none of the fault.
void AddBystanders(Scene& scene, std::vector<Expectation>& entries) {
  const Expectation bystanders[] = {
      {.skip = true, .ops = {"*"}, .meta = {"meta"}},
      {.skip = true, .ops = {"*"}, .when = *Condition::Parse("x is empty")},
      {.skip = true, .ops = {"*", "!" + scene.faulty_op}, .when = *Condition::Parse("x is f16")},
      {.ops = {"*"}, .kind = Kind::kAlias, .when = *Condition::Parse("x has rank 9")},
      {.ops = {scene.faulty_op}, .real = {"xpu"}, .some = true}};
  for (const Expectation& entry : bystanders) {
    if (scene.OneIn(3)) entries.push_back(entry);
  }
}

TEST(VerdictProperty, IsGreenOnlyWithoutAFaultOrWithAnExpectationOfIt) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Scene scene(seed);
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Gate gate(scene);
    AddBystanders(scene, gate.options.policy.expectations);
    // A recording cannot tell whether sizes depend on data.
    if (scene.recorded && scene.fault != Planted::kVague) {
      gate.Judge();
      gate.UseRecording();
      const bool sound = scene.fault == Planted::kNone && !scene.recording_lacks_op;
      EXPECT_EQ(gate.Judge() == Verdict::kGreen, sound);
      continue;
    }
    EXPECT_EQ(gate.Judge(), scene.fault == Planted::kNone ? Verdict::kGreen : Verdict::kRed);
    if (scene.fault == Planted::kNone || !scene.OneIn(5)) continue;

    gate.Update();
    for (const int budget : {scene.budget, 0, 300}) {
      scene.budget = budget;
      EXPECT_EQ(gate.Judge(), Verdict::kGreen) << "at budget " << budget;
    }
    scene.budget = 0;
    scene.fault = Planted::kNone;
    EXPECT_EQ(gate.Judge(), Verdict::kRed) << "once it is fixed";
  }
}

}  // namespace
}  // namespace metagate
