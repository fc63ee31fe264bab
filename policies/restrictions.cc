// What no policy can change.
#include "policies/definition.h"
#include "policies/vocabulary.h"

namespace tandem::policies {

using broker::Class;
using broker::Route;
using broker::Runs;

std::string_view why_not_in_process(const broker::Row& row) {
  if (row.runs == Runs::Never) return "tandem refuses it under every policy";
  switch (row.call_class) {
    case Class::Filesystem: return "it is sensitive: it can create, change or remove a file";
    case Class::Process: return "it is sensitive: it makes, changes or ends processes or threads";
    case Class::Signal: return "it is sensitive: it sends signals or changes how they are handled";
    case Class::Credentials: return "it is sensitive: it changes identity, capabilities or limits";
    case Class::Memory: return "it is sensitive: it changes the address space";
    case Class::System: return "it is sensitive: it administers the machine";
    default: break;
  }
  if (row.runs == Runs::Handler) return "only the cross-process monitor can carry it out";
  if (row.runs == Runs::Everywhere && row.call_class != Class::Advice &&
      row.call_class != Class::Wait) {
    return "every replica executes it, which the cross-process monitor has to oversee";
  }
  return {};
}

bool moves_bytes(const broker::Row& row) {
  return (row.call_class == Class::Read || row.call_class == Class::Write) && takes_descriptor(row);
}

Route permitted_route(const broker::Row& row, broker::FdKind kind, Route wanted) {
  if (row.runs == Runs::Never) return Route::Deny;
  if (!is_in_process(wanted)) return wanted;
  if (!can_run_in_process(row)) return Route::Lockstep;
  if (kind == broker::FdKind::Proc && moves_bytes(row)) return Route::Lockstep;
  return wanted == Route::Deferred && !broker::can_defer(row) ? Route::Confirm : wanted;
}

}  // namespace tandem::policies
