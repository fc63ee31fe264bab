// One real thread of a replay. It stands still unless `run` is in progress, and no call of its
// runs unless ghumvee makes it.
#pragma once

#include <linux/sched.h>

#include "ghumvee/core/lockstep/captured.h"
#include "ghumvee/core/space/crew.h"
#include "ghumvee/features/replay/sandbox.h"
#include "ghumvee/formats/recording/reader.h"
#include "ghumvee/platform/image/bytes.h"

namespace tandem::replay {

using broker::Arguments;
using recording::ByteView;

enum class Halt : uint8_t { Ready, Call, Signal, Hang, Gone };

// What ghumvee keeps for an address space.
struct Memory {
  std::map<uint64_t, recording::RewriteNote::Trap> traps;  // By local address.
  std::map<uint64_t, uint64_t> epoll_cookies;              // By the recorded ones.
  uint64_t gate = 0;                                       // Where stubs arrive, if it has any.
  uint64_t heap_end = 0;
  std::string executable;
};

class Thread {
 public:
  // Takes over a process of `Sandbox::spawn`, and runs its exec. Throws Error if that fails.
  Thread(Sandbox& sandbox, const space::Replica& replica, std::shared_ptr<SandboxProcess> process,
         const std::string& name);
  // Makes the task that the parent's pending call asks for.
  Thread(Thread& parent, const recording::CloneNote& child);

  [[nodiscard]] Sandbox& sandbox() { return sandbox_; }
  [[nodiscard]] space::Twin& twin() { return twin_; }
  [[nodiscard]] tracee::Tracee& tracee() { return twin_.tracee; }
  [[nodiscard]] Memory& memory() { return *memory_; }
  [[nodiscard]] Halt halt() const { return halt_; }

  // To its next call or signal, if it is not there yet.
  Halt run(Clock::duration patience);
  // For a signal that came without a call. It stops short of a call that it reaches sooner.
  bool run_to_preemption(Clock::duration cpu_time);

  // The pending call.
  [[nodiscard]] uint64_t number() const { return number_; }
  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  [[nodiscard]] const broker::Row& row() const { return broker::find_row(number_, arguments_); }
  // Has the captures that follow read no more bits of a select than the recorded call has.
  void cut_count_as_in(const recording::Record& record);
  // Reads it anew. Only with `probes` does it find out which buffers are not writable.
  const lockstep::Captured& capture(bool probes = false);
  [[nodiscard]] const lockstep::Captured& captured() const { return *captured_; }
  [[nodiscard]] clone_args clone_request();

  // Puts the outputs of a Result record into the captured call. False if they do not fit.
  bool take_outputs(ByteView payload);
  int64_t deliver_outputs(int64_t result = 0);
  // Ends the call without running it. The kernel's codes for a restart work as they would.
  void answer(int64_t result);
  // Lets the kernel run it as it is.
  void let_through() { halt_ = Halt::Ready; }
  // Runs an exec, and gives its result.
  int64_t exec();
  // Runs set_tid_address or set_robust_list in thought only: the kernel would act out of turn.
  void note_thread_word();
  // `tid` is the recorded one.
  void release_thread_words(int32_t tid);
  void exit();

  [[nodiscard]] bool catches(int signal);
  // Goes to the first instruction of the handler, if there is one.
  void take_signal(siginfo_t info);
  // At Halt::Signal.
  void accept_signal(int signal);
  void drop_signal() { halt_ = Halt::Ready; }

  // Makes a call in its name, from the `syscall` instruction at this address.
  void inject_at(uint64_t address);
  void start_call(uint64_t number, const Arguments& arguments);
  int64_t call(uint64_t number, const Arguments& arguments);
  // Maps a file of the recording with these arguments, whatever their descriptor.
  int64_t map_file(uint32_t slot, Arguments arguments);
  // Memory that injected calls can use.
  [[nodiscard]] uint64_t mailbox();
  // Puts a short string there, and returns its address.
  uint64_t post(const std::string& text);

  [[nodiscard]] std::vector<report::Frame> frames();
  [[nodiscard]] std::vector<std::string> backtrace() { return lines_of(frames()); }
  [[nodiscard]] report::Account account();

  int32_t recorded_tid = 0;
  // A recording has a call on a lock word only if the tandem that made it refused those.
  const broker::Row* next_recorded = nullptr;

 private:
  bool on_stop(tracee::Stop stop);
  bool on_trap();
  void on_call();
  void change_lock_word();
  void enter_handler(int signal, tracee::SignalSet mask, tracee::SignalSet mask_after);

  Sandbox& sandbox_;
  std::shared_ptr<SandboxProcess> process_;
  std::shared_ptr<Memory> memory_;
  space::Twin twin_;
  Halt halt_ = Halt::Ready;

  uint64_t injection_site_ = 0;
  uint64_t number_ = 0;
  Arguments arguments_{};
  int32_t most_bits_ = INT32_MAX;
  std::optional<lockstep::Captured> captured_;
  bool is_interrupted_ = false;                 // The answer was a code for a restart.
  std::optional<tracee::SignalSet> wait_mask_;  // In force when the call was interrupted.
  bool waits_for_lock_ = false;
  uint64_t clear_tid_ = 0;
  uint64_t robust_list_ = 0;
};

}  // namespace tandem::replay
