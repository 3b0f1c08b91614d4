#include "metagate/kernels/executor.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <new>

#include "absl/strings/str_cat.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/kernels/guard.h"

namespace metagate::kernels {
namespace {

constexpr size_t kKeptBytes = size_t{64} << 20;  // Memory past this is freed after a batch.

// Fills memory with 1, 2, 3, 1 ... : no divisor is zero, and no polynomial has a high degree.
void FillWithSamples(Type type, std::byte* memory, int64_t bytes) {
  constexpr int64_t kPeriod = 3 * sizeof(Complex) * 16;
  using Pattern = std::array<std::byte, kPeriod>;
  static const auto patterns = [] {
    std::array<Pattern, kTypeCount> made = {};
    for (int t = 0; t < kTypeCount; ++t) {
      const auto each = static_cast<Type>(t);
      for (int64_t i = 0; i * SizeOf(each) < kPeriod; ++i)
        Store(i % 3 + 1, &made[t][i * SizeOf(each)], each);
    }
    return made;
  }();
  for (int64_t done = 0; done < bytes; done += kPeriod) {
    std::memcpy(memory + done, patterns[static_cast<int>(type)].data(),
                std::min(kPeriod, bytes - done));
  }
}

void Refuse(const Case& call, Refusal refusal, bool messages, Outcome& outcome) {
  outcome.SetStatus(refusal.status);
  if (messages || !outcome.refused())
    outcome.message = absl::StrCat(ToString(call), ": ", refusal.reason);
}

bool SharesStorage(const Tensor* input, const Tensor* target) {
  return input != nullptr && target != nullptr &&
         (input == target || (target->storage != 0 && input->storage == target->storage));
}

// Whether the values depend on the order in which the elements are written.
bool ReadsOtherElementsOfTarget(const Plan& plan) {
  return std::ranges::any_of(plan.inputs, [&](const Tensor* input) {
    return SharesStorage(input, plan.target) &&
           (input->sizes != plan.out.sizes || input->strides != plan.out.strides ||
            input->offset != plan.out.offset || input->dtype != plan.out.dtype);
  });
}

Alias ArgumentThatIs(const Tensor* tensor, const Case& call) {
  int position = 0;
  while (call.args[position].value.As<Tensor>() != tensor) ++position;
  const Symbol keyword = call.args[position].keyword;
  return {.position = keyword.empty() ? position : -1, .keyword = keyword};
}

const char* WriterName(Writer writer) {
  constexpr const char* kNames[] = {"no kernel", "a loop on the host", "an emulated CUDA kernel",
                                    "a CUDA kernel on the GPU"};
  // A faulty kernel may have overwritten its receipt.
  return kNames[writer <= Writer::kGpuKernel ? static_cast<int>(writer) : 0];
}

}  // namespace

absl::Status Executor::Run(const Batch& batch, absl::Span<Outcome> outcomes) {
  METAGATE_RETURN_IF_ERROR(lost_);
  staged_ = used_ = 0;
  const auto batch_bytes = static_cast<int64_t>(device_->info().batch_bytes);
  for (size_t i = 0; i < batch.cases.size(); ++i) {
    METAGATE_RETURN_IF_ERROR(Add(batch.cases[i], batch.messages, nullptr, outcomes[i]));
    if (used_ >= batch_bytes) METAGATE_RETURN_IF_ERROR(Flush(batch.messages));
  }
  METAGATE_RETURN_IF_ERROR(Flush(batch.messages));
  if (memory_.size() > kKeptBytes) {
    memory_ = std::vector<std::byte>();
    tasks_.clear();
  }
  return absl::OkStatus();
}

absl::Status Executor::Compute(const Case& call, Storages& storages, Outcome& outcome) {
  METAGATE_RETURN_IF_ERROR(lost_);
  staged_ = used_ = 0;
  METAGATE_RETURN_IF_ERROR(Add(call, /*messages=*/true, &storages, outcome));
  METAGATE_RETURN_IF_ERROR(Flush(/*messages=*/true));
  storages.result.clear();
  if (outcome.ok()) {
    const Task& task = *tasks_.front();
    storages.result.assign(
        reinterpret_cast<const char*>(&memory_[task.result().start + kGuardBytes]),
        task.poisoned.bytes - 2 * kGuardBytes);
  }
  return absl::OkStatus();
}

int64_t Executor::Allocate(int64_t bytes) {
  constexpr int64_t kAlignment = sizeof(Complex);
  const int64_t start = used_;
  used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  if (static_cast<size_t>(used_) > memory_.size()) memory_.resize(used_);
  return start;
}

absl::Status Executor::Add(const Case& call, bool messages, const Storages* storages,
                           Outcome& outcome) {
  if (staged_ == tasks_.size()) tasks_.push_back(std::make_unique<Task>());
  Task& task = *tasks_[staged_];
  if (const MaybeRefusal refusal = MakePlan(call, device_->info().name, task.plan)) {
    Refuse(call, *refusal, messages, outcome);
    return absl::OkStatus();
  }
  task.call = &call;
  task.outcome = &outcome;
  task.pending = true;
  try {
    METAGATE_RETURN_IF_ERROR(Stage(task, storages));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(absl::StrCat("out of memory for ", ToString(call)));
  }
  ++staged_;
  return absl::OkStatus();
}

absl::Status Executor::Stage(Task& task, const Storages* storages) {
  const Plan& plan = task.plan;
  const auto make_region = [this](int64_t bytes) {
    return Region{.start = Allocate(bytes), .bytes = bytes, .receipt = Allocate(sizeof(Receipt))};
  };
  task.poisoned =
      make_region(OutputGuard(plan.out, SizeOf(plan.launch.stored), scratch_).region_bytes());

  int64_t shared_bytes = 0;
  for (const Tensor* input : plan.inputs) {
    if (plan.launch.elements == 0 || !SharesStorage(input, plan.target)) continue;
    shared_bytes = std::max(shared_bytes, StorageElements(*input) * ElementSize(input->dtype));
  }
  task.in_place.reset();
  if (shared_bytes > 0) {
    task.in_place = make_region(std::max(task.poisoned.bytes, shared_bytes + 2 * kGuardBytes));
    std::fill_n(&memory_[task.in_place->start], task.in_place->bytes, kFirstPoison);
  }

  // The target comes first, so that it names a storage which it shares.
  task.passed.clear();
  if (plan.target != nullptr) {
    task.passed.push_back(
        {ArgumentThatIs(plan.target, *task.call), task.result().start, task.result().bytes});
  }
  METAGATE_RETURN_IF_ERROR(StageInput(task, 0, storages));
  METAGATE_RETURN_IF_ERROR(StageInput(task, 1, storages));
  if (task.in_place) {
    const std::byte* start = &memory_[task.in_place->start];
    task.before.assign(start, start + task.in_place->bytes);
  }
  return absl::OkStatus();
}

absl::Status Executor::StageInput(Task& task, int index, const Storages* storages) {
  task.inputs[index] = -1;
  const Tensor* tensor = task.plan.inputs[index];
  if (tensor == nullptr || task.plan.launch.elements == 0) return absl::OkStatus();

  Input& input = index == 0 ? task.plan.launch.lhs : task.plan.launch.rhs;
  const int64_t size = SizeOf(input.stored);
  const int64_t bytes = StorageElements(*tensor) * size;
  const int64_t start = SharesStorage(tensor, task.plan.target) ? task.in_place->start + kGuardBytes
                                                                : Allocate(bytes);
  task.passed.push_back({ArgumentThatIs(tensor, *task.call), start, bytes});
  if (storages == nullptr) {
    FillWithSamples(input.stored, &memory_[start], bytes);
  } else {
    const std::string& given = storages->operands[task.plan.swapped ? 1 - index : index];
    if (static_cast<int64_t>(given.size()) != bytes) {
      return BadInput(ToString(*tensor), " needs ", bytes, " bytes, not ", given.size());
    }
    std::memcpy(&memory_[start], given.data(), bytes);
  }

  const int64_t first = start + tensor->offset * size;
  if (tensor->sizes.empty() && tensor->device == CpuDevice()) {
    std::memcpy(input.immediate, &memory_[first], size);  // A GPU cannot read the host's memory.
  } else {
    task.inputs[index] = first;
  }
  return absl::OkStatus();
}

absl::Status Executor::Flush(bool messages) {
  for (const std::byte poison : {kFirstPoison, kSecondPoison}) {
    const auto pending = [](const std::unique_ptr<Task>& task) { return task->pending; };
    if (std::none_of(tasks_.begin(), tasks_.begin() + staged_, pending)) break;
    try {
      lost_ = RunPending(poison, messages);
    } catch (const std::bad_alloc&) {
      lost_ = absl::ResourceExhaustedError("out of memory for a batch of kernels");
    }
    METAGATE_RETURN_IF_ERROR(lost_);
  }
  staged_ = used_ = 0;
  return absl::OkStatus();
}

absl::Status Executor::RunPending(std::byte poison, bool messages) {
  const absl::Span<const std::unique_ptr<Task>> tasks(tasks_.data(), staged_);
  // Passes each of the task's launches to `start`, until one fails.
  const auto launch_all = [](Task& task, std::byte* base, auto start) {
    Launch& launch = task.plan.launch;
    launch.lhs.data = task.inputs[0] < 0 ? nullptr : base + task.inputs[0];
    launch.rhs.data = task.inputs[1] < 0 ? nullptr : base + task.inputs[1];
    const auto into = [&](const Region& region) {
      launch.out = base + region.start + kGuardBytes + task.plan.out.offset * SizeOf(launch.stored);
      launch.context.receipt = reinterpret_cast<Receipt*>(base + region.receipt);
      return start(launch);
    };
    absl::Status status = into(task.poisoned);
    if (status.ok() && task.in_place) status = into(*task.in_place);
    if (status.ok()) return;
    task.outcome->SetStatus(Outcome::kCrashed, status.message());
    task.pending = false;
  };

  for (const auto& task : tasks) {
    if (!task->pending) continue;
    new (&memory_[task->poisoned.receipt]) Receipt;
    std::memset(&memory_[task->poisoned.start], static_cast<int>(poison), task->poisoned.bytes);
    if (task->in_place) {
      new (&memory_[task->in_place->receipt]) Receipt;
      std::ranges::copy(task->before, &memory_[task->in_place->start]);
    }
    if (!task->plan.on_host || task->plan.launch.elements == 0) continue;
    launch_all(*task, memory_.data(), [](const Launch& launch) {
      RunOnHost(launch);
      return absl::OkStatus();
    });
  }

  const absl::Span<std::byte> memory(memory_.data(), used_);
  METAGATE_ASSIGN_OR_RETURN(std::byte* const base, device_->Upload(memory));
  started_.clear();
  for (const auto& task : tasks) {
    if (!task->pending || task->plan.on_host || task->plan.launch.elements == 0) continue;
    launch_all(*task, base, [&](const Launch& launch) {
      started_.push_back(task.get());
      return device_->Start(launch);
    });
  }
  if (absl::Status status = device_->Download(memory); !status.ok()) {
    const std::optional<int> culprit = device_->Culprit();
    if (!culprit || static_cast<size_t>(*culprit) >= started_.size()) return status;
    return Unavailable("the kernel of ", ToString(*started_[*culprit]->call),
                       " faulted: ", status.message());
  }

  for (const auto& task : tasks) {
    if (!task->pending) continue;
    METAGATE_RETURN_IF_ERROR(
        Judge(*task, task->plan.on_host ? memory_.data() : base, poison, messages));
  }
  return absl::OkStatus();
}

absl::Status Executor::Judge(Task& task, const std::byte* base, std::byte poison, bool messages) {
  const DeviceInfo& info = device_->info();
  Plan& plan = task.plan;
  const auto crashed = [&](absl::string_view message) {
    task.outcome->SetStatus(Outcome::kCrashed, message);
    return absl::OkStatus();
  };
  task.pending = false;

  const OutputGuard guard(plan.out, SizeOf(plan.launch.stored), scratch_);
  const OutputGuard::Verdict verdict = guard.Inspect(&memory_[task.poisoned.start], poison);
  if (verdict.stray) return crashed(guard.DescribeStray(*verdict.stray));

  // An empty output needs no kernel, and lies where it was put.
  const Region& region = task.result();
  Receipt receipt;
  std::memcpy(&receipt, &memory_[region.receipt], sizeof receipt);
  const std::byte* output =
      receipt.output != nullptr ? receipt.output : base + region.start + kGuardBytes;
  const auto holds_output = [&](const auto& place) {
    return !std::less()(output, base + place.start) &&
           std::less()(output, base + place.start + place.bytes);
  };
  Symbol home = CpuDevice();
  if (!plan.on_host) {
    METAGATE_ASSIGN_OR_RETURN(home, device_->Locate(output));
  }
  // An output in the wrong memory is described as it is. One in the right memory must also have
  // been computed there.
  if (home == info.name && plan.launch.elements > 0 && receipt.writer != info.writer) {
    return crashed(absl::StrCat("the output was written by ", WriterName(receipt.writer),
                                ", not by ", WriterName(info.writer)));
  }
  if (receipt.divided_by_zero != 0 && plan.refuses_zero_divisor) {
    Refuse(*task.call, {"integer division by zero"}, messages, *task.outcome);
    return absl::OkStatus();
  }
  if (holds_output(region)) {
    const std::string fault = FindWrongWrite(task, poison, verdict.poison_left);
    if (!fault.empty()) return crashed(fault);
    if (task.pending) return absl::OkStatus();
  }
  plan.out.device = home == info.name ? Symbol() : home;
  const auto owner = std::ranges::find_if(task.passed, holds_output);
  task.outcome->SetTensor(
      plan.out, owner == task.passed.end() ? std::nullopt : std::optional(owner->argument));
  return absl::OkStatus();
}

// Empty if there is none, or if it takes a second run to tell; then the task is pending again.
std::string Executor::FindWrongWrite(Task& task, std::byte poison, bool poison_left) {
  const OutputGuard guard(task.plan.out, SizeOf(task.plan.launch.stored), scratch_);
  const std::byte* poisoned = &memory_[task.poisoned.start];
  if (poison_left && poison == kFirstPoison) {
    task.first_run.assign(poisoned, poisoned + task.poisoned.bytes);
    task.pending = true;
    return "";
  }
  if (poison == kSecondPoison) {
    const std::vector<std::byte> first_run = std::move(task.first_run);
    if (const auto byte = guard.FindUnwritten(first_run.data(), poisoned)) {
      return guard.DescribeUnwritten(*byte);
    }
  }
  if (!task.in_place) return "";
  const std::byte* in_place = &memory_[task.in_place->start];
  if (const auto byte = guard.FindChange(task.before, in_place)) {
    return guard.DescribeStray(*byte);
  }
  if (ReadsOtherElementsOfTarget(task.plan)) return "";
  const std::optional<int64_t> byte = guard.FindDifference(poisoned, in_place);
  return byte ? guard.DescribeDifference(*byte) : "";
}

}  // namespace metagate::kernels
