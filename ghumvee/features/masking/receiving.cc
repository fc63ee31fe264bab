#include "ghumvee/features/masking/receiving.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>

#include "ghumvee/core/lockstep/file_parts.h"

namespace tandem::masking {
namespace {

using tasks::Task;
using tasks::Twin;
using Finding = std::shared_ptr<const std::vector<OwnBytes>>;

struct Due {
  tasks::PerReplica<std::deque<Finding>> to;
};

std::vector<std::byte> peek(const UniqueFd& source) {
  std::vector<std::byte> bytes(StandIns::kKeyBytes);
  ssize_t size = recv(source.get(), bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  if (std::array<int, 2> ends{};
      size < 0 && errno == ENOTSOCK && pipe2(ends.data(), O_CLOEXEC) == 0) {
    const UniqueFd out(ends[0]);
    const UniqueFd in(ends[1]);
    size = tee(source.get(), in.get(), bytes.size(), SPLICE_F_NONBLOCK);
    if (size > 0) size = read(out.get(), bytes.data(), size);
  }
  bytes.resize(std::max<ssize_t>(size, 0));
  return bytes;
}

// A replica is known by its window.
void apply(const std::vector<OwnBytes>& found, const Twin& twin, std::span<std::byte> bytes) {
  for (const OwnBytes& own : found) {
    for (const Text& form : own.forms) {
      if (form.window.base == twin.replica.window.base &&
          own.offset + form.bytes.size() <= bytes.size())
        std::ranges::copy(form.bytes, &bytes[own.offset]);
    }
  }
}

void search(tasks::World& world, StandIns& stand_ins, Task& task, const broker::TaskState& state,
            std::span<const std::byte> received) {
  const uint64_t fd = state.request_value;
  const std::optional<struct stat> pipe = lockstep::status_of(task, fd);
  if (!pipe) return;
  const broker::Arguments arguments = state.frame.arguments();
  const uint64_t flags =
      broker::find_row(state.number, arguments).word(broker::Role::MessageFlags, arguments);
  const auto found = std::make_shared<const std::vector<OwnBytes>>(
      stand_ins.find(received, identity_of(*pipe), (flags & MSG_PEEK) == 0,
                     [&] { return peek(lockstep::copy_leader_fd(world, task, fd)); }));
  if (found->empty()) return;
  for (const Twin* twin : task.crew)
    task.attached.of<Due>().to.at(twin->replica.index).push_back(found);
  for (const Twin* follower : task.followers()) {
    std::string own(reinterpret_cast<const char*>(received.data()), received.size());
    apply(*found, *follower, std::as_writable_bytes(std::span(own)));
    world.tell(&tasks::Feature::on_own_output, task, *follower, own);
  }
}

}  // namespace

bool give_own_bytes(tasks::World& world, StandIns& stand_ins, Task& task, Twin& twin) {
  const broker::TaskState state = task.state_in(twin);
  const broker::Span scratch = task.process.space->hidden.scratch(twin, task.slot);
  if (!scratch.contains(state.received.start) ||
      state.received.size > scratch.end() - state.received.start)
    return false;
  tracee::RemoteMemory memory = twin.tracee.memory();
  std::vector<std::byte> bytes(state.received.size);
  memory.read(state.received.start, bytes.data(), bytes.size());

  // An heir may find that its predecessor has searched already.
  std::deque<Finding>& due = task.attached.of<Due>().to.at(twin.replica.index);
  if (due.empty() && twin.replica.leads()) search(world, stand_ins, task, state, bytes);
  if (due.empty()) return false;
  apply(*due.front(), twin, bytes);
  due.pop_front();
  memory.write(state.received.start, bytes.data(), bytes.size());
  return true;
}

}  // namespace tandem::masking
