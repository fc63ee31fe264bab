#include "ghumvee/features/operations/progress.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>

#include "ghumvee/core/tasks/sockets.h"

namespace tandem::operations {
namespace {

using tasks::Task;

// Work must have waited from the first of these looks to the last.
constexpr std::chrono::milliseconds kInterval{500};
constexpr uint32_t kLooks = 4;

bool is_live(const Task& task) { return task.stream() && !task.has_exited(); }

// A follower, a signal or the leader itself waits for a replica.
bool is_awaited_in_monitor(const Task& task) {
  const tasks::Domain& stream = *task.stream();
  return task.held_signal || task.rendezvous_for.count() != 0 || stream.state().awaited != 0 ||
         std::ranges::any_of(task.followers(), [&stream](const tasks::Twin* follower) {
           return stream.awaits_call(follower->replica.index);
         });
}

// Input that such a task leaves unread is input that the program does not want yet.
bool waits_for_input(const Task& task) {
  if (!is_live(task) || task.process.is_stopped) return false;
  const broker::TaskState state = task.state_in(task.leader());
  const broker::Class kind = broker::find_row(state.number, state.frame.arguments()).call_class;
  return state.busy != 0 && (kind == broker::Class::Poll || kind == broker::Class::Accept ||
                             kind == broker::Class::Read);
}

bool is_tcp_connection(const UniqueFd& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         info.tcpi_state == TCP_ESTABLISHED;
}

// A peer that has hung up waits for nothing.
bool has_input(const UniqueFd& socket) {
  pollfd entry{socket.get(), POLLIN | POLLRDHUP, 0};
  return poll(&entry, 1, 0) == 1 && entry.revents == POLLIN;
}

// A process may have been stopped after it took a connection or a request, and before it answered.
bool has_waiting_client(const Task& task) {
  return tasks::has_socket(task, [&task](UniqueFd socket) {
    return has_input(socket) || (task.process.is_stopped && is_tcp_connection(socket));
  });
}

}  // namespace

void ProgressWatch::look(tasks::World& world) {
  if (Clock::now() < next_look_) return;
  next_look_ = Clock::now() + kInterval;
  std::erase_if(streams_, [](const auto& entry) { return entry.first.expired(); });
  bool has_any_moved = false;
  for (auto& [domain, stream] : streams_) {
    const broker::DomainState& state = domain.lock()->state();
    stream.has_moved = std::exchange(stream.head, state.head) != state.head;
    stream.has_work =
        std::exchange(stream.turn_timeouts, state.turn_timeouts) != state.turn_timeouts;
    has_any_moved = has_any_moved || stream.has_moved;
  }

  for (auto& [pid, process] : world.processes) {
    const auto first = std::ranges::find_if(process.tasks, is_live);
    if (first == process.tasks.end() || process.life.is_ending()) continue;
    for (const Task& task : process.tasks) {
      if (is_live(task) && is_awaited_in_monitor(task)) stream_of(task).has_work = true;
    }
    Stream& stream = stream_of(*first);
    if (stream.has_moved) continue;
    // Other processes may hold the same sockets, and serve them.
    const bool is_on_duty = process.is_stopped || !has_any_moved;
    stream.has_work = stream.has_work ||
                      std::ranges::any_of(world.features,
                                          [&](const tasks::Feature* feature) {
                                            return feature->has_work(process);
                                          }) ||
                      (is_on_duty && std::ranges::none_of(process.tasks, waits_for_input) &&
                       has_waiting_client(*first));
  }
  for (auto& [domain, stream] : streams_)
    stream.looks_with_work = stream.has_work && !stream.has_moved ? stream.looks_with_work + 1 : 0;
}

bool ProgressWatch::is_stuck() const {
  return std::ranges::any_of(streams_, [](const auto& entry) {
    const std::shared_ptr<tasks::Domain> domain = entry.first.lock();
    return entry.second.looks_with_work >= kLooks && domain && domain->head() == entry.second.head;
  });
}

}  // namespace tandem::operations
