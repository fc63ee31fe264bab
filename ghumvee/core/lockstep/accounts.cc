#include "ghumvee/core/lockstep/accounts.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>

#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::lockstep {
namespace {

using report::Account;
using tasks::Arrival;

constexpr uint64_t kSampledStackBytes = 256 << 10;

// A divergence must be reported even if there is no descriptor to name its frames with.
std::string maps_of(const Twin& twin) try {
  return read_file(twin.tracee.proc_path("maps"));
} catch (const Error&) {
  return {};
}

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
    account.find_backtrace = sample_stack(twin, twin.tracee.registers());
  } else if (state.busy != 0) {
    describe_call(account, arrival == Arrival::Call
                               ? Captured(twin, tracee::number_in(twin.tracee.registers()),
                                          own_arguments(twin))
                               : Captured(twin, state.number, state.frame.arguments()));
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
  if (record.is_latest || header.route >= broker::Route::Confirm) return;
  tracee::Registers site{};
  site.rip = task.leader().local(header.value);
  leader.find_backtrace = sample_stack(task.leader(), site);
}

}  // namespace

std::function<std::vector<report::Frame>()> sample_stack(const Twin& twin,
                                                         const tracee::Registers& registers) {
  std::vector<uint64_t> words(kSampledStackBytes / sizeof(uint64_t));
  const uint64_t start = broker::align_down(registers.rsp, sizeof(uint64_t));
  const size_t bytes = broker::belongs_to_monitor(twin.replica.window, {start, kSampledStackBytes})
                           ? 0
                           : twin.tracee.memory().read(start, words.data(), kSampledStackBytes);
  words.resize(bytes / sizeof(uint64_t));
  return [=, words = std::move(words), tid = raw(twin.tracee.tid()), maps = maps_of(twin)] {
    const auto read_word = [&](uint64_t address, uint64_t& word) {
      const uint64_t index = (address - start) / sizeof word;
      if (index < words.size()) word = words[index];
      return index < words.size();
    };
    return report::frames_of(tid, maps, registers, read_word);
  };
}

tracee::Registers registers_in(const broker::Frame& frame) {
  tracee::Registers registers{};
  registers.rip = frame.rip;
  registers.rsp = frame.rsp;
  registers.rbp = frame.rbp;
  registers.rbx = frame.rbx;
  registers.r12 = frame.r12;
  registers.r13 = frame.r13;
  registers.r14 = frame.r14;
  registers.r15 = frame.r15;
  return registers;
}

std::unique_ptr<Captured> staged_call(const Task& task, const Twin& twin) {
  const broker::TaskState state = task.state_in(twin);
  return std::make_unique<Captured>(twin, state.number, state.frame.arguments());
}

std::vector<report::Frame> frames_of_call(const Task& task, const Twin& twin) {
  return sample_stack(twin, registers_in(task.state_in(twin).frame))();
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
    if (offends && !remark.empty()) account.happened = remark;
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
