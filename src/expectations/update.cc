#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "metagate/core/contains.h"
#include "metagate/core/status.h"
#include "metagate/core/text.h"
#include "metagate/expectations/file.h"
#include "metagate/expectations/text.h"
#include "metagate/io/descriptor.h"
#include "metagate/io/file.h"

// An entry stands for every combination of its ops, meta sides and real sides. An edit cuts one
// combination out and puts others in; the pieces are then joined again wherever they fit.
namespace metagate {
namespace {

using NameList = std::vector<std::string>;

constexpr int kNewEntry = -1;

struct EntryPiece {
  Expectation entry;
  int origin = kNewEntry;  // The entry of the file that it comes from.
  bool touched = false;
  size_t place = 0;  // Pieces are written in this order.
};

// Only pieces that say the same of the same cases can stand for each other or be joined, so they
// are kept together.
class Pieces {
 public:
  std::vector<EntryPiece>& Like(const Expectation& entry) {
    return alike_[PrintExpectation({.skip = entry.skip,
                                    .kind = entry.kind,
                                    .when = entry.when,
                                    .cases = entry.cases,
                                    .symptoms = entry.symptoms,
                                    .witnesses = entry.witnesses,
                                    .passing = entry.passing,
                                    .some = entry.some,
                                    .versions = entry.versions})];
  }

  void Add(Expectation entry, int origin, bool touched) {
    std::vector<EntryPiece>& alike = Like(entry);
    alike.push_back({std::move(entry), origin, touched, added_++});
  }

  // Joins them wherever they fit, and gives them by their origin.
  std::map<int, std::vector<Expectation>> Join() &&;

 private:
  std::map<std::string, std::vector<EntryPiece>> alike_;
  size_t added_ = 0;
};

std::optional<Pins> PinsOfOp(const Expectation& entry, const std::string& op) {
  const auto pins = entry.pins.find(op);
  return pins == entry.pins.end() ? std::nullopt : std::optional(pins->second);
}

bool SameNames(const NameList& a, const NameList& b) { return std::ranges::is_permutation(a, b); }

// Pins tell each op's suites by themselves.
bool SameSuites(const Expectation& a, const Expectation& b) {
  return (!a.pins.empty() && !b.pins.empty()) || SameNames(a.suites, b.suites);
}

// Whether `entry`, which is like `wanted`, says what that does about the edit's op and sides.
bool StatesForEdit(const Expectation& entry, const Expectation& wanted,
                   const ExpectationEdit& edit) {
  return (NamesOp(entry, edit.op) || Contains(entry.ops, edit.op)) &&
         (edit.meta.empty() || NamesSides(entry, edit.meta, edit.real)) &&
         PinsOfOp(entry, edit.op) == PinsOfOp(wanted, edit.op) && SameSuites(entry, wanted);
}

bool NamesAny(const NameList& names) {
  return std::ranges::any_of(names, [](const std::string& name) { return name[0] != '!'; });
}

// Nothing if the op is the entry's only one.
std::optional<Expectation> WithoutOp(Expectation entry, const std::string& op) {
  std::erase(entry.ops, op);
  entry.pins.erase(op);
  if (!IsGlob(op) && NamesOp(entry, op)) entry.ops.push_back("!" + op);
  return NamesAny(entry.ops) ? std::optional(std::move(entry)) : std::nullopt;
}

// Takes a side out of the list, and tells whether any is left.
bool RemoveSide(NameList& sides, const std::string& side, const std::string& folder) {
  if (!NamesAny(sides)) {
    sides.push_back("!" + side);
    return true;
  }
  std::erase_if(
      sides, [&](const auto& name) { return name[0] != '!' && NamesSide({name}, side, folder); });
  return NamesAny(sides);
}

// What is left of an entry without the edit's op on the edit's sides.
std::vector<Expectation> CutOut(Expectation entry, const ExpectationEdit& edit) {
  std::vector<Expectation> left;
  if (std::optional<Expectation> others = WithoutOp(entry, edit.op)) {
    left.push_back(*std::move(others));
  }
  // A skip for any side is stale on all of them if it is on one.
  if (edit.meta.empty() || (entry.skip && entry.meta.empty() && entry.real.empty())) return left;
  entry.ops = {edit.op};
  std::erase_if(entry.pins, [&](const auto& pins) { return pins.first != edit.op; });
  if (Expectation piece = entry; RemoveSide(piece.meta, edit.meta, entry.folder))
    left.push_back(std::move(piece));
  entry.meta = {edit.meta};
  if (RemoveSide(entry.real, edit.real, entry.folder)) left.push_back(std::move(entry));
  return left;
}

// Adds plain names to a list, if that can be done without changing what its other items mean.
bool AddNames(NameList& names, const NameList& more, bool ops) {
  NameList joined = names;
  const auto has = [&](const std::string& name) {
    return ops ? NamesOp({.ops = joined}, name) : NamesSide(joined, name);
  };
  for (const std::string& name : more) {
    if (name[0] == '!' || (ops && IsGlob(name))) return false;
    std::erase(joined, "!" + name);
    if (!has(name)) joined.push_back(name);
    if (!has(name)) return false;
  }
  if (more.empty()) return false;
  if (ops && std::ranges::is_sorted(names) && std::ranges::none_of(names, IsGlob)) {
    std::ranges::sort(joined);
  }
  names = std::move(joined);
  return true;
}

// Makes `into` stand for `other` too, if they differ in just this one list.
bool AbsorbEntry(Expectation& into, const Expectation& other, NameList Expectation::* list) {
  if (std::tie(into.kind, into.reason, into.link) !=
      std::tie(other.kind, other.reason, other.link)) {
    return false;
  }
  for (const auto same : {&Expectation::ops, &Expectation::meta, &Expectation::real}) {
    if (same != list && !SameNames(into.*same, other.*same)) return false;
  }
  const bool ops = list == &Expectation::ops;
  const auto clashes = [&](const std::string& op) { return NamesOp(into, op); };
  if (ops ? std::ranges::any_of(other.ops, clashes) : into.pins != other.pins) return false;
  if (!SameSuites(into, other) || !AddNames(into.*list, other.*list, ops)) return false;
  into.pins.insert(other.pins.begin(), other.pins.end());
  for (const std::string& suite : other.suites) {
    if (!Contains(into.suites, suite)) into.suites.push_back(suite);
  }
  return true;
}

// Two entries of the file are never joined: each has its place and its comments.
void JoinPieces(std::vector<EntryPiece>& pieces) {
  for (size_t before = 0; before != pieces.size();) {
    before = pieces.size();
    for (const auto list : {&Expectation::ops, &Expectation::meta, &Expectation::real}) {
      std::vector<EntryPiece> joined;
      for (EntryPiece& piece : pieces) {
        const auto absorbs = [&](EntryPiece& into) {
          return (piece.origin == kNewEntry || piece.origin == into.origin) &&
                 AbsorbEntry(into.entry, piece.entry, list);
        };
        const auto into = piece.touched ? std::ranges::find_if(joined, absorbs) : joined.end();
        if (into == joined.end()) {
          joined.push_back(std::move(piece));
        } else {
          into->touched = true;
        }
      }
      pieces = std::move(joined);
    }
  }
}

std::map<int, std::vector<Expectation>> Pieces::Join() && {
  std::vector<EntryPiece> all;
  for (auto& [claim, alike] : alike_) {
    JoinPieces(alike);
    std::ranges::move(alike, std::back_inserter(all));
  }
  std::ranges::stable_sort(all, {}, &EntryPiece::place);
  std::map<int, std::vector<Expectation>> by_origin;
  for (EntryPiece& piece : all) by_origin[piece.origin].push_back(std::move(piece.entry));
  return by_origin;
}

// The lines that tell the user what changed, with the ops of like changes together.
class ChangeLog {
 public:
  void Note(absl::string_view verb, const Expectation& entry, const ExpectationEdit& edit) {
    const std::string when = entry.when.ToString();
    const std::string head = absl::StrCat(
        verb, " ", entry.skip ? "skip" : (entry.kind ? Name(*entry.kind) : "any kind"), " of ");
    const std::string tail = absl::StrCat(
        edit.meta.empty() ? "" : absl::StrCat(" on ", edit.meta, " against ", edit.real),
        when.empty() ? "" : " when ", when);
    const auto [place, is_new] = places_.try_emplace(head + tail, lines_.size());
    if (is_new) lines_.push_back({head, {}, tail});
    NameList& ops = lines_[place->second].ops;
    if (ops.empty() || ops.back() != edit.op) ops.push_back(edit.op);
  }

  std::vector<std::string> Lines() const {
    std::vector<std::string> lines;
    lines.reserve(lines_.size());
    for (const auto& [head, ops, tail] : lines_) {
      lines.push_back(absl::StrCat(head, absl::StrJoin(ops, ", "), tail));
    }
    return lines;
  }

 private:
  struct Line {
    std::string head;
    NameList ops;
    std::string tail;
  };
  std::vector<Line> lines_;
  std::map<std::string, size_t> places_;
};

// Cuts the edit's op and sides out of every piece that states `retired`; gives the first's origin.
std::optional<int> RetireEntry(const Expectation& retired, const ExpectationEdit& edit,
                               std::vector<EntryPiece>& pieces) {
  std::optional<int> origin;
  for (size_t i = pieces.size(); i-- > 0;) {
    if (!StatesForEdit(pieces[i].entry, retired, edit)) continue;
    origin = pieces[i].origin;
    const size_t place = pieces[i].place;
    std::vector<Expectation> left = CutOut(std::move(pieces[i].entry), edit);
    auto at = pieces.erase(pieces.begin() + i);
    for (Expectation& entry : left)
      at = pieces.insert(at, {std::move(entry), *origin, true, place}) + 1;
  }
  return origin;
}

// What the edit does to an entry that lives on; empty if nothing.
absl::string_view ChangeVerb(const Expectation& before, const Expectation& after,
                             const ExpectationEdit& edit) {
  if (before.witnesses.empty() && !after.witnesses.empty()) return "gave witnesses to";
  if (before.when.ToString() != after.when.ToString() || before.cases != after.cases)
    return "narrowed";
  if (std::tie(before.witnesses, before.passing, before.symptoms, before.some) !=
      std::tie(after.witnesses, after.passing, after.symptoms, after.some))
    return "changed the witnesses of";
  if (PinsOfOp(before, edit.op) != PinsOfOp(after, edit.op)) return "pinned";
  return SameSuites(before, after) ? "" : "changed the suites for";
}

absl::Status ApplyEdit(const ExpectationEdit& edit, absl::string_view reason, Pieces& pieces,
                       ChangeLog& log) {
  std::set<absl::string_view> living;
  for (const Expectation& entry : edit.add) living.insert(entry.location);
  std::map<absl::string_view, std::pair<const Expectation*, int>> retired_at;  // With its origin.
  for (const Expectation& retired : edit.retire) {
    const std::optional<int> origin = RetireEntry(retired, edit, pieces.Like(retired));
    retired_at.try_emplace(retired.location, &retired, origin.value_or(kNewEntry));
    if (origin && !living.contains(retired.location)) log.Note("removed", retired, edit);
  }
  for (Expectation entry : edit.add) {
    const auto states = [&](const EntryPiece& p) { return StatesForEdit(p.entry, entry, edit); };
    if (std::ranges::any_of(pieces.Like(entry), states)) continue;  // Another update was first.
    if (entry.reason.empty()) entry.reason = std::string(reason);
    if (absl::StripAsciiWhitespace(entry.reason).empty()) {
      return BadInput("a new entry for ", edit.op, " needs a reason; give one with --reason");
    }
    const auto retired = retired_at.find(entry.location);
    const bool is_new = entry.location.empty() || retired == retired_at.end();
    const absl::string_view verb =
        is_new ? "added" : ChangeVerb(*retired->second.first, entry, edit);
    if (!verb.empty()) log.Note(verb, entry, edit);
    pieces.Add(std::move(entry), is_new ? kNewEntry : retired->second.second, /*touched=*/true);
  }
  return absl::OkStatus();
}

// Gives names the order and spelling that they had, so that cutting and joining changes no line.
void KeepNameOrder(const Expectation& before, Expectation& after) {
  for (const auto list : {&Expectation::ops, &Expectation::meta, &Expectation::real}) {
    const NameList& old = before.*list;
    for (std::string& name : after.*list) {
      const std::string bare = name.substr(name.find(':') + 1);
      if (list != &Expectation::ops && name[0] != '!' && Contains(old, bare)) {
        name = bare;
      }
    }
    const auto place = [&](const std::string& name) { return std::ranges::find(old, name); };
    if (std::ranges::all_of(after.*list,
                            [&](const auto& name) { return place(name) != old.end(); })) {
      std::ranges::sort(after.*list, {}, place);
    }
  }
}

void AppendEntry(const Expectation& entry, std::string& text) {
  absl::StrAppend(&text, absl::EndsWith(text, "\n\n") ? "" : "\n", PrintExpectation(entry));
}

// `text` holds `entries`, and ends with a newline.
std::string RewriteEntries(absl::string_view text, absl::Span<const Expectation> entries,
                           std::map<int, std::vector<Expectation>> pieces) {
  const std::vector<TomlStatement> statements = SplitToml(text);
  int version = 1;
  for (const auto& [origin, some] : pieces) {
    for (const Expectation& entry : some) {
      if (!entry.witnesses.empty() || entry.kind == Kind::kUnchecked) version = 2;
    }
  }
  std::string out;
  bool removed_last = false;
  int origin = 0;
  for (size_t at = 0; at < statements.size();) {
    if (!statements[at].header) {
      const bool blank = statements[at].text == "\n";
      if (statements[at].key == "version" && version > 1) {
        out += WithTomlValue(statements[at], absl::StrCat(version));
      } else if (!(blank && removed_last && absl::EndsWith(out, "\n\n"))) {
        absl::StrAppend(&out, statements[at].text);
      }
      removed_last = removed_last && blank;
      ++at;
      continue;
    }
    // An entry ends with its last key. The comments after that may be about the next one.
    size_t end = at + 1;
    for (size_t i = end; i < statements.size() && !statements[i].header; ++i) {
      if (!statements[i].key.empty()) end = i + 1;
    }
    const auto own = absl::MakeSpan(statements).subspan(at, end - at);
    removed_last = true;
    for (Expectation& piece : pieces[origin]) {
      KeepNameOrder(entries[origin], piece);
      if (removed_last) {
        out += EditExpectation(own, entries[origin], piece);
      } else {
        AppendEntry(piece, out);
      }
      removed_last = false;
    }
    if (removed_last) out += CommentsOf(own);
    at = end;
    ++origin;
  }
  if (removed_last && absl::EndsWith(out, "\n\n")) out.pop_back();
  if (std::ranges::count(statements, "version", &TomlStatement::key) == 0) {
    absl::StrAppend(&out, "version = ", version, "\n");
  }
  for (const Expectation& piece : pieces[kNewEntry]) AppendEntry(piece, out);
  return out;
}

// Gives the text the line ends and the byte order mark that the file has.
std::string InStyleOfFile(const std::string& path, std::string text) {
  std::string first_line;
  std::ifstream file(path, std::ios::binary);
  if (!absl::EndsWith(path, ".gz")) std::getline(file, first_line);
  if (absl::StrContains(first_line, '\r')) absl::StrReplaceAll({{"\n", "\r\n"}}, &text);
  constexpr absl::string_view kMark = "\xEF\xBB\xBF";
  return absl::StrCat(absl::StartsWith(first_line, kMark) ? kMark : "", text);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> UpdateExpectations(const std::string& path,
                                                            absl::Span<const ExpectationEdit> edits,
                                                            absl::string_view reason,
                                                            Letters letters) {
  METAGATE_ASSIGN_OR_RETURN(const Descriptor lock, LockForUpdate(path));
  const bool exists = access(path.c_str(), F_OK) == 0;
  std::string text;
  if (exists) {
    METAGATE_ASSIGN_OR_RETURN(text, ReadText(path, kMaxExpectationsBytes));
  }
  if (!text.empty() && text.back() != '\n') text += '\n';
  METAGATE_ASSIGN_OR_RETURN(const std::vector<Expectation> entries,
                            ParseExpectations(text, path, letters));

  Pieces pieces;
  for (int i = 0; i < entries.size(); ++i) pieces.Add(entries[i], i, /*touched=*/false);
  ChangeLog log;
  for (const ExpectationEdit& edit : edits) {
    METAGATE_RETURN_IF_ERROR(ApplyEdit(edit, reason, pieces, log));
  }
  std::vector<std::string> changes = log.Lines();
  if (exists && changes.empty()) return changes;

  const std::string updated = RewriteEntries(text, entries, std::move(pieces).Join());
  if (const auto reread = ParseExpectations(updated, path, letters); !reread.ok()) {
    return BadInput(
        path, " was left as it is, since its new text cannot be read: ", reread.status().message());
  }
  METAGATE_RETURN_IF_ERROR(WriteAtomically(path, InStyleOfFile(path, updated)));
  if (changes.empty()) changes.emplace_back("created the file, with no entries");
  return changes;
}

}  // namespace metagate
