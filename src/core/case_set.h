#ifndef METAGATE_CORE_CASE_SET_H_
#define METAGATE_CORE_CASE_SET_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace metagate {

// A set of one op's cases, by their position in the order they were sampled.
class CaseSet {
 public:
  CaseSet() = default;
  explicit CaseSet(std::vector<uint64_t> words) : words_(std::move(words)) {}

  // The first `count` cases.
  static CaseSet FirstOf(size_t count) {
    std::vector<uint64_t> words(count / 64, ~uint64_t{0});
    words.push_back((uint64_t{1} << count % 64) - 1);
    return CaseSet(std::move(words));
  }

  void Insert(size_t index) {
    if (index / 64 >= words_.size()) words_.resize(index / 64 + 1);
    words_[index / 64] |= uint64_t{1} << (index % 64);
  }
  bool Contains(size_t index) const { return (Word(index / 64) >> (index % 64) & 1) != 0; }

  int64_t Count() const { return CountCommon(*this); }
  bool empty() const { return IsIn(CaseSet()); }
  const std::vector<uint64_t>& words() const { return words_; }

  bool IsIn(const CaseSet& other) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      if ((words_[i] & ~other.Word(i)) != 0) return false;
    }
    return true;
  }

  std::vector<size_t> Members() const {
    std::vector<size_t> members;
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t bits = words_[i]; bits != 0; bits &= bits - 1) {
        members.push_back(i * 64 + std::countr_zero(bits));
      }
    }
    return members;
  }

  // At most this many members, evenly spaced from the first to the last.
  CaseSet Spread(size_t most) const {
    const std::vector<size_t> members = Members();
    CaseSet some;
    for (size_t k = 0; k < most && !members.empty(); ++k) {
      some.Insert(members[k * (members.size() - 1) / std::max<size_t>(most - 1, 1)]);
    }
    return some;
  }

  // The size of the intersection.
  int64_t CountCommon(const CaseSet& other) const {
    int64_t count = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      if (words_[i] != 0) count += std::popcount(words_[i] & other.Word(i));
    }
    return count;
  }

  CaseSet& operator&=(const CaseSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= other.Word(i);
    return *this;
  }
  CaseSet& operator-=(const CaseSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= ~other.Word(i);
    return *this;
  }
  CaseSet& operator|=(const CaseSet& other) {
    if (words_.size() < other.words_.size()) words_.resize(other.words_.size());
    for (size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
    return *this;
  }
  friend CaseSet operator&(CaseSet a, const CaseSet& b) { return std::move(a &= b); }
  friend CaseSet operator-(CaseSet a, const CaseSet& b) { return std::move(a -= b); }
  friend CaseSet operator|(CaseSet a, const CaseSet& b) { return std::move(a |= b); }

 private:
  uint64_t Word(size_t i) const { return i < words_.size() ? words_[i] : 0; }

  std::vector<uint64_t> words_;
};

}  // namespace metagate

#endif  // METAGATE_CORE_CASE_SET_H_
