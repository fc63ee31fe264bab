#include "ghumvee/features/delivery/couriers.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>
#include <thread>

#include "broker/questions.h"
#include "broker/results.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::delivery {
namespace {

using courier::Report;
using space::Companion;
using space::Twin;
using tasks::Process;
using tasks::Task;

// A courier costs about as much as this many lockstep calls, which short processes are spared.
constexpr uint32_t kCallsBeforeCourier = 16;
constexpr uint32_t kCallsAfterFailure = 4096;

Task* living_task_of(Process& process) {
  return process.life.is_ending() ? nullptr : process.living_task();
}

// The one call of this class that can merely ask is prlimit, which then has no input.
bool changes_rights(const broker::Capture& call) {
  return call.row->call_class == broker::Class::Credentials &&
         (call.row->runs == broker::Runs::Everywhere || call.inputs.size() != 0);
}

bool uses_courier(const broker::RouteTable& routes) {
  return std::ranges::any_of(broker::rows(), [&routes](const broker::Row& row) {
    return row.carried != broker::Carried::No &&
           std::ranges::any_of(routes.at(index_of(row)).by_kind, [](broker::Route route) {
             return route == broker::Route::Deferred || route == broker::Route::Confirm;
           });
  });
}

[[noreturn]] void stop_for_lost_append(tasks::World& world, const Companion& courier,
                                       const broker::Arguments& arguments) {
  const std::string path = read_link(courier.tracee.descriptor_path(arguments[0]));
  world.reporter.alert(
      "lost-append",
      fmt::format("an append to {} failed after the program had been told that it succeeded: {}. "
                  "Nothing that the program wrote after it has left. This is no divergence",
                  path, std::strerror(static_cast<int>(arguments[1]))));
  throw tasks::Stopped{kOwnError};
}

}  // namespace

Couriers::Couriers(tasks::World& world, loop::EventLoop& loop)
    : world_(world),
      backlogs_(loop,
                {.on_change =
                     [this] {
                       for (const auto& [pid, office] : offices_) {
                         if (office.memory) backlogs_.publish(office.memory->ledger());
                       }
                     },
                 .on_loss =
                     [this](const std::string& why) {
                       world_.reporter.warning(
                           "connection-reset",
                           "a connection was reset before it had taken all of its output: " + why);
                     }}) {}

// An exec leaves the post behind with the old address space.
Couriers::Office& Couriers::office_of(const Process& process) {
  Office& office = offices_[process.pid];
  if (office.space.lock() != process.space)
    office = {.space = process.space, .calls_to_wait = kCallsBeforeCourier};
  return office;
}

// A leader that is being replaced has no say.
uint32_t Couriers::voters() const {
  return world_.is_between_leaders() ? world_.followers() : world_.live_replicas();
}

loop::Co<std::optional<int64_t>> Couriers::before_call(Task& task, const broker::Capture& call) {
  const Office& office = office_of(task.process);
  if (office.memory && !may_overtake_output(*call.row) &&
      has_withheld_parcels(task, *office.memory)) {
    lockstep::violation(world_, task, task.leader(), "kept earlier output back from the courier");
    co_return broker::kRestartAlways;
  }
  if (backlogs_.empty()) co_return std::nullopt;
  co_return co_await respect_backlogs(backlogs_, task, call);
}

// IP-MON waits for the courier before other lockstep calls. A leader that did not could have agreed
// bytes sent after their descriptor has come to mean something else.
bool Couriers::has_withheld_parcels(const Task& task, const PostMemory& memory) const {
  const std::optional<uint32_t> channel = channel_of(task, memory.post());
  if (!channel || !world_.options.has(config::Guard::ParcelOrder)) return false;
  const uint64_t delivered = memory.post().delivered(*channel);
  // All followers must say so, since one of several could be lying.
  return !task.followers().empty() && std::ranges::all_of(task.followers(), [&](const Twin* twin) {
    return memory.post().outbox(twin->replica.index, *channel).head > delivered &&
           task.state_in(*twin).sent_before_lockstep > delivered;
  });
}

void Couriers::after_call(Task& task, const broker::Capture& call, int64_t result) {
  Office& office = office_of(task.process);
  // One courier cannot act for threads that are confined differently.
  if (call.row->act == broker::Act::ConfineThread && result == 0 && task.process.tasks.size() > 1)
    office.is_barred = true;
  // The next one gets the new rights and limits from the leader.
  if (office.is_barred || (changes_rights(call) && !broker::is_error(result)))
    return before_end_of_program(task);
  const bool wants_courier = task.process.domain->state().notes.at(task.id).wants_courier;
  // A server is no short process, and is still small enough to be cloned cheaply.
  const bool becomes_server = call.row->act == broker::Act::Listen && result == 0 &&
                              uses_courier(world_.options.policy.routes);
  if (office.courier || task.process.has_own_files || world_.is_between_leaders()) return;
  if (!becomes_server && (!wants_courier || --office.calls_to_wait != 0)) return;
  if (!office.memory) office.memory = PostMemory::open(world_, task);
  if (!office.memory || !start_courier(task, office)) office.calls_to_wait = kCallsAfterFailure;
}

bool Couriers::start_courier(Task& task, Office& office) {
  office.memory->set_voters(voters());
  backlogs_.publish(office.memory->ledger());
  office.is_unanswered = false;
  office.courier = launch_courier(world_, task, *office.memory);
  return office.courier != nullptr;
}

// Processes that share descriptors may exec and end one by one, so they do without a courier.
void Couriers::on_clone(Task& parent, Task& child, const clone_args& request) {
  if ((request.flags & CLONE_THREAD) != 0) return;
  Office& office = office_of(parent.process);
  if (office.memory && (request.flags & CLONE_VM) == 0) PostMemory::disown(child);
  if ((request.flags & CLONE_FILES) == 0) return;
  office.is_barred = office_of(child.process).is_barred = true;
}

// An exec would copy a descriptor table that is shared, and leave the record locks behind.
void Couriers::before_end_of_program(Task& task) {
  dismiss(recall(office_of(task.process)), task.leader());
}

bool Couriers::on_request(Task& task, Twin& twin, broker::Request request) {
  Office& office = office_of(task.process);
  if (request != broker::Request::Courier || !twin.replica.leads() || !office.memory) return false;
  const bool can_start = !task.process.life.is_ending() && !task.process.life.is_executing();
  if (!office.courier && can_start && !start_courier(task, office) && !twin.tracee.is_gone())
    throw Error("cannot start a courier: the kernel refuses the program another process");
  twin.tracee.return_from_call(0);
  return true;
}

// The parcel is made from ghumvee's own copy, since the leader can change the stream after a
// ruling.
bool Couriers::on_approval(Task& task, const Twin& follower, const broker::RecordHeader& enter,
                           const rules::Call& call) {
  if ((enter.flags & broker::kForCourier) == 0) return true;
  std::vector<broker::Input> inputs;
  inputs.reserve(call.inputs.size());
  for (const rules::Piece& piece : call.inputs) {
    inputs.push_back({reinterpret_cast<const std::byte*>(piece.bytes.data()),
                      static_cast<uint32_t>(piece.bytes.size()), piece.arg, piece.part,
                      piece.faulted});
  }
  const std::optional<broker::Parcel> parcel =
      broker::wrap(*call.row, call.arguments, inputs, enter);
  const PostMemory* memory = office_of(task.process).memory.get();
  const broker::Route permitted = world_.options.policy.routes.at(enter.row).route(enter.kinds);
  const bool is_sound = parcel && memory != nullptr && enter.route >= permitted &&
                        memory->post().has_room(follower.replica.index, 0, *parcel);
  if (is_sound) memory->post().put(follower.replica.index, 0, *parcel);
  return is_sound;
}

void Couriers::on_excuse(Task& task, const Twin& follower, const broker::RecordHeader& enter) {
  const PostMemory* memory = office_of(task.process).memory.get();
  if ((enter.flags & broker::kForCourier) == 0 || memory == nullptr) return;
  if (const std::optional<uint32_t> channel = channel_of(task, memory->post())) {
    memory->copy_parcel(task.leader().replica.index, follower.replica.index, *channel,
                        enter.detail * broker::kParcelAlignment);
  }
}

bool Couriers::owns(tracee::RealPid pid) const {
  return std::ranges::any_of(offices_, [pid](const auto& entry) {
    return entry.second.courier && entry.second.courier->pid() == pid;
  });
}

void Couriers::on_stop(tracee::Stop stop) {
  auto& [pid, office] = *std::ranges::find_if(offices_, [&stop](const auto& entry) {
    return entry.second.courier && entry.second.courier->pid() == stop.tid;
  });
  Companion& courier = *office.courier;
  courier.tracee.note(stop);
  if (stop.is_exit() || stop.is_death()) {
    office.courier.reset();
    world_.reporter.alert("courier-died",
                          fmt::format("the courier of process {} has died, so the replicas are "
                                      "stopped. This is no divergence",
                                      raw(pid)));
    throw tasks::Stopped{kOwnError};
  }
  if (answer(office, stop)) return;
  Process& process = world_.processes.at(pid);
  if (living_task_of(process) == nullptr) return office.courier.reset();
  judge_dissent(process, tracee::arguments_in(courier.tracee.registers())[0]);
  look();
  courier.tracee.return_from_call(0);
  office.is_unanswered = false;
}

bool Couriers::answer(Office& office, tracee::Stop stop) {
  Companion& courier = *office.courier;
  tracee::Tracee& tracee = courier.tracee;
  if (stop.is_signal() && tracee.signal_info().si_code > 0) kill(raw(courier.pid()), SIGKILL);
  // It takes no signal, not even SIGSTOP, since ghumvee sometimes waits for it.
  if (!stop.is_call_entry()) {
    tracee.resume();
    return true;
  }
  const broker::Arguments arguments = tracee::arguments_in(tracee.registers());
  const auto report = static_cast<Report>(arguments.back());
  if (tracee.is_known_gone()) return true;
  office.is_unanswered = true;
  if (report == Report::Dissent || report == Report::Nonsense) return false;
  if (report == Report::LostAppend) stop_for_lost_append(world_, courier, arguments);
  tracee.return_from_call(answer_report(backlogs_, courier, report, arguments));
  office.is_unanswered = false;
  return true;
}

// The followers' IP-MONs found the calls equal, so somebody has tampered with an outbox. Without a
// majority the first voter is blamed, which is the leader, since that gets inputs first.
void Couriers::judge_dissent(Process& process, uint32_t dissenters) {
  const uint32_t former_voters = offices_.at(process.pid).memory->ledger().voters;
  if (former_voters != voters()) return;
  const bool is_minority =
      dissenters != 0 && 2 * std::popcount(dissenters) < std::popcount(voters());
  const int blamed = std::countr_zero(is_minority ? dissenters : voters());
  Task& task = *living_task_of(process);
  lockstep::fail(world_, task, *task.twin_of(world_.replicas.at(blamed)), report::Reason::Violation,
                 "gave the courier other output than it had shown the other replicas");
}

void Couriers::attend_while(Office& office, const std::function<bool()>& condition) {
  const Clock::time_point deadline = Clock::now() + world_.options.rendezvous_timeout;
  while (condition() && Clock::now() < deadline) {
    office.memory->wake_courier();
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    const std::optional<tracee::Stop> stop = office.courier->tracee.pause();
    if (!stop || !answer(office, *stop)) return;
  }
}

std::unique_ptr<Companion> Couriers::recall(Office& office) {
  if (!office.courier) return nullptr;
  broker::Ledger& ledger = office.memory->ledger();
  ledger.is_open = false;
  attend_while(office, [&ledger] { return ledger.is_busy.load(); });
  if (ledger.is_busy)
    throw Error("a courier has died or hung in the middle of a call; the replicas were stopped");
  office.memory->wake_leaders();
  office.calls_to_wait = kCallsBeforeCourier;
  office.awaited_since.reset();
  return std::move(office.courier);
}

bool Couriers::let_go(Process& process) {
  const auto found = offices_.find(process.pid);
  if (found == offices_.end()) return true;
  Office& office = found->second;
  if (office.courier) {
    office.memory->set_voters(voters());
    // An heir must know the fate of all that it has sent, so the other followers must catch up.
    const bool is_busy = process.life.is_ending() ? office.memory->has_agreed_parcels()
                                                  : office.memory->has_any_parcels();
    if (!office.awaited_since) office.awaited_since = Clock::now();
    if (is_busy && Clock::now() - *office.awaited_since > 2 * world_.options.rendezvous_timeout)
      throw Error("a courier has not finished its work; the replicas were stopped");
    if (is_busy) {
      // A replica may have been killed on its way to waking the courier.
      office.memory->wake_courier();
      return false;
    }
    recall(office);
    // Its leader may have died before it could see that, or have been outvoted.
    if (process.domain)
      process.domain->state().hand_overs.finish(
          office.memory->post().bells().handed_over.load().number);
  }
  if (!process.life.is_ending()) return true;
  offices_.erase(found);
  note_closed_sockets();
  return true;
}

void Couriers::note_closed_sockets() {
  if (backlogs_.empty()) return;
  std::set<Backlogs::Socket> held;
  for (auto& [pid, process] : world_.processes) {
    const Task* task = living_task_of(process);
    if (task == nullptr) continue;
    const tracee::Tracee& leader = task->leader().tracee;
    for (const int fd : descriptors_in(leader.proc_path("fd")))
      held.insert(socket_behind(leader.descriptor_path(fd)));
  }
  backlogs_.note_closes([&held](Backlogs::Socket socket) { return held.contains(socket); });
}

bool Couriers::has_work(const Process& process) const {
  const auto found = offices_.find(process.pid);
  return found != offices_.end() && found->second.memory && found->second.memory->has_any_parcels();
}

void Couriers::look() {
  for (const auto& [pid, office] : offices_) {
    if (office.memory) office.memory->set_voters(voters());
  }
  backlogs_.expire(Clock::now());
  if (std::exchange(had_backlogs_, !backlogs_.empty())) world_.poke_all();
}

// A courier may wait for one that is earlier in line, and in vain if that has stopped for good.
void Couriers::on_end() {
  std::multimap<uint64_t, Office*> line;
  for (auto& [pid, office] : offices_) {
    if (office.courier) line.emplace(office.memory->post().bells().comes_after, &office);
  }
  bool has_any_stopped = false;
  for (const auto& [comes_after, office] : line) {
    const PostMemory* memory = office->memory.get();
    try {
      if (!office->is_unanswered && (comes_after == 0 || !has_any_stopped))
        attend_while(*office, [memory] { return memory->has_agreed_parcels(); });
    } catch (const tasks::Stopped&) {  // NOLINT(bugprone-empty-catch)
      // A lost append has been reported, and the replicas are gone already.
    } catch (const Error& error) {
      world_.reporter.alert("connection-reset", error.what());
    }
    has_any_stopped = has_any_stopped || office->is_unanswered;
  }
  offices_.clear();
  backlogs_.finish();
}

}  // namespace tandem::delivery
