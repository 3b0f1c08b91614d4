#ifndef METAGATE_TESTING_OP_TEST_H_
#define METAGATE_TESTING_OP_TEST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "metagate/result/result.h"
#include "metagate/testing/library.h"

// A library's tests apart from GoogleTest, for another test framework to run.
namespace metagate {

// It points into its library.
struct OpTest {
  const LibraryOp* op = nullptr;
  std::string suite;
  const RealSide* side = nullptr;
  // `LIBRARY/OP` and `SUITE/SIDE`, with `_` for each character that a test filter would misread.
  std::string group;
  std::string name;
};

struct OpTestResult {
  enum Status : uint8_t { kPassed, kFailed, kSkipped };

  Status status = kFailed;
  std::string text;  // The report, or the reason why there is none.
  Result result;
};

std::vector<OpTest> ListTests(const Library& library);

OpTestResult RunTest(const Library& library, const OpTest& test);

}  // namespace metagate

#endif  // METAGATE_TESTING_OP_TEST_H_
