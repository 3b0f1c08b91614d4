// Stands in for libFuzzer in the tests, with any compiler: it tries each line of a seed file, then
// a fixed sequence of mutations of them.

#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "fuzzer.h"

namespace {

constexpr int kMutants = 30000;

class Mutator {
 public:
  explicit Mutator(const std::vector<std::string>& seeds) : seeds_(seeds) {}

  std::string Next() {
    std::string text = AnySeed();
    for (size_t edits = 1 + Below(3); edits > 0; --edits) {
      const size_t at = Below(text.size() + 1);
      const size_t erased = Below(2) * Below(8);
      text.replace(at, erased, AnyPiece());
    }
    return text;
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }
  const std::string& AnySeed() { return seeds_[Below(seeds_.size())]; }

  std::string AnyPiece() {
    if (Below(8) == 0) return {static_cast<char>(Below(256))};
    if (Below(8) == 0) return std::to_string(random_() >> Below(64));
    const std::string& donor = AnySeed();
    const size_t start = Below(donor.size() + 1);
    return donor.substr(start, Below(12));
  }

  const std::vector<std::string>& seeds_;
  std::mt19937_64 random_{1};
};

void Try(const std::string& input) {
  LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
}

}  // namespace

int main(int argc, char** argv) {
  std::ifstream file(argc == 2 ? argv[1] : "");
  std::vector<std::string> seeds;
  for (std::string line; std::getline(file, line);) seeds.push_back(line);
  metagate::fuzz::Require(!seeds.empty(), "the one argument is a file of seeds", argv[0]);
  for (const std::string& seed : seeds) Try(seed);
  Mutator mutator(seeds);
  for (int i = 0; i < kMutants; ++i) Try(mutator.Next());
}
