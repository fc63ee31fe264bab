#include "ghumvee/features/replay/own_calls.h"

namespace tandem::replay {

using broker::Class;

Importance importance_of(const broker::Row& row) {
  if (row.runs == broker::Runs::Never || row.is(Trait::ThreadState)) return Importance::Own;
  if (only_asks(row)) return Importance::Question;
  switch (row.call_class) {
    case Class::Memory: return row.has(broker::Role::Source) ? Importance::Lookup : Importance::Own;
    case Class::Advice: return Importance::Own;
    case Class::Wait: return Importance::Question;
    case Class::Lookup:
    case Class::Query:
    case Class::Open: return Importance::Lookup;
    default: break;
  }
  return row.is(Trait::Setting) || row.act == Act::TakeSignal ? Importance::Question
                                                              : Importance::Effect;
}

}  // namespace tandem::replay
