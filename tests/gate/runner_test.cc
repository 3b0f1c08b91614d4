#include "metagate/gate/runner.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "metagate/core/notation.h"
#include "metagate/samples/suites.h"
#include "metagate/samples/variations.h"

namespace metagate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A side that returns its first tensor, row-major, and then lets a test change the outcome.
class ScriptedSide : public Side {
 public:
  using Script = std::function<void(const Tensor& first, const Batch& batch, Outcome& outcome)>;

  explicit ScriptedSide(SideInfo info) : info_(std::move(info)) {}
  const SideInfo& info() const override { return info_; }
  Side* DeviceAwareForm() override { return device_aware; }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const Tensor* first = batch.cases[i].args[0].value.As<Tensor>();
      if (first == nullptr) first = batch.cases[i].args[1].value.As<Tensor>();
      outcomes[i].SetTensor(MakeTensor(first->dtype, first->sizes));
      if (script) script(*first, batch, outcomes[i]);
    }
    return absl::OkStatus();
  }

  Script script;
  Side* device_aware = nullptr;

 private:
  SideInfo info_;
};

Tensor& ResultOf(Outcome& outcome) { return *outcome.outputs[0].value.As<Tensor>(); }

ScriptedSide::Script WrongDtypeFor(std::set<Dtype> dtypes) {
  return [dtypes = std::move(dtypes)](const Tensor& first, const Batch&, Outcome& outcome) {
    if (dtypes.contains(first.dtype)) ResultOf(outcome).dtype = Dtype::kC128;
  };
}

// Wrong on cases that no short condition describes.
ScriptedSide::Script ScatteredFault(uint64_t one_in) {
  return [one_in](const Tensor& first, const Batch&, Outcome& outcome) {
    if (Fingerprint({.args = {{{}, first}}}) % one_in == 0)
      ResultOf(outcome).dtype = OtherDtype("wrong");
  };
}

class Runner : public testing::Test {
 protected:
  Runner() { UseSuite("mixed-dtype"); }

  void UseSuite(const std::string& suite) {
    options_.plan.sampler = SuiteSampler({suite}).value();
    options_.policy.covers_default = CoversDefault({suite});
  }

  void UseCases(Part::Origin origin, const std::vector<std::string>& lines) {
    options_.plan.sampler = [=](const Op&, Probe) {
      return std::vector<Part>{{"given", origin, [=](CaseSink sink) {
                                  for (const std::string& line : lines)
                                    sink(ParseCase(line).value(), {Symbol(line)});
                                  return absl::OkStatus();
                                }}};
    };
  }

  // "STATUS KIND CASES" for each finding.
  std::vector<std::string> Findings() {
    edits_.clear();
    result_ = RunGate(options_).value();
    std::vector<std::string> findings;
    findings.reserve(result_.findings.size());
    for (const Finding& finding : result_.findings)
      findings.push_back(
          absl::StrCat(Name(finding.status), " ", Name(finding.kind), " ", finding.cases));
    return findings;
  }

  Verdict Judged() {
    Findings();
    return VerdictOf(result_);
  }

  void Update() {
    Findings();
    for (const ExpectationEdit& edit : edits_) {
      if (!edit.retire.empty()) options_.policy.expectations.clear();
      options_.policy.expectations.insert(options_.policy.expectations.end(), edit.add.begin(),
                                          edit.add.end());
    }
  }

  void Expect(const char* when) {
    options_.policy.expectations.push_back(
        {.ops = {"f"}, .kind = Kind::kDtype, .when = Condition::Parse(when).value()});
  }

  ScriptedSide meta_{{.name = "t:meta", .predicts = true, .isolated = true}};
  ScriptedSide real_{{.name = "t:cpu", .device = CpuDevice()}};
  std::vector<ExpectationEdit> edits_;
  RunOptions options_{.plan = {.ops = {{Symbol("f"), Ufunc{}}}, .meta = {&meta_}, .real = {&real_}},
                      .instruments = {.edits = &edits_}};
  Result result_;
};

TEST_F(Runner, CountsDistinctCases) {
  UseCases(Part::kFixed, {"f(f32[2], 1)", "f(i8[2], 1)", "f(f32[2], 1)", "f(f32[2], f32[]@cpu)"});
  meta_.script = real_.script = [](const Tensor& first, const Batch&, Outcome& outcome) {
    if (first.dtype == Dtype::kI8) outcome.SetStatus(Outcome::kRejected);
  };
  EXPECT_EQ(Judged(), Verdict::kGreen);
  EXPECT_EQ(result_.counts, (Counts{.cases = 3, .compared = 2, .both_refused = 1, .accepted = 1}));
}

TEST_F(Runner, IsNeverGreenWithoutHavingChecked) {
  meta_.script = [](const Tensor&, const Batch&, Outcome& outcome) {
    outcome.SetStatus(Outcome::kNotApplicable);
  };
  EXPECT_EQ(Judged(), Verdict::kUnchecked);
  meta_.script = real_.script = [](const Tensor&, const Batch&, Outcome& outcome) {
    outcome.SetStatus(Outcome::kRejected);
  };
  EXPECT_THAT(Findings(), ElementsAre("fail missing 0"));
  EXPECT_EQ(Judged(), Verdict::kUnchecked);
  meta_.script = real_.script = nullptr;
  UseSuite("inplace");
  EXPECT_EQ(Judged(), Verdict::kUnchecked);
}

TEST_F(Runner, ShrinksTheExample) {
  UseCases(Part::kFixed, {"f(f32[9,8,7]{1,9,72}+5, f32[7])", "f(f32[9,8,7], f32[7])"});
  meta_.script = [](const Tensor& first, const Batch&, Outcome& outcome) {
    if (first.rank() > 1 && first.strides[0] < first.strides[1])
      ResultOf(outcome).strides = first.strides;
  };
  options_.instruments.edits = nullptr;  // An update shows no example.
  ASSERT_THAT(Findings(), ElementsAre("fail strides 1"));
  EXPECT_EQ(result_.findings[0].example, "f(f32[2,2]{1,2}, f32[])");
  EXPECT_EQ(result_.findings[0].predicted, "f32[2,2]{1,2}");
}

TEST_F(Runner, AFindingThatAFreshWorkerDoesNotShowStillFails) {
  meta_.script = [first_generation = std::optional<int64_t>()](const Tensor&, const Batch& batch,
                                                               Outcome& outcome) mutable {
    if (!first_generation) first_generation = batch.generation;
    if (batch.generation == first_generation)
      outcome.SetTensor(MakeTensor(ResultOf(outcome).dtype, {9}));
  };
  ASSERT_THAT(Findings(), ElementsAre("fail shape 884"));
  EXPECT_THAT(result_.findings[0].note, HasSubstr("earlier calls or on chance"));
  EXPECT_EQ(result_.findings[0].predicted, "bool[9]");
}

TEST_F(Runner, EachPairOfSidesIsAccountedFor) {
  ScriptedSide silent({.name = "t:silent", .predicts = true});
  options_.plan.meta.push_back(&silent);
  for (const auto& [status, finding] : {std::pair(Outcome::kNotApplicable, "warn unchecked 0"),
                                        std::pair(Outcome::kUnrecorded, "fail unchecked 0")}) {
    silent.script = [status](const Tensor&, const Batch&, Outcome& outcome) {
      outcome.SetStatus(status, "it needs data");
    };
    EXPECT_THAT(Findings(), ElementsAre(finding));
  }
  silent.script = [](const Tensor&, const Batch&, Outcome& outcome) {
    outcome.SetStatus(Outcome::kNotApplicable);
  };
  options_.policy.fail_on = Bit(Kind::kUnchecked);
  options_.policy.expectations = {{.ops = {"f"}, .meta = {"silent"}, .some = true}};
  EXPECT_EQ(Judged(), Verdict::kRed) << "an entry for any kind does not cover it";
  options_.policy.expectations[0].kind = Kind::kUnchecked;
  EXPECT_THAT(Findings(), ElementsAre("xfail unchecked 0"));
  silent.script = nullptr;
  EXPECT_THAT(Findings(), ElementsAre("xpass unchecked 0"));
}

TEST_F(Runner, UnknownSizesAreNoCoverageOfAUfunc) {
  meta_.script = [](const Tensor&, const Batch&, Outcome& outcome) {
    std::ranges::fill(ResultOf(outcome).sizes, kUnknown);
  };
  EXPECT_THAT(Findings(), ElementsAre("fail unchecked 0"));
}

TEST_F(Runner, AnOpOfOneDeviceGetsItsVariationsAndIsGreenOnDefaultSides) {
  ScriptedSide cuda({.name = "t:cuda", .device = CudaDevice()});
  options_.plan.real.push_back(&cuda);
  options_.policy.default_real = true;
  options_.plan.sampler = [](const Op& op, Probe probe) {
    return VaryExamples(op, {*ParseCase("t::f(f32[4,6], 1)")}, {.budget = 50}, probe);
  };
  options_.plan.ops = {{Symbol("t::f")}};
  for (const Outcome::Status status : {Outcome::kMissing, Outcome::kRejected}) {
    real_.script = [status](const Tensor&, const Batch&, Outcome& outcome) {
      outcome.SetStatus(status);
    };
    options_.policy.default_real = true;
    EXPECT_EQ(Judged(), Verdict::kGreen);
    EXPECT_EQ(result_.ops[0].reach, (Reach{50, 50}));
    options_.policy.default_real = false;
    EXPECT_EQ(Judged(), Verdict::kRed);
  }
}

TEST_F(Runner, AnInvalidVariationOnlyWarns) {
  real_.script = [](const Tensor& first, const Batch&, Outcome& outcome) {
    if (first.dtype != Dtype::kF32)
      outcome.SetStatus(first.dtype == Dtype::kI8 ? Outcome::kRejected : Outcome::kCrashed);
  };
  const std::vector<std::string> cases = {"f(f32[], 1)", "f(i8[], 1)", "f(u8[], 1)"};
  UseCases(Part::kFixed, cases);
  EXPECT_THAT(Findings(), ElementsAre("fail accepts 1", "fail crash 1"));
  UseCases(Part::kVariation, cases);
  EXPECT_THAT(Findings(), ElementsAre("warn accepts 1", "warn crash 1"));
  EXPECT_EQ(result_.ops[0].reach, (Reach{3, 1, {"f(i8[], 1)", "f(u8[], 1)"}}));
  options_.policy.fail_on = Bit(Kind::kAccepts);
  EXPECT_THAT(Findings(), ElementsAre("fail accepts 1", "warn crash 1"));
}

TEST_F(Runner, APredictionThatIsRightForAnotherDeviceIsDeviceDependent) {
  ScriptedSide device_aware({.name = "t:fake", .predicts = true});
  meta_.device_aware = &device_aware;
  meta_.script = WrongDtypeFor({Dtype::kF16, Dtype::kI8});
  device_aware.script = [](const Tensor& first, const Batch& batch, Outcome& outcome) {
    if (batch.target == CudaDevice()) WrongDtypeFor({Dtype::kF16})(first, batch, outcome);
  };
  UseCases(Part::kFixed, {"f(f16[], 1)", "f(i8[], 1)"});
  EXPECT_THAT(Findings(), ElementsAre("fail dtype 1", "warn device-dependent 1"));
}

TEST_F(Runner, AnEntryIsExact) {
  UseCases(Part::kFixed, {"f(f16[2], 1)", "f(bf16[2], 1)", "f(f32[2], 1)"});
  options_.policy.covers_default = true;
  Expect("lhs is f16 or bf16");
  meta_.script = WrongDtypeFor({Dtype::kF16, Dtype::kBF16});
  EXPECT_THAT(Findings(), ElementsAre("xfail dtype 2"));
  meta_.script = WrongDtypeFor({Dtype::kF16, Dtype::kBF16, Dtype::kF32});
  EXPECT_THAT(Findings(), ElementsAre("fail dtype 1", "xfail dtype 2"));
  meta_.script = WrongDtypeFor({Dtype::kF16});
  EXPECT_THAT(Findings(), ElementsAre("xfail dtype 1", "xpass dtype 1"));
  UseCases(Part::kFixed, {"f(f32[2], 1)"});
  EXPECT_THAT(Findings(), ElementsAre("stale dtype 0"));
  options_.policy.covers_default = false;
  EXPECT_THAT(Findings(), IsEmpty());
}

TEST_F(Runner, PinsHoldFaultsThatNoConditionDescribes) {
  UseSuite("all");
  meta_.script = ScatteredFault(14);
  Update();
  ASSERT_EQ(options_.policy.expectations.size(), 1);
  ASSERT_FALSE(options_.policy.expectations[0].pins.empty());
  for (const char* suite : {"all", "default", "layout", "random"}) {
    UseSuite(suite);
    EXPECT_EQ(Judged(), Verdict::kGreen) << suite;
    EXPECT_THAT(edits_, IsEmpty()) << suite;
  }
  UseSuite("all");
  for (const uint64_t one_in : {7, 28}) {
    meta_.script = ScatteredFault(one_in);
    EXPECT_EQ(Judged(), Verdict::kRed) << one_in;
  }
  // A partial update leaves the entry able to notice the same change in the suites that it did not
  // run.
  UseSuite("layout");
  Update();
  EXPECT_EQ(Judged(), Verdict::kGreen);
  UseSuite("all");
  EXPECT_EQ(Judged(), Verdict::kRed);
}

TEST_F(Runner, ASkippedCaseDoesNotRun) {
  options_.policy.expectations.push_back(
      {.skip = true, .ops = {"f"}, .when = Condition::Parse("an operand is i8").value()});
  real_.script = [](const Tensor& first, const Batch&, Outcome&) {
    EXPECT_NE(first.dtype, Dtype::kI8);
  };
  EXPECT_THAT(Findings(), ElementsAre("skip crash 116"));
  EXPECT_EQ(result_.counts.skipped, 116);
  EXPECT_EQ(result_.counts.compared, 884 - 116);
}

TEST_F(Runner, TheResultDoesNotDependOnTheJobs) {
  for (const char* name : {"g", "h", "i", "j"})
    options_.plan.ops.push_back({Symbol(name), Ufunc{}});
  meta_.script = ScatteredFault(5);
  Findings();
  const Result alone = result_;
  options_.plan.jobs = 4;
  Findings();
  result_.seconds = alone.seconds;
  EXPECT_TRUE(result_ == alone);
}

TEST_F(Runner, MetricsOfTheInputAreComputedOnceAndThoseOfASideForEach) {
  UseCases(Part::kFixed, {"f(f32[2,3], f16[3])", "f(f64[4], 1)"});
  int input_calls = 0;
  options_.instruments.metrics = BuiltinMetrics();
  options_.instruments.metrics[0] = {.name = "calls",
                                     .label = "Calls",
                                     .meter = [&](const Observation&) { return ++input_calls; }};
  options_.instruments.side_labels = {{"t:cpu", "Reference"}};
  meta_.script = WrongDtypeFor({Dtype::kF64});
  Findings();
  EXPECT_EQ(result_.metrics, (std::vector<MetricColumn>{{"calls", "Calls"},
                                                        {"bytes", "", "t:meta"},
                                                        {"bytes", "", "t:cpu"},
                                                        {"elements"},
                                                        {"dtype-pairs", "dtype pairs"}}));
  EXPECT_THAT(result_.ops[0].metrics, ElementsAre(1, 24 + 64, 24 + 32, 13, 2));
  EXPECT_EQ(result_.sides[1].label, "Reference");
}

TEST_F(Runner, AProfilerSeesOnlyItsOwnRun) {
  Profiler profiler;
  options_.instruments.profiler = &profiler;
  UseCases(Part::kFixed, {"f(f32[2], 1)"});
  Findings();
  options_.instruments.profiler = nullptr;
  Findings();
  std::vector<std::string> spans;
  for (const Profiler::Span& span : profiler.spans())
    spans.push_back(span.category + " " + span.name);
  EXPECT_THAT(spans, ElementsAre("side t:cpu", "side t:meta", "op f"));
}

}  // namespace
}  // namespace metagate
