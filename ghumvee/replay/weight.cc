#include "ghumvee/replay/weight.h"

#include "ghumvee/tasks/signal_actions.h"

namespace tandem::replay {

using broker::Class;

Weight weight_of(const broker::Row& row) {
  if (row.runs == broker::Runs::Never || row.is(Trait::ThreadState)) return Weight::Own;
  if (only_asks(row)) return Weight::Question;
  switch (row.call_class) {
    case Class::Memory: return row.has(broker::Role::Source) ? Weight::Lookup : Weight::Own;
    case Class::Advice: return Weight::Own;
    case Class::Wait: return Weight::Question;
    case Class::Lookup:
    case Class::Query:
    case Class::Open: return Weight::Lookup;
    default: break;
  }
  return row.is(Trait::Setting) || row.act == Act::TakeSignal ? Weight::Question : Weight::Effect;
}

bool is_fault(const siginfo_t& info) {
  return info.si_code > 0 && (tasks::kFaultSignals & tracee::set_of(info.si_signo)) != 0;
}

}  // namespace tandem::replay
