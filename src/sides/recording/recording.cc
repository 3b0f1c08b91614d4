#include "metagate/sides/recording/recording.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "metagate/core/limits.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/io/file.h"

namespace metagate {
namespace {

// The headers of a recording, all of which are optional.
class RecordingHeaders {
 public:
  absl::Status Add(absl::string_view key, absl::string_view value, int64_t line) {
    if (value.empty()) return absl::OkStatus();
    if (key == "observes") {
      const std::vector<std::string> names = absl::StrSplit(value, ',', absl::SkipWhitespace());
      METAGATE_ASSIGN_OR_RETURN(observes_, ParseObserves(names));
    }
    const auto [first, added] = entries_.try_emplace(key, Entry{std::string(value), line});
    const bool identifies = key == "side" || key == "device";
    if (added || !identifies || absl::EqualsIgnoreCase(first->second.value, value)) {
      return absl::OkStatus();
    }
    return BadInput("the ", key, " is ", Excerpt(value), " here and ", Excerpt(first->second.value),
                    " on line ", first->second.line, "; a recording holds one side's answers");
  }

  SideInfo Describe(const std::string& path) const {
    SideInfo info{.name = absl::StrCat("recorded:", path), .recorded = true, .observes = observes_};
    info.origin = Get("side");
    const std::string origin = absl::AsciiStrToLower(info.origin);
    const size_t colon = origin.find(':');
    const std::string side = origin.substr(colon + 1);  // All of it, if it has no subject.
    info.version = Get("version");
    if (info.version.empty() && colon != std::string::npos) {
      info.version = Get(origin.substr(0, colon));  // As in `# torch: 2.14.1`.
    }
    const std::string role = absl::AsciiStrToLower(Get("role"));
    info.predicts =
        role == "meta" ||
        (role != "real" && (absl::StartsWith(side, "meta") || absl::StartsWith(side, "fake")));
    info.hardware = Get("hardware");
    info.device = DeviceIn(absl::AsciiStrToLower(Get("device")));
    if (info.device.empty()) {
      // Another program may give the hardware's name here.
      if (info.hardware.empty()) info.hardware = Get("device");
      // Every real side of PyTorch is named after its device; another subject's need not be.
      if (const size_t at = side.find('@'); at != std::string::npos) {
        info.device = DeviceIn(side.substr(at + 1));
      } else if (absl::StartsWith(side, "cuda") ||
                 (absl::StartsWith(origin, "torch:") && !info.predicts)) {
        info.device = DeviceIn(side);
      }
    }
    if (info.device.empty()) info.device = CpuDevice();
    return info;
  }

 private:
  struct Entry {
    std::string value;
    int64_t line;
  };

  // The kind of device in "cuda", "cuda:1", "cuda-emulated" or "cuda (H100)"; empty for other text.
  static Symbol DeviceIn(absl::string_view text) {
    const absl::string_view kind =
        absl::StripAsciiWhitespace(text.substr(0, text.find_first_of(":-(,")));
    const bool is_word = !kind.empty() && std::ranges::all_of(kind, absl::ascii_isalpha);
    return is_word ? Symbol(kind) : Symbol();
  }

  std::string Get(absl::string_view key) const {
    const auto entry = entries_.find(key);
    return entry == entries_.end() ? "" : entry->second.value;
  }

  absl::flat_hash_map<std::string, Entry> entries_;
  Observes observes_;
};

class RecordedSide : public Side {
 public:
  absl::Status Load(const std::string& path, const Subject* subject) {
    absl::flat_hash_set<absl::string_view> ufuncs;
    for (const Op& op : subject ? subject->Ufuncs() : std::vector<Op>())
      ufuncs.insert(op.name.view());
    RecordingHeaders headers;
    OutcomeNumbers numbers;
    METAGATE_RETURN_IF_ERROR(ForEachCaseLine(
        path,
        [&](absl::string_view key, absl::string_view value, int64_t number) {
          return headers.Add(key, value, number);
        },
        [&](const CaseLine& line, int64_t number) {
          if (ufuncs.contains(PlainName(line.call.op.view())))
            METAGATE_RETURN_IF_ERROR(CheckUfuncLimits(line.call));
          return Add(line, number, numbers);
        },
        subject ? subject->features().letters : Letters::kFolded));
    if (answers_.empty()) {
      return Unavailable(InputName(path), ": the recording is empty");
    }
    info_ = headers.Describe(path);
    return absl::OkStatus();
  }

  const SideInfo& info() const override { return info_; }

  absl::Status Run(const Batch& batch, absl::Span<Outcome> outcomes) override {
    for (size_t i = 0; i < batch.cases.size(); ++i) {
      const auto answer = answers_.find(Fingerprint(batch.cases[i]));
      if (answer == answers_.end()) {
        outcomes[i].SetStatus(Outcome::kUnrecorded);
      } else {
        METAGATE_ASSIGN_OR_RETURN(outcomes[i], ParseOutcome(outcomes_[answer->second.outcome]));
      }
    }
    return absl::OkStatus();
  }

 private:
  using OutcomeNumbers = absl::flat_hash_map<absl::string_view, uint32_t>;

  // The limit on a file's size keeps both within 32 bits.
  struct Answer {
    uint32_t outcome;
    uint32_t line;
  };

  absl::Status Add(const CaseLine& line, int64_t number, OutcomeNumbers& numbers) {
    if (!line.outcome) {
      return BadInput("the case has no outcome; a line of a recording is CASE -> OUTCOME");
    }
    if (line.outcome->status == Outcome::kUnrecorded) return absl::OkStatus();
    std::string text = ToString(*line.outcome);
    const auto [answer, added] =
        answers_.try_emplace(Fingerprint(line.call), Answer{0, static_cast<uint32_t>(number)});
    if (added) {
      auto known = numbers.find(text);
      if (known == numbers.end()) {
        outcomes_.push_back(std::move(text));
        known = numbers.emplace(outcomes_.back(), outcomes_.size() - 1).first;
      }
      answer->second.outcome = known->second;
      return absl::OkStatus();
    }
    const std::string& first_text = outcomes_[answer->second.outcome];
    if (first_text == text) return absl::OkStatus();
    METAGATE_ASSIGN_OR_RETURN(Outcome first, ParseOutcome(first_text));
    first.message = line.outcome->message;  // Two wordings of a refusal are one answer.
    if (first == *line.outcome) return absl::OkStatus();
    return BadInput("this case has the outcome ", Excerpt(text), " here and ", Excerpt(first_text),
                    " on line ", answer->second.line, "; keep one of the two");
  }

  SideInfo info_;
  absl::flat_hash_map<uint64_t, Answer> answers_;  // By the case's fingerprint.
  std::deque<std::string> outcomes_;  // Each once, in the notation, which is their smallest form.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Side>> OpenRecording(const std::string& path,
                                                    const Subject* subject) {
  auto side = std::make_unique<RecordedSide>();
  METAGATE_RETURN_IF_ERROR(side->Load(path, subject));
  return side;
}

}  // namespace metagate
