// Asynchronous signals count only when they reach the leader, which holds them for a call boundary.
#pragma once

#include "ghumvee/core/tasks/task.h"

namespace tandem::tasks {

// At the leader's signal-delivery stop. Resumes it.
void accept_signal(Task& task, const siginfo_t& info);

void tell_of_held_signal(Task& task);

// If the leader has stopped between a call and IP-MON's store of its result, makes that store. The
// leader may never run again.
void keep_result(Twin& leader);

// At a stop of the leader that the program must not notice. A call that it has cut short goes on.
void hide_interruption(Task& task);

// Where `address` lies in IP-MON's code, if it does.
std::optional<uint64_t> ipmon_offset(const Twin& twin, uint64_t address);

// Sends the stopped crew from the program's code through IP-MON and back, to offer the turn. The
// caller resumes it.
void start_yield(Task& task);
// At IP-MON's own stop. False if the twin is there for another reason.
bool finish_yield(Task& task, Twin& twin);

// Takes a twin that has yielded back to its loop, where a signal's handler must find it: Go
// preempts a goroutine only in code that it knows.
void leave_yield(Task& task, Twin& twin);

}  // namespace tandem::tasks
