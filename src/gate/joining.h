#ifndef METAGATE_GATE_JOINING_H_
#define METAGATE_GATE_JOINING_H_

#include <string>
#include <vector>

#include "metagate/result/result.h"

namespace metagate {

// One of an op's findings, with what may show that another has the same fix.
struct Joinable {
  Finding finding;
  // The wrong output, and the lines of the meta function that the example takes to it. Empty if
  // that is not known.
  std::string path;
};

// Makes one finding of those of one kind that the same rule of the kernel explains, however many
// conditions they took. Those that no rule explains are joined if they have the same example or the
// same path, and their other examples are kept in the note.
std::vector<Finding> JoinedByFix(std::vector<Joinable> findings);

}  // namespace metagate

#endif  // METAGATE_GATE_JOINING_H_
