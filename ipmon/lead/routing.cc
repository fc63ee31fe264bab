#include "ipmon/lead/routing.h"

#include <sys/socket.h>

#include <algorithm>

#include "broker/questions.h"
#include "broker/scratch.h"

namespace tandem::ipmon {
namespace {

using broker::Class;
using broker::Route;
using broker::RowRoutes;

// Finding out the kind of a new descriptor costs a call, so it is done only where it matters.
bool needs_kinds(const Row& row, const RowRoutes& routes) {
  return row.call_class == Class::Read || row.call_class == Class::Write || routes.temporal != 0 ||
         std::ranges::any_of(routes.by_kind,
                             [&](Route route) { return route != routes.by_kind[0]; });
}

// The draw is the kernel's, so there is no generator state that a program could read.
bool wins_exemption(const Context& context, uint16_t row, broker::FdKinds kinds, uint32_t now_ms) {
  const uint64_t site = context.note().site;
  const broker::Exemption& exemption =
      context.shared().exemptions[broker::exemption_index(row, site)];
  if (exemption.site != site || exemption.row != row || exemption.kinds != kinds ||
      !exemption.is_open(now_ms, context.process.temporal)) {
    return false;
  }
  uint16_t draw = 0;
  return context.own_call(SYS_getrandom, {broker::address_of(&draw), sizeof draw}) == sizeof draw &&
         draw < context.process.temporal.share;
}

// A pipe whose end is passed on may no longer be the program's alone.
bool passes_descriptors(const broker::Capture& call) {
  return std::ranges::any_of(call.inputs, [](const broker::Input& input) {
    cmsghdr first{};
    if (input.part != broker::Part::Control || input.size < sizeof first) return false;
    __builtin_memcpy(&first, input.data, sizeof first);
    return first.cmsg_level == SOL_SOCKET;
  });
}

bool has_cut_count(const Context& context, const broker::Capture& call) {
  return takes_fd_sets(*call.row) &&
         static_cast<int32_t>(context.task.frame.rdi) > static_cast<int32_t>(call.compared[0]);
}

}  // namespace

Route choose_route(const Context& context, FileMap& files, const broker::Capture& call,
                   broker::RecordHeader& enter) {
  const uint16_t row = enter.row;
  const RowRoutes& routes = context.process.routes[row];
  const broker::FdKinds kinds = enter.kinds =
      can_name_descriptors(*call.row) && needs_kinds(*call.row, routes) ? files.kinds_of(call) : 0;
  context.note() = {context.process.window.to_portable(context.task.frame.rip), false};
  const Route route = routes.route(kinds);

  const bool writes = call.row->call_class == Class::Write && route != Route::Deny;
  const bool has_leeway = writes && files.writes_within_leeway(call);
  // An outsider may change a mapped file between the replicas' copies of it.
  const bool may_be_torn = writes && call.reads_mapped_file && !context.process.unlikeness.consults;
  if (has_leeway || may_be_torn) enter.flags = broker::kMayDiffer;
  const bool needs_ghumvee =
      context.signal_held() || call.names_monitor || has_cut_count(context, call) || has_leeway ||
      context.process.filtered.has(row) || files.names_copied_file(call) ||
      (writes && (files.writes_watched_file(call) || passes_descriptors(call)));
  if (needs_ghumvee) return std::max(route, Route::Lockstep);
  if (may_be_torn) return std::max(route, Route::Confirm);
  if ((context.task.modes & broker::kConfirmsNext) != 0 && can_be_confirmed(*call.row))
    return std::max(route, Route::Confirm);
  // A channel keeps the order of one task's output, but not of several.
  if (route == Route::Deferred && context.task.is_parallel) return Route::Confirm;
  if (routes.may_be_exempt(kinds) && wins_exemption(context, row, kinds, enter.time_ms))
    return Route::Relaxed;
  return route;
}

// A call that only the program has asked to confirm is still open to the leader's token.
bool needs_courier(const Context& context, const Row& row, const broker::RecordHeader& enter) {
  return (enter.route == Route::Deferred || enter.route == Route::Confirm) &&
         has_effect(row.call_class) &&
         ((enter.flags & broker::kMayDiffer) != 0 ||
          context.process.routes[enter.row].route(enter.kinds) != Route::Relaxed);
}

bool is_permitted(const Context& context, const broker::RecordHeader& enter) {
  const RowRoutes& routes = context.process.routes[enter.row];
  const bool is_tentative =
      enter.route == Route::Confirm && (enter.flags & broker::kForCourier) != 0;
  const bool needs_ghumvee = ((enter.flags & broker::kMayDiffer) != 0 && !is_tentative) ||
                             context.process.filtered.has(enter.row);
  if (needs_ghumvee && enter.route < Route::Lockstep) return false;
  return enter.route >= routes.route(enter.kinds) || routes.may_be_exempt(enter.kinds);
}

}  // namespace tandem::ipmon
