#ifndef METAGATE_CLI_PROGRAM_H_
#define METAGATE_CLI_PROGRAM_H_

namespace metagate::cli {

// The whole program. Returns the exit code.
int Main(int argc, const char* const* argv);

}  // namespace metagate::cli

#endif  // METAGATE_CLI_PROGRAM_H_
