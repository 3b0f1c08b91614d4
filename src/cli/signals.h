#ifndef METAGATE_CLI_SIGNALS_H_
#define METAGATE_CLI_SIGNALS_H_

namespace metagate::cli {

// From now on Ctrl-C, SIGTERM and SIGHUP run the cleanups of io/interrupt.h, print one line and end
// the process by that signal. A closed pipe and a limit on file size become errors of the write.
// Child processes inherit none of this.
void InstallSignalHandlers();

}  // namespace metagate::cli

#endif  // METAGATE_CLI_SIGNALS_H_
