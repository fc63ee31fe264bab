#include "ghumvee/core/lockstep/accounts.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>

#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/formats/report/value_text.h"

namespace tandem::lockstep {
namespace {

using report::Account;
using tasks::Arrival;

void describe_call(Account& account, const Captured& call) {
  account.row = call->row;
  account.payload = call.payload();
}

Account account_of(Task& task, Twin& twin) {
  Account account;
  account.replica = static_cast<int>(twin.replica.index);
  account.pid = raw(twin.process);
  const broker::TaskState state = task.process.space ? task.state_in(twin) : broker::TaskState{};
  const Arrival arrival = task.arrival_of(twin);
  if (arrival == Arrival::Fault) {
    account.happened = crash_text(twin.tracee.signal_info());
    account.has_failed = true;
    account.find_backtrace = sample_stack(twin, twin.tracee.registers(), has_jumped_wild(twin));
  } else if (state.busy != 0) {
    const bool is_in_lockstep = arrival == Arrival::Call;
    const Captured call =
        is_in_lockstep
            ? Captured(twin, tracee::number_in(twin.tracee.registers()), own_arguments(twin))
            : Captured(twin, state.number, state.frame.arguments());
    if (!is_in_lockstep && state.is_flipped) broker::flip_first_byte(*call);
    describe_call(account, call);
    account.find_backtrace = sample_stack(twin, registers_in(state.frame));
  } else {
    account.happened = "was running and had made no call";
  }
  return account;
}

// The leader may be far ahead, so what it did at this point is read from the stream.
void take_from_stream(Account& leader, Task& task, const tasks::StreamRecord& record,
                      const Account& follower, uint64_t earlier_bytes) {
  const broker::RecordHeader& header = record.header;
  if (header.type != broker::RecordType::Enter || header.row >= broker::rows().size()) return;
  leader.row = &broker::rows()[header.row];
  // The fragments that came before were the same as the follower's.
  leader.payload = follower.payload;
  leader.payload.resize(std::min<uint64_t>(earlier_bytes, follower.payload.size()));
  leader.payload.insert(leader.payload.end(), record.payload.begin(), record.payload.end());
  leader.happened.clear();
  if (header.route == broker::Route::Relaxed)
    leader.happened = "this call is relaxed, so it may have run";
  leader.has_failed = false;
  if (!record.is_latest && header.route < broker::Route::Confirm)
    leader.find_backtrace = noted_stack(task, header);
}

std::string cause_of_delay(const Twin& twin) {
  // ghumvee may have stopped the leader by now, and one that a signal has stopped is never late.
  if (twin.replica.leads()) return "is late, because it is still computing or gets no core";
  switch (tracee::state_of(twin.tracee.tid())) {
    case 'T':
    case 't': return "is late, because a signal has stopped it";
    case 'D': return "is late, because it waits for a disk or is frozen";
    case 'R': return "is late, because it is still computing or gets no core";
    default: return "is late";
  }
}

}  // namespace

std::unique_ptr<Captured> staged_call(const Task& task, const Twin& twin) {
  const broker::TaskState state = task.state_in(twin);
  return std::make_unique<Captured>(twin, state.number, state.frame.arguments());
}

std::vector<report::Frame> frames_of_call(const Task& task, const Twin& twin) {
  return sample_stack(twin, registers_in(task.state_in(twin).frame))();
}

bool has_jumped_wild(Twin& twin) {
  const siginfo_t fault = twin.tracee.signal_info();
  return fault.si_signo == SIGSEGV &&
         reinterpret_cast<uint64_t>(fault.si_addr) == twin.tracee.registers().rip;
}

void tell_who_is_late(std::vector<Account>& accounts, Task& task, Offenders apart) {
  const auto waits = [&task](const Twin* follower) {
    return task.arrival_of(*follower) != Arrival::None ||
           task.stream()->awaits_call(follower->replica.index);
  };
  const bool is_leader_late = task.arrival_of(task.leader()) == Arrival::None &&
                              std::ranges::any_of(task.followers(), [&](const Twin* follower) {
                                return (apart & bit_of(*follower)) != 0 && waits(follower) &&
                                       task.stream()->followers_have_reached(task.stream()->head());
                              });
  for (size_t index = 0; index < accounts.size(); ++index) {
    const Twin& twin = *task.crew.at(index);
    Account& account = accounts[index];
    const bool is_late = is_leader_late ? twin.replica.leads() : (apart & bit_of(twin)) != 0;
    if (!is_late || account.has_failed) continue;
    account.row = nullptr;
    account.happened = cause_of_delay(twin);
    account.has_failed = true;
  }
}

std::string crash_text(const siginfo_t& fault) {
  return fmt::format("crashed with {} at {}", report::signal_name(fault.si_signo), fault.si_addr);
}

std::vector<Account> gather_accounts(Task& task, Offenders offenders, const std::string& remark) {
  const uint32_t first_offender = std::countr_zero(offenders);
  const bool leader_offends = (offenders & bit_of(task.leader())) != 0;
  const tasks::Domain* domain = task.stream().get();
  std::vector<Account> accounts;
  for (Twin* twin : task.crew) {
    const uint32_t replica = twin->replica.index;
    const bool offends = (offenders & bit_of(*twin)) != 0;
    if (domain != nullptr && !twin->replica.leads() && !leader_offends && !offends &&
        domain->cursor(replica) != domain->cursor(first_offender)) {
      const bool is_past = domain->cursor(replica) > domain->cursor(first_offender);
      Account& account = accounts.emplace_back();
      account.replica = static_cast<int>(replica);
      account.pid = raw(twin->process);
      account.happened = is_past ? "agreed with the leader" : "had not come this far";
      continue;
    }
    Account& account = accounts.emplace_back(account_of(task, *twin));
    if (offends && !remark.empty()) {
      account.happened = remark;
      account.has_failed = true;
    }
    if (domain == nullptr || twin->replica.leads() || replica != first_offender) continue;
    if (const auto record = domain->next_record(replica);
        record && record->header.task == task.id) {
      const broker::TaskState state = task.state_in(*twin);
      take_from_stream(accounts.front(), task, *record, account,
                       state.request == broker::Request::Mismatch ? state.request_value : 0);
    }
  }
  return accounts;
}

}  // namespace tandem::lockstep
