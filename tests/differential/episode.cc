#include "tests/differential/episode.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "broker/questions.h"
#include "broker/results.h"
#include "ghumvee/platform/base/error.h"
#include "tests/differential/generator.h"

extern "C" char data_start, end;

namespace tandem::differential {
namespace {

constexpr int kCallsInEpisode = 36;
constexpr int kTranscriptFd = 99;

int wake_up_signal() { return SIGRTMAX - 1; }

// It lies outside the memory that is compared.
volatile uint64_t* caught_signals = nullptr;

constexpr uint64_t bit_of(int signal) { return uint64_t{1} << (signal - 1); }

// The child of a clone may share the stack, so it ends without touching that.
int64_t make_call(const broker::Row& row, const broker::Arguments& arguments) {
  int64_t result = row.number;
  register uint64_t fourth asm("r10") = arguments[3];
  register uint64_t fifth asm("r8") = arguments[4];
  register uint64_t sixth asm("r9") = arguments[5];
  asm volatile(
      "syscall; test %%ebx, %%ebx; jz 1f; test %%rax, %%rax; jnz 1f;"
      "mov %[exit], %%eax; xor %%edi, %%edi; syscall; 1:"
      : "+a"(result)
      : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth),
        "r"(sixth), "b"(int{row.act == broker::Act::Clone}), [exit] "i"(SYS_exit)
      : "rcx", "r11", "cc", "memory");
  return result;
}

// The program's static data and its heap, which no call is given.
class OtherMemory {
 public:
  void take_picture() {
    size_t used = 0;
    for (const std::span<char> part : parts())
      used +=
          std::string_view(part.data(), part.size()).copy(&picture_[used], picture_.size() - used);
  }
  [[nodiscard]] bool has_changed() const {
    const auto [data, heap] = parts();
    return !std::ranges::equal(data, picture_.first(data.size())) ||
           !std::ranges::equal(heap, picture_.subspan(data.size(), heap.size()));
  }

 private:
  static std::array<std::span<char>, 2> parts() {
    return {std::span(&data_start, &end), std::span(heap_start, static_cast<char*>(sbrk(0)))};
  }

  static inline char* heap_start = static_cast<char*>(sbrk(0)) - mallinfo2().arena;
  std::span<char> picture_ = map_memory(4 << 20, PROT_READ | PROT_WRITE);
};

class Episode {
 public:
  Episode(const Belongings& belongings, Dice dice, Arena& arena, long least_alarm_ms)
      : dice_(dice), arena_(arena), scene_(belongings), least_alarm_ms_(least_alarm_ms) {
    sigevent wake_up{};
    wake_up.sigev_signo = wake_up_signal();
    checked(timer_create(CLOCK_MONOTONIC, &wake_up, &alarm_), "make a timer");
    timer_t for_calls{};
    checked(timer_create(CLOCK_MONOTONIC, nullptr, &for_calls), "make a timer");
  }

  void run(const std::vector<const Subject*>& subjects) {
    for (const Subject* subject : subjects) prepare_for(*subject->row);
    // A call that waits costs a tenth of a second.
    for (int left = kCallsInEpisode; left > 0; --left) {
      const Subject& subject = *subjects[left % subjects.size()];
      if (!have_waited_.contains(&subject) && !ends_task(*subject.row)) try_call(subject);
    }
    // These come when the kernel finds the time.
    const uint64_t untimely =
        bit_of(SIGIO) | bit_of(SIGURG) | bit_of(SIGCHLD) | bit_of(wake_up_signal());
    transcript_ += scene_.describe();
    transcript_ += fmt::format("signals {:x}\n", *caught_signals & ~untimely);
    for (const Subject* subject : subjects) {
      if (ends_task(*subject->row)) try_call(*subject);
    }
    flush();
  }

 private:
  void flush() {
    checked(write(kTranscriptFd, transcript_.data(), transcript_.size()), "write the transcript");
    transcript_.clear();
  }

  static void prepare_for(const broker::Row& row) {
    if (row.act == broker::Act::Reap) {
      const pid_t child = checked(fork(), "fork");
      if (child == 0) _exit(7);
      siginfo_t ended{};
      while (waitid(P_PID, child, &ended, WEXITED | WNOWAIT) != 0) {
      }
    } else if (row.act == broker::Act::TakeSignal) {
      sigset_t pending{};
      sigaddset(&pending, SIGUSR2);
      sigprocmask(SIG_BLOCK, &pending, nullptr);
      sigqueue(getpid(), SIGUSR2, {.sival_int = 5});
    }
  }

  void set_alarm(long milliseconds) const {
    const timespec period{milliseconds / 1000, milliseconds % 1000 * 1'000'000};
    const itimerspec setting{period, period};
    timer_settime(alarm_, 0, &setting, nullptr);
  }

  // The alarm may come early on a busy machine, so a call counts as waiting only after three tries.
  int64_t make_patiently(const Subject& subject, const Call& call) {
    const bool can_wait = subject.row->blocks != broker::Blocks::Never;
    for (const long milliseconds : {3, 20, 100}) {
      arena_.restore_picture();
      *caught_signals = *caught_signals & ~bit_of(wake_up_signal());
      if (can_wait) set_alarm(std::max(milliseconds, least_alarm_ms_));
      other_memory_.take_picture();
      const int64_t result = make_call(*subject.row, call.registers);
      const bool has_changed = other_memory_.has_changed();
      if (can_wait) set_alarm(0);
      if (has_changed) transcript_ += " (other memory has changed)";
      const bool has_rung = (*caught_signals & bit_of(wake_up_signal())) != 0;
      // A sleep that it interrupts fails with EFAULT if there is no room for the rest of the time.
      if (has_rung && (result > 0 || result == -EFAULT)) transcript_ += " (alarm)";
      if (result != -EINTR || !has_rung) return result;
    }
    have_waited_.insert(&subject);
    return -EINTR;
  }

  void try_call(const Subject& subject) {
    Draft draft{dice_, arena_, scene_};
    const std::optional<Call> call = make_up(*subject.row, subject.recipe, draft);
    if (!call) return;
    transcript_ += call->text;
    if (ends_task(*subject.row)) flush();
    arena_.take_picture();
    const int64_t result = make_patiently(subject, *call);
    const std::string changes = arena_.changes(result);
    if (broker::is_error(result)) {
      transcript_ += fmt::format(" = {}", strerrorname_np(static_cast<int>(-result)));
    } else {
      transcript_ += fmt::format(
          " = {}", subject.recipe.settle ? subject.recipe.settle(draft, result) : result);
    }
    transcript_ += changes + Scene::take_new_descriptors() + '\n';
  }

  Dice dice_;
  Arena& arena_;
  Scene scene_;
  long least_alarm_ms_;
  OtherMemory other_memory_;
  timer_t alarm_{};
  std::set<const Subject*> have_waited_;
  std::string transcript_;
};

}  // namespace

void catch_signals() {
  caught_signals =
      reinterpret_cast<uint64_t*>(map_memory(sizeof(uint64_t), PROT_READ | PROT_WRITE).data());
  struct sigaction action {};
  action.sa_handler = [](int signal) { *caught_signals = *caught_signals | bit_of(signal); };
  sigfillset(&action.sa_mask);
  for (const int signal : {SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ, SIGIO, SIGTTOU,
                           SIGRTMIN + 3, wake_up_signal()})
    sigaction(signal, &action, nullptr);
}

std::string run_episode(const std::vector<const Subject*>& subjects, Dice dice, Arena& arena,
                        long least_alarm_ms) {
  const Belongings belongings;
  std::array<int, 2> ends{};
  checked(pipe(ends.data()), "make a pipe");
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    dup2(ends[1], kTranscriptFd);
    close_range(STDERR_FILENO + 1, kTranscriptFd - 1, 0);
    close_range(kTranscriptFd + 1, ~0U, 0);
    // Unwinding would remove what is the parent's.
    [&]() noexcept { Episode(belongings, dice, arena, least_alarm_ms).run(subjects); }();
    _exit(0);
  }
  close(ends[1]);
  std::string transcript;
  std::array<char, 4096> part{};
  for (ssize_t size = 0; (size = read(ends[0], part.data(), part.size())) > 0;)
    transcript.append(part.data(), size);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return fmt::format("{} status {:#x}\n", transcript, status);
}

}  // namespace tandem::differential
