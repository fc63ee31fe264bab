// Running, and answering calls. Tasks and signals are in thread_life.cc.
#include "ghumvee/features/replay/thread.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "broker/codec.h"
#include "broker/gate.h"
#include "broker/lock_word.h"
#include "broker/questions.h"
#include "broker/results.h"
#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/features/replay/own_calls.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/image/cpuid.h"

namespace tandem::replay {
namespace {

// Finds the end of an output buffer as IP-MON does, by writing to it.
class ProbedMemory final : public broker::ProgramMemory {
 public:
  explicit ProbedMemory(tracee::RemoteMemory& memory) : memory_(memory) {}

  size_t read(uint64_t address, void* to, size_t size) override {
    return memory_.read(address, to, size);
  }
  size_t write(uint64_t address, const void* from, size_t size) override {
    return memory_.write(address, from, size);
  }
  size_t writable(uint64_t address, size_t size) override {
    size_t done = 0;
    while (done < size && memory_.store(address + done, memory_.load<char>(address + done))) {
      done += broker::kPageBytes - (address + done) % broker::kPageBytes;
    }
    return std::min(done, size);
  }

 private:
  tracee::RemoteMemory& memory_;
};

}  // namespace

Halt Thread::run(Clock::duration patience) {
  if (halt_ != Halt::Ready) return halt_;
  if (std::exchange(is_interrupted_, false)) {
    tracee().edit_registers().rax = broker::disguised(number_);
    tracee().edit_registers().rip -= tracee::kSyscallBytes;
  }
  wait_mask_.reset();
  const Clock::time_point deadline = Clock::now() + patience;
  for (bool goes_on = true; goes_on;) {
    tracee().resume();
    std::optional<tracee::Stop> stop = sandbox_.await(tracee().tid(), deadline);
    if (!stop) {
      tracee().interrupt();
      stop = sandbox_.reaper.wait_for(tracee().tid());
    }
    goes_on = on_stop(*stop);
    if (goes_on && Clock::now() > deadline) return halt_ = Halt::Hang;
  }
  return halt_;
}

bool Thread::run_to_preemption(Clock::duration cpu_time) {
  const auto end = tracee::cpu_time_of(process_->pid) + cpu_time;
  while (run(cpu_time) == Halt::Hang && tracee::cpu_time_of(process_->pid) < end)
    halt_ = Halt::Ready;
  if (halt_ == Halt::Call) answer(broker::kRestartAlways);
  return halt_ == Halt::Hang || halt_ == Halt::Ready;
}

// True if the thread goes on.
bool Thread::on_stop(tracee::Stop stop) {
  tracee().note(stop);
  if (stop.is_death()) {
    process_->threads.erase(stop.tid);
    halt_ = Halt::Gone;
  } else if (stop.is_call_entry()) {
    on_call();
  } else if (stop.is_signal() && !(stop.signal() == SIGTRAP && on_trap())) {
    halt_ = Halt::Signal;
  }
  return halt_ == Halt::Ready;
}

void Thread::on_call() {
  tracee::Registers registers = tracee().registers();
  number_ =
      registers.rip == memory_->gate ? registers.orig_rax >> 32U : tracee::number_in(registers);
  arguments_ = tracee::arguments_in(registers);
  captured_.reset();
  // Through a 32-bit entry the number would mean another call.
  if (!tracee().is_native_call()) return answer(-ENOSYS);
  if (memory_->gate == 0) inject_at(registers.rip - tracee::kSyscallBytes);
  if (registers.rip == memory_->gate) {
    registers.rip = registers.rcx = tracee().memory().load<uint64_t>(registers.gs_base + CELL_RCX);
    registers.orig_rax = number_;
    tracee().edit_registers() = registers;
  }
  halt_ = Halt::Call;
  if (changes_lock_word(row()) && next_recorded != &row()) change_lock_word();
}

void Thread::change_lock_word() {
  tracee::RemoteMemory memory = tracee().memory();
  ProbedMemory probed(memory);
  if (const int64_t error = broker::check_lock_word(arguments_[0], probed)) return answer(error);
  const broker::LockChange change =
      broker::change_of_lock(row().act, memory.load<uint32_t>(arguments_[0]), recorded_tid);
  memory.store(arguments_[0], change.word);
  if (change.result) return answer(*change.result);
  arguments_ = broker::wait_for_lock(arguments_, change.word);
  waits_for_lock_ = true;
}

bool Thread::on_trap() {
  const auto trap = memory_->traps.find(tracee().registers().rip - 1);
  if (trap == memory_->traps.end()) return false;
  tracee::Registers& registers = tracee().edit_registers();
  registers.rip = twin_.local(trap->second.resume);
  if (trap->second.is_cpuid == 0) return true;

  const auto known =
      sandbox_.cpuid_answers.find({registers.rax, image::subleaf_of(registers.rax, registers.rcx)});
  std::tie(registers.rax, registers.rbx, registers.rcx, registers.rdx) =
      std::tuple_cat(known != sandbox_.cpuid_answers.end()
                         ? known->second
                         : image::replicated_cpuid(registers.rax, registers.rcx).words());
  return true;
}

void Thread::cut_count_as_in(const recording::Record& record) {
  if (record.row != &row() || !takes_fd_sets(row())) return;
  const auto recorded = static_cast<int32_t>(
      broker::parse_enter(row(), record.payload).arguments[0].word.value_or(0));
  most_bits_ = std::max(recorded, FD_SETSIZE);
}

const lockstep::Captured& Thread::capture(bool probes) {
  tracee::RemoteMemory plain = tracee().memory();
  ProbedMemory probed(plain);
  Arguments arguments = arguments_;
  if (takes_fd_sets(row())) arguments[0] = std::min(static_cast<int32_t>(arguments[0]), most_bits_);
  return captured_.emplace(probes ? static_cast<broker::ProgramMemory&>(probed) : plain,
                           twin_.replica.window, number_, arguments);
}

bool Thread::take_outputs(ByteView payload) {
  const std::vector<std::string_view> outputs = broker::parse_result(payload);
  broker::Capture& call = **captured_;
  // An earlier release may have recorded fewer.
  bool fits = outputs.size() <= call.outputs.size();
  for (size_t at = 0; at < call.outputs.size(); ++at) {
    broker::Output& output = call.outputs[at];
    const std::string_view bytes = at < outputs.size() ? outputs[at] : std::string_view();
    output.filled = std::min<uint64_t>(bytes.size(), output.capacity);
    fits = fits && output.filled == bytes.size();
    bytes.copy(reinterpret_cast<char*>(output.data), output.filled);
    if (output.kind != broker::Kind::EpollEvents) continue;
    for (epoll_event& event : std::span(reinterpret_cast<epoll_event*>(output.data),
                                        output.filled / sizeof(epoll_event))) {
      const auto own = memory_->epoll_cookies.find(uint64_t{event.data.u64});
      if (own != memory_->epoll_cookies.end()) event.data.u64 = own->second;
    }
  }
  broker::translate_addresses(call, [this](uint64_t word) { return twin_.local(word); });
  return fits;
}

int64_t Thread::deliver_outputs(int64_t result) {
  tracee::RemoteMemory memory = tracee().memory();
  return broker::deliver_outputs(**captured_, memory, result);
}

void Thread::answer(int64_t result) {
  if (std::exchange(waits_for_lock_, false)) result = broker::result_after_wait(result);
  is_interrupted_ = broker::is_restart(result);
  if (captured_ && (result == -EINTR || (is_interrupted_ && result != broker::kRestartAlways)))
    wait_mask_ = captured_->wait_mask();
  captured_.reset();
  tracee::Registers& registers = tracee().edit_registers();
  registers.rax = result;
  registers.orig_rax = tracee::kNoCall;
  halt_ = Halt::Ready;
}

void Thread::inject_at(uint64_t address) { tracee().inject_at(injection_site_ = address); }

// Other code at that address could make any call, which would be taken for the injected one.
void Thread::start_call(uint64_t number, const Arguments& arguments) {
  constexpr uint16_t kSyscall = 0x050f;
  if (tracee().memory().load<uint16_t>(injection_site_) != kSyscall && !tracee().is_gone())
    throw Error("the replayed program has overwritten the gate");
  tracee().start_call(number, arguments);
}

int64_t Thread::call(uint64_t number, const Arguments& arguments) {
  start_call(number, arguments);
  return tracee().finish_call();
}

uint64_t Thread::mailbox() {
  constexpr uint64_t kBelowRedZone = 512;
  return memory_->gate != 0 ? broker::align_up(memory_->gate, broker::kPageBytes)
                            : tracee().registers().rsp - kBelowRedZone;
}

uint64_t Thread::post(const std::string& text) {
  tracee().memory().write(mailbox(), text.c_str(), text.size() + 1);
  return mailbox();
}

int64_t Thread::map_file(uint32_t slot, Arguments arguments) {
  const std::string path = sandbox_.files.proc_path(slot);
  const int64_t fd = call(SYS_open, {post(path), O_RDONLY});
  if (fd < 0) return fd;
  arguments[4] = fd;
  const int64_t result = call(SYS_mmap, arguments);
  call(SYS_close, {arguments[4]});
  return result;
}

std::vector<report::Frame> Thread::frames() {
  if (halt_ == Halt::Gone) return {};
  tracee::Registers registers = tracee().registers();
  // libc's unwind table ends before the instruction that makes a thread.
  if (halt_ == Halt::Call && row().act == broker::Act::Clone)
    registers.rip -= tracee::kSyscallBytes + 1;
  // libdw ignores files that the map calls deleted, as it does all in memory.
  std::string maps = read_file(tracee().proc_path("maps"));
  constexpr std::string_view kDeleted = " (deleted)";
  for (size_t at = 0; (at = maps.find(kDeleted, at)) != std::string::npos;)
    maps.erase(at, kDeleted.size());
  return report::frames_of(
      raw(tracee().tid()), std::move(maps), registers,
      [this](uint64_t address, uint64_t& word) {
        return tracee().memory().read(address, &word, sizeof word) == sizeof word;
      },
      [this](std::string_view name) { return sandbox_.files.open_mapped(name); });
}

report::Account Thread::account() {
  report::Account account;
  account.replica = static_cast<int>(twin_.replica.index);
  if (halt_ == Halt::Call) {
    account.row = capture(true)->row;
    account.payload = captured_->payload();
  } else if (halt_ == Halt::Signal) {
    account.happened = lockstep::crash_text(tracee().signal_info());
  } else {
    account.happened = halt_ == Halt::Gone ? "was killed" : "was running and had made no call";
  }
  account.backtrace = backtrace();
  return account;
}

}  // namespace tandem::replay
