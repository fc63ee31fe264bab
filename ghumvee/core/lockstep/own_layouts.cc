#include "ghumvee/core/lockstep/own_layouts.h"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "broker/results.h"
#include "ghumvee/core/lockstep/guards.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::lockstep {
namespace {

using broker::Kind;

// Calls `visit(leaders, followers)` for each pair of words that the row says are addresses.
template <typename Visit>
void for_each_address(const rules::Call& leaders, rules::Call& followers, Visit visit) {
  if (leaders.row != followers.row) return;
  for (size_t arg = 0; arg < broker::kMaxArgs; ++arg) {
    const Kind kind = leaders.row->args.at(arg).kind;
    if (kind == Kind::Address || kind == Kind::Range) {
      visit(leaders.arguments.at(arg), followers.arguments.at(arg));
    }
  }
  for (rules::Piece& own : followers.inputs) {
    const rules::Piece* other = leaders.input_of(own.arg);
    if (other == nullptr || other->bytes.size() != own.bytes.size()) continue;
    uint32_t words = leaders.row->args.at(own.arg).address_words;
    for (size_t at = 0; words != 0 && at + sizeof(uint64_t) <= own.bytes.size();
         words >>= 1U, at += sizeof(uint64_t)) {
      if ((words & 1U) == 0) continue;
      std::array<uint64_t, 2> pair{};
      std::memcpy(&pair[0], &other->bytes[at], sizeof(uint64_t));
      std::memcpy(&pair[1], &own.bytes[at], sizeof(uint64_t));
      visit(pair[0], pair[1]);
      std::memcpy(&own.bytes[at], &pair[1], sizeof(uint64_t));
    }
  }
}

// A thread's stack is what its thread-local storage leaves, and each build has its own.
void align_stack_size(const rules::Call& leaders, rules::Call& followers) {
  constexpr size_t kAt = offsetof(clone_args, stack_size);
  const auto has_size = [](const rules::Call& call) {
    return call.row->act == Act::Clone && !call.inputs.empty() &&
           call.inputs[0].bytes.size() >= kAt + sizeof(uint64_t);
  };
  if (!has_size(leaders) || !has_size(followers)) return;
  followers.inputs[0].bytes.replace(kAt, sizeof(uint64_t), leaders.inputs[0].bytes, kAt,
                                    sizeof(uint64_t));
}

Co<> run_guarded(AgreedCall& call, int64_t& result) {
  const Outcome refusal = guard(call);
  const auto run = call.row().runs == broker::Runs::Handler ? run_by_handler : run_everywhere;
  result = refusal ? *refusal : (co_await run(call)).value_or(-ESRCH);
}

// The handlers see a process of one replica. None of these calls can wait for anything.
int64_t run_alone(World& world, Task& task, Twin& twin) {
  Process alone;
  alone.pid = task.process.pid;
  alone.space = {task.process.space, &task.process.space->of(twin)};
  alone.domain = task.process.domain;
  Task& single = alone.tasks.emplace_back(alone);
  single.crew = {&twin};
  single.id = task.id;
  single.slot = task.slot;

  AgreedCall call(world, single);
  int64_t result = 0;
  single.coroutine = run_guarded(call, result);
  single.coroutine.start();
  single.coroutine.rethrow();
  while (single.waiter) {
    twin.tracee.finish_call();
    single.poke();
  }
  single.cancel();
  return static_cast<int64_t>(twin.local(result));
}

}  // namespace

void align_addresses(Task& task, const Twin& follower, const rules::Call& leaders,
                     rules::Call& followers) {
  space::AddressSpace& space = *task.process.space;
  if (!space.has_own_layouts()) return;
  for_each_address(leaders, followers, [&](uint64_t theirs, uint64_t& own) {
    if (space.of(task.leader()).has_address(theirs) && space.of(follower).has_address(own)) {
      own = theirs;
    }
  });
  align_stack_size(leaders, followers);
}

bool agrees_with_leader(AgreedCall& call, Twin& follower) {
  const rules::Call leaders = rules::Call::of(call.agreed());
  for (tasks::Feature* feature : call.world.features) {
    if (is_sensitive(call.row().call_class)) break;
    if (const auto approved = feature->take_approved_call(call.task, follower))
      return leaders.equals(*approved);
  }
  rules::Call own = rules::Call::of(call.capture_of(follower));
  rules::Call aligned = own;
  align_addresses(call.task, follower, leaders, aligned);
  if (!leaders.equals(aligned) ||
      call.agreed().names_monitor != call.capture_of(follower).names_monitor) {
    return false;
  }
  space::AddressSpace& space = *call.process.space;
  if (!space.has_own_layouts() || call.row().call_class == broker::Class::Memory) return true;
  for_each_address(leaders, own, [&](uint64_t theirs, uint64_t& address) {
    space.of(call.task.leader()).counterparts.erase(theirs);
    space.of(follower).counterparts[theirs] = address;
  });
  return true;
}

int64_t change_own_memory(World& world, Task& task, Twin& twin, int file) {
  if (file < 0) return run_alone(world, task, twin);
  const int64_t fd = tracee::lend_descriptor(twin.replica.lending_socket.get(), file, twin.tracee,
                                             task.process.space->hidden.mailbox(twin));
  if (broker::is_error(fd)) return fd;
  twin.tracee.edit_registers().orig_rax = SYS_mmap;  // The loan has taken its place.
  twin.tracee.edit_registers().r8 = fd;
  const int64_t result = run_alone(world, task, twin);
  twin.tracee.call(SYS_close, {static_cast<uint64_t>(fd)});
  return result;
}

Co<Outcome> change_each_memory(AgreedCall& call) {
  const bool maps_file = call.row().has(Role::Source);
  const UniqueFd file =
      maps_file ? copy_leader_fd(call.world, call.task, call.arg(Role::Source)) : UniqueFd();
  if (maps_file && !file) co_return -EBADF;
  Twin& leader = call.task.leader();
  const int64_t result = change_own_memory(call.world, call.task, leader);
  if (broker::is_error(result) && !leader.tracee.is_gone()) co_return result;

  // All replicas' tasks are one domain for good, since each unmaps its share when it likes.
  space::AddressSpace& space = *call.process.space;
  const space::Region* region = space.of(leader).layout.regions.find(leader.portable(result));
  if (call.does(Act::Map) && region != nullptr && region->sharing == space::Sharing::Anonymous) {
    space.layout.regions.add(*region);
  }
  for (Twin* follower : call.task.followers()) {
    const int64_t own = change_own_memory(call.world, call.task, *follower, file.get());
    if (!broker::is_error(result))
      space::require(*follower, own, "change memory as the leader did");
    call.own_results.at(follower->replica.index) = own;
  }
  co_return leader.portable(result);
}

}  // namespace tandem::lockstep
