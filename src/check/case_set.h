#ifndef METAGATE_CHECK_CASE_SET_H_
#define METAGATE_CHECK_CASE_SET_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace metagate {

// A set of one op's cases, by their position in the order they were sampled.
class CaseSet {
 public:
  void Insert(size_t index) {
    if (index / 64 >= words_.size()) words_.resize(index / 64 + 1);
    words_[index / 64] |= uint64_t{1} << (index % 64);
  }
  bool Contains(size_t index) const { return (Word(index / 64) >> (index % 64) & 1) != 0; }

  int64_t Count() const { return CountCommon(*this); }
  bool empty() const { return Count() == 0; }

  // The size of the intersection.
  int64_t CountCommon(const CaseSet& other) const {
    int64_t count = 0;
    for (size_t i = 0; i < words_.size(); ++i) count += std::popcount(words_[i] & other.Word(i));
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
  friend CaseSet operator&(CaseSet a, const CaseSet& b) {
    a &= b;
    return a;
  }
  friend CaseSet operator-(CaseSet a, const CaseSet& b) {
    a -= b;
    return a;
  }
  friend CaseSet operator|(CaseSet a, const CaseSet& b) {
    a |= b;
    return a;
  }

 private:
  uint64_t Word(size_t i) const { return i < words_.size() ? words_[i] : 0; }

  std::vector<uint64_t> words_;
};

}  // namespace metagate

#endif  // METAGATE_CHECK_CASE_SET_H_
