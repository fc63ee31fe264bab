// Unwinds real children, traced and stopped as ghumvee has them.
#include <gmock/gmock.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "ghumvee/formats/report/divergence.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::report {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

[[gnu::noinline]] void stop_in_libc() { kill(getpid(), SIGSTOP); }

[[gnu::noinline]] void call_a_wild_pointer() {
  void (*volatile wild)() = reinterpret_cast<void (*)()>(0x10);
  wild();
}

[[gnu::noinline]] void recurse(int depth) { depth == 0 ? stop_in_libc() : recurse(depth - 1); }

class Backtrace : public testing::Test {
 protected:
  void run_until_stopped(void (*body)()) {
    child_ = fork();
    ASSERT_GE(child_, 0);
    if (child_ == 0) {
      if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) body();
      _exit(1);
    }
    ASSERT_EQ(waitpid(child_, nullptr, 0), child_);
    ASSERT_EQ(ptrace(PTRACE_GETREGS, child_, nullptr, &registers_), 0);
  }

  void TearDown() override {
    if (child_ <= 0) return;
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  [[nodiscard]] std::vector<std::string> frames() const {
    const std::string maps = read_file("/proc/" + std::to_string(child_) + "/maps");
    return lines_of(frames_of(child_, maps, registers_, [this](uint64_t address, uint64_t& word) {
      errno = 0;
      word = ptrace(PTRACE_PEEKDATA, child_, address, nullptr);
      return errno == 0;
    }));
  }

  pid_t child_ = 0;
  user_regs_struct registers_{};
};

TEST_F(Backtrace, NamesFunctionsAcrossLibraries) {
  run_until_stopped(stop_in_libc);
  const auto lines = frames();
  EXPECT_THAT(lines.at(0), ContainsRegex(R"(^#0 .*kill\+0x[0-9a-f]+ \(libc.so.6\+0x[0-9a-f]+\))"));
  EXPECT_THAT(lines.at(1), ContainsRegex(R"(^#1 tandem::.*stop_in_libc\(\)\+0x.* \(report_tests)"));
  EXPECT_THAT(lines, Contains(HasSubstr(" main+0x")));
}

TEST_F(Backtrace, FindsWhoCalledAWildPointer) {
  run_until_stopped(call_a_wild_pointer);
  const auto lines = frames();
  EXPECT_EQ(lines.at(0), "#0 0x10 (in no file)");
  EXPECT_THAT(lines.at(1), HasSubstr("call_a_wild_pointer()"));
  EXPECT_THAT(lines.at(2), HasSubstr("run_until_stopped"));
}

TEST_F(Backtrace, SurvivesAWildStack) {
  run_until_stopped(stop_in_libc);
  registers_.rip = registers_.rsp = registers_.rbp = 0x4141414141414141;
  EXPECT_THAT(frames(), ElementsAre("#0 0x4141414141414141 (in no file)"));
}

TEST_F(Backtrace, IsBounded) {
  run_until_stopped([] { recurse(1000); });
  EXPECT_EQ(frames().size(), 32);
}

TEST_F(Backtrace, OfATaskThatIsGoneIsItsAddress) {
  registers_.rip = 0x1234;
  const auto unreadable = [](uint64_t /*address*/, uint64_t& /*word*/) { return false; };
  EXPECT_THAT(lines_of(frames_of(INT32_MAX, "", registers_, unreadable)),
              ElementsAre("#0 0x1234 (in no file)"));
}

}  // namespace
}  // namespace tandem::report
