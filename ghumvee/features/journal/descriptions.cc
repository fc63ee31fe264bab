// The notes that describe a run, a program or a divergence.
#include <sys/resource.h>

#include "ghumvee/features/journal/journal.h"

namespace tandem::journal {
namespace {

using namespace std::chrono_literals;
using recording::Bytes;
using space::Twin;

Bytes bytes_in(const Twin& twin, broker::Span span) {
  Bytes bytes(span.size);
  twin.tracee.memory().read(twin.local(span.start), bytes.data(), bytes.size());
  return bytes;
}

uint64_t soft_limit(const Twin& twin, __rlimit_resource resource) {
  rlimit limit{};
  if (prlimit(raw(twin.process), resource, nullptr, &limit) != 0) getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

std::vector<int32_t> real_pids_of(const tasks::Process& process) {
  std::vector<int32_t> pids;
  for (const tasks::RealPid pid : process.real_pids) pids.push_back(raw(pid));
  return pids;
}

recording::RunNote description_of(tasks::World& world) {
  recording::RunNote run;
  for (const broker::Row& row : broker::rows())
    run.calls.push_back(recording::name_in_recording(row));
  run.command = world.options.command;
  run.policy = world.options.policy.name;
  for (const space::Replica& replica : world.replicas) run.windows.push_back(replica.window);
  run.unix_ms = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  run.first_ms = world.clock.now_ms();
  run.rendezvous_ms = world.options.rendezvous_timeout.count();
  return run;
}

recording::ProgramNote description_of(const tasks::Task& task, const space::LoadedProgram& loaded) {
  const Twin& leader = task.leader();
  const space::LoadedProgram& program = loaded.of(leader);
  const space::Layout& layout = program.space->layout;
  const space::Region& stack = *layout.regions.find(program.stack_pointer);
  recording::ProgramNote note;
  note.real_pids = real_pids_of(task.process);
  note.entry = program.entry;
  note.stack_pointer = program.stack_pointer;
  note.heap_start = layout.heap_start;
  note.stacks.resize(broker::kMaxReplicas);
  for (const Twin* twin : task.crew) {
    // The stream lacks the calls by which a follower builds a layout of its own.
    if (twin != &leader && loaded.space->has_own_layouts()) continue;
    note.stacks.at(twin->replica.index) =
        bytes_in(*twin, {program.stack_pointer, stack.span.end() - program.stack_pointer});
  }
  note.has_executable_stack = stack.may_execute ? 1 : 0;
  note.vdso_start = program.vdso.start;
  note.vdso = bytes_in(leader, program.vdso);
  note.blocked_signals = task.signal_mask;
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((*task.process.actions)[signal].handler == tasks::SignalAction::kIgnore)
      note.ignored_signals |= tracee::set_of(signal);
  }
  note.stack_limit = soft_limit(leader, RLIMIT_STACK);
  note.descriptor_limit = soft_limit(leader, RLIMIT_NOFILE);
  return note;
}

recording::DivergenceNote description_of(const tasks::Parting& parting) {
  const bool stops = parting.decision.kind == tasks::Decision::Kind::Stop;
  // A replay cannot excuse or contain a follower, so it goes on without that one.
  const bool evicts = parting.decision.kind == tasks::Decision::Kind::Evict;
  recording::DivergenceNote note{static_cast<uint8_t>(parting.divergence->reason),
                                 evicts ? parting.decision.evicted : parting.offenders,
                                 static_cast<uint8_t>(stops),
                                 {}};
  for (const report::Account& account : parting.divergence->accounts) {
    note.accounts.push_back(
        {account.replica, account.pid,
         account.row == nullptr ? -1 : static_cast<int32_t>(index_of(*account.row)),
         account.payload, account.happened, account.backtrace});
  }
  return note;
}

}  // namespace tandem::journal
