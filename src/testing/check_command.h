#ifndef METAGATE_TESTING_CHECK_COMMAND_H_
#define METAGATE_TESTING_CHECK_COMMAND_H_

#include "metagate/testing/library.h"

namespace metagate::binding {

// `PROGRAM check OPTION...`: the whole library in one run. Its exit codes are those of
// `metagate check`.
int RunCheckCommand(Library library, int argc, char** argv);

}  // namespace metagate::binding

#endif  // METAGATE_TESTING_CHECK_COMMAND_H_
