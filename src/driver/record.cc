#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/driver/commands.h"
#include "metagate/driver/options.h"
#include "metagate/driver/plan.h"
#include "metagate/gate/run/op_cases.h"
#include "metagate/gate/run/op_context.h"
#include "metagate/io/case_lines.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

// Runs the cases that it is given in batches, and appends their lines to a file.
class Recorder {
 public:
  Recorder(Side& side, AtomicFile& file) : side_(side), file_(file) {
    if (!side.info().device.empty()) batch_.target = side.info().device;
    text_ = RecordingHeader(side.info(), batch_.target);
    text_ += FirstCaseMark();
  }

  void Add(const Case& call) {
    constexpr size_t kBatchSize = 256;
    if (!failure_.ok()) return;
    cases_.push_back(call);
    if (cases_.size() == kBatchSize) Flush().IgnoreError();
  }

  // Returns the first error of any batch.
  absl::Status Flush() {
    if (cases_.empty() || !failure_.ok()) return failure_;
    outcomes_.resize(cases_.size());
    batch_.cases = cases_;
    failure_ = side_.Run(batch_, absl::MakeSpan(outcomes_));
    if (!failure_.ok()) return failure_;
    for (size_t i = 0; i < cases_.size(); ++i) {
      text_ += std::exchange(last_line_, "");
      AppendCase(cases_[i], last_line_);
      absl::StrAppend(&last_line_, " -> ", ToString(outcomes_[i]), "\n");
    }
    recorded_ += std::ssize(cases_);
    failure_ = file_.Append(text_);
    text_.clear();
    cases_.clear();
    return failure_;
  }

  absl::Status Finish() {
    METAGATE_RETURN_IF_ERROR(Flush());
    if (recorded_ == 0) return Unavailable("the selection is empty");
    METAGATE_RETURN_IF_ERROR(file_.Append(LastCaseMark(recorded_) + last_line_));
    return file_.Commit();
  }

  void ReplaceWorkers() { ++batch_.generation; }
  const Batch& batch() const { return batch_; }

 private:
  Side& side_;
  AtomicFile& file_;
  Batch batch_;
  std::vector<Case> cases_;
  std::vector<Outcome> outcomes_;
  std::string text_;
  absl::Status failure_;
  std::string last_line_;  // Held back, in case it is the last of all.
  int64_t recorded_ = 0;
};

// Which variations there are depends on the sides' answers, so it asks those that a check would.
absl::Status RecordSampled(const Op& op, RunOptions run, Side& side, Subjects& subjects,
                           Recorder& recorder) {
  recorder.ReplaceWorkers();
  std::optional<Job> job;
  std::optional<OpContext> context;
  const auto probe = [&](absl::Span<const Case> cases) -> absl::StatusOr<std::vector<Outcome>> {
    if (!context) {
      METAGATE_ASSIGN_OR_RETURN(const ChosenSides chosen, subjects.OpenSides());
      run.plan.meta = chosen.meta;
      run.plan.real = side.info().predicts ? chosen.real : std::vector{&side};
      job.emplace(Job{.sides = SidePairs(run.plan.meta, run.plan.real, false),
                      .generation = recorder.batch().generation});
      context.emplace(run, op, *job);
    }
    return context->Probe(cases);
  };
  METAGATE_ASSIGN_OR_RETURN(std::vector<Part> parts, run.plan.sampler(op, probe));
  METAGATE_RETURN_IF_ERROR(
      OpCases().Add(std::move(parts), [&](size_t, const Part&, const Case& call,
                                          absl::Span<const Symbol>) { recorder.Add(call); }));
  return recorder.Flush();
}

}  // namespace

absl::StatusOr<int> RunRecord(const Options& options) {
  const std::string path = options.output.empty() ? "-" : options.output;
  METAGATE_RETURN_IF_ERROR(CheckNoInputIsOverwritten(options));
  METAGATE_RETURN_IF_ERROR(CheckWritable(path));
  Subjects subjects(options);
  METAGATE_ASSIGN_OR_RETURN(const PlannedRun planned,
                            MakePlan(options, subjects, [] { return true; }));
  const absl::StatusOr<Side*> side = subjects.OpenSide(options.operands[0]);
  if (absl::IsUnavailable(side.status())) {
    return Unavailable(subjects.FullName(options.operands[0]),
                       " cannot run: ", side.status().message());
  }
  METAGATE_RETURN_IF_ERROR(side.status());
  if (!planned.run.plan.known.incomplete.empty())
    return Unavailable(planned.run.plan.known.incomplete[0]);

  METAGATE_ASSIGN_OR_RETURN(const std::unique_ptr<AtomicFile> file, AtomicFile::Open(path));
  Recorder recorder(**side, *file);
  absl::flat_hash_set<absl::string_view> selected;
  for (size_t i = options.shard - 1; i < planned.run.plan.ops.size(); i += options.shards) {
    selected.insert(planned.run.plan.ops[i].name.view());
    if (!options.cases.empty()) continue;
    METAGATE_RETURN_IF_ERROR(
        RecordSampled(planned.run.plan.ops[i], planned.run, **side, subjects, recorder));
  }
  if (!options.cases.empty()) {
    METAGATE_RETURN_IF_ERROR(planned.file->Validate([&](const Case& call, bool /*recorded*/) {
      if (selected.contains(PlainName(call.op.view()))) recorder.Add(call);
      return absl::OkStatus();
    }));
  }
  METAGATE_RETURN_IF_ERROR(recorder.Finish());
  return 0;
}

}  // namespace metagate
