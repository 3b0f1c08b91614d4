#ifndef METAGATE_SIDES_WORKER_OWN_TIME_H_
#define METAGATE_SIDES_WORKER_OWN_TIME_H_

#include <cstdint>

#include "metagate/sides/worker/channel.h"

namespace metagate {

// How long the process has waited for a processor, in all.
double SecondsInRunQueue(int64_t pid);

// As Channel::Receive, but it counts only the time that is the op's own: not that in which the
// process `pid` waits for a processor, and for up to ten minutes not that in which a program that
// it has started, such as a compiler, is at work.
absl::StatusOr<absl::string_view> ReceiveInOwnTime(Channel& channel, int64_t pid, double seconds,
                                                   int64_t expected = 1);

}  // namespace metagate

#endif  // METAGATE_SIDES_WORKER_OWN_TIME_H_
