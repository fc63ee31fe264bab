#include "ghumvee/core/lockstep/judge.h"

#include <csignal>

#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/core/tasks/signal_arrival.h"

namespace tandem::lockstep {

using policies::Action;

Judge::Judge(World& run, Task& caller, Twin& maker, const broker::Capture& own_call)
    : world(run), task(caller), twin(maker), call(own_call), kinds_(kinds_of(caller, own_call)) {}

Judge::Judge(AgreedCall& agreed)
    : Judge(agreed.world, agreed.task, agreed.task.leader(), agreed.agreed()) {
  is_agreed_ = true;
}

Verdict Judge::verdict(const Facts& facts) const {
  return policy().verdict(*call.row, kinds_, facts);
}

std::optional<int> Judge::enforce(const Verdict& verdict, const std::string& path) const {
  if (verdict.action == Action::Run) return std::nullopt;
  report(verdict, path, true);
  if (verdict.action == Action::Log) return std::nullopt;
  if (verdict.action == Action::Deny) return verdict.error;
  is_agreed_ ? kill_after_call() : kill_at_once();
  return EPERM;
}

std::optional<int> Judge::enforce_by_arguments() const {
  const broker::Row& row = *call.row;
  if (policies::subject_of(row) == policies::Subject::Path && policy().asks_for_paths(row))
    return std::nullopt;
  return enforce(verdict(policies::facts_in(row, call.compared)));
}

void Judge::end_new_program(const Verdict& verdict, const std::string& path) const {
  report({Action::Kill, 0, verdict.where}, path, false);
  kill_at_once();
}

void Judge::report(const Verdict& verdict, const std::string& path, bool has_stack) const {
  report::RuledCall ruled{.row = call.row,
                          .route = name_of(verdict.action),
                          .runs = !verdict.refuses(),
                          .error = verdict.error,
                          .rule = verdict.where.text(),
                          .path = path,
                          .pid = raw(twin.process)};
  ruled.find_payload = [this] { return payload_of(call); };
  if (has_stack) ruled.find_backtrace = [this] { return frames_of_call(task, twin); };
  world.reporter.ruled(ruled);
}

void Judge::kill_at_once() const {
  task.process.life.doom();
  task.process.kill_in(1U << task.leader().replica.index);
}

// As a held signal it ends every replica at one place, so memory that they share stays alike.
void Judge::kill_after_call() const {
  siginfo_t& info = task.held_signal.emplace();
  info.si_signo = SIGKILL;
  info.si_code = SI_KERNEL;
  tasks::tell_of_held_signal(task);
}

}  // namespace tandem::lockstep
