#include "ghumvee/core/lockstep/call.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "broker/descriptors.h"
#include "broker/results.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::lockstep {
namespace {

uint64_t number_in(Twin& twin) { return tracee::number_in(twin.tracee.registers()); }

}  // namespace

AgreedCall::AgreedCall(World& run, Task& caller)
    : world(run),
      task(caller),
      process(caller.process),
      number(number_in(caller.leader())),
      agreed_by(caller.leader().replica.index) {
  for (Twin* twin : task.crew) {
    captures.at(twin->replica.index).emplace(*twin, number_in(*twin), own_arguments(*twin));
  }
}

Co<Outcome> start_over(Task& task, std::function<bool()> condition) {
  if (task.held_signal) co_return broker::kRestartIfAsked;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
  co_await task.until([&] { return condition() || std::chrono::steady_clock::now() > deadline; });
  co_return broker::kRestartAlways;
}

UniqueFd copy_leader_fd(const World& world, Task& task, uint64_t fd) {
  const Twin& leader = task.leader();
  const space::Companion* holder = nullptr;
  for (tasks::Feature* feature : world.features) {
    if (holder == nullptr) holder = feature->holder_of_descriptors(task.process);
  }
  UniqueFd copy = holder != nullptr ? holder->copy_descriptor(static_cast<int>(fd))
                                    : tracee::copy_descriptor(leader.process, leader.tracee.tid(),
                                                              static_cast<int>(fd));
  if (!copy && errno != EBADF && errno != ESRCH) throw_errno("take a descriptor from the leader");
  return copy;
}

broker::FdKinds kinds_of(const Task& task, const broker::Capture& call) {
  return kinds_in(call, [&task](uint64_t fd) {
    const std::string link = task.leader().tracee.descriptor_path(fd);
    struct stat status {};
    struct statfs filesystem {};
    if (stat(link.c_str(), &status) != 0) return broker::FdKind::None;
    return broker::kind_of(status, broker::could_be_procfs(status) &&
                                       statfs(link.c_str(), &filesystem) == 0 &&
                                       filesystem.f_type == PROC_SUPER_MAGIC);
  });
}

}  // namespace tandem::lockstep
