#include "ipmon/parallel/call_order.h"

#include <linux/sched.h>
#include <sys/epoll.h>

#include <algorithm>

#include "broker/questions.h"
#include "ipmon/parallel/exclusive_run.h"
#include "ipmon/stream/stream_reader.h"

namespace tandem::ipmon {
namespace {

namespace clocks = broker::clocks;
using broker::Class;

bool is_vfork(const broker::Capture& call) {
  return (clone_request(*call.row, call.compared, call.bytes_of(0)).flags & CLONE_VFORK) != 0;
}

// By such a call a task can tell another that it has written to memory.
bool can_tell(const Row& row) {
  const Class kind = row.call_class;
  return kind == Class::Write || kind == Class::Close || kind == Class::Control ||
         kind == Class::Timer || kind == Class::Network || kind == Class::Descriptor;
}

bool can_hear(const Row& row) {
  const Class kind = row.call_class;
  return kind != Class::Time && kind != Class::Info && kind != Class::Wait &&
         kind != Class::Random && kind != Class::Memory && kind != Class::Advice;
}

bool needs_all_lanes_checked(const Row& row) {
  return broker::is_sensitive(row.call_class) && row.call_class != Class::Memory &&
         row.call_class != Class::Signal && row.act != Act::ExitThread &&
         row.act != Act::SetRobustList;
}

}  // namespace

// ghumvee chooses an address first and notes it afterwards, so it must get the calls that change
// or copy the address space one at a time.
ClockId clock_during(const broker::Capture& call) {
  const Row& row = *call.row;
  const bool clones = row.act == Act::Clone;
  // Calls such as chdir and umask need one order too, or the replicas could end up unlike.
  const bool is_everywhere = row.runs == broker::Runs::Everywhere && needs_all_lanes_checked(row);
  if (row.call_class == Class::Memory || is_everywhere || (clones && !is_vfork(call)))
    return clocks::kMappings;
  return sets_cookie(row) && !broker::is_plain_cookie(call.cookie) ? clocks::kEpoll : clocks::kNone;
}

ClockId clock_after(const broker::Capture& call) {
  for (const broker::Output& output : call.outputs) {
    if (output.kind != broker::Kind::EpollEvents) continue;
    const auto* events = reinterpret_cast<const epoll_event*>(output.data);
    for (size_t at = 0; at < output.filled / sizeof(epoll_event); ++at) {
      if (!broker::is_plain_cookie(events[at].data.u64)) return clocks::kEpoll;
    }
  }
  return clocks::kNone;
}

// The child of a vfork has its parent's memory, but none of its threads.
bool CallOrder::ends_other_tasks() const {
  return !context_.task.has_own_files && (row_.act == Act::ExitProcess || row_.act == Act::Exec);
}

void CallOrder::before_enter() {
  if (ends_other_tasks()) std::atomic_ref(context_.process.ending_pid).store(context_.task.pid);
  if (needs_all_lanes_checked(row_)) await_all_lanes();
}

void CallOrder::before_execution(broker::Route route) {
  // Either this task sees that its process is ending, or the task that ends it sees the record.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const std::atomic_ref ending(context_.process.ending_pid);
  while (!ends_other_tasks() && ending.load() == static_cast<uint32_t>(context_.task.pid))
    context_.doze();
  // On any other route, the twins have come this far before the call runs.
  if (route == broker::Route::Relaxed && can_tell(row_)) {
    const ClockHold hold(context_, clocks::kMessages);
    context_.task.agent.messages_seen = context_.clock_table().messages.fetch_add(1) + 1;
  }
}

void CallOrder::after_execution(int64_t result) {
  if (ends_other_tasks()) std::atomic_ref(context_.process.ending_pid).store(0);
  const std::atomic<uint32_t>& messages = context_.clock_table().messages;
  if (can_hear(row_) && messages.load() != context_.task.agent.messages_seen) {
    const ClockHold hold(context_, clocks::kMessages);
    context_.task.agent.messages_seen = messages.load();
  }
  ExclusiveRun(context_).return_to_program(call_, result);
}

void CallOrder::await_all_lanes() const {
  for (uint32_t task = 1; task < context_.lane_count(); ++task) {
    if (task == context_.task.id) continue;
    const broker::DomainState& lane = context_.lane(task);
    const uint64_t head = lane.head.load();
    for (uint32_t replica = 0; replica < broker::kMaxReplicas; ++replica) {
      // The task may end meanwhile, and another may get its lane.
      const auto has_checked = [&] {
        return (lane.followers.load() >> replica & 1U) == 0 ||
               lane.follower[replica].cursor.load() >= std::min(head, lane.head.load());
      };
      if (has_checked()) continue;
      context_.end_nap(task, replica);
      while (!context_.spin_until(has_checked)) context_.doze();
    }
  }
}

void pass_tickets_of_call(const Context& context) {
  while (StreamReader(context).upcoming(broker::RecordType::Result).type ==
         broker::RecordType::Order) {
    Clocks(context).pass();
  }
}

}  // namespace tandem::ipmon
