#include "ghumvee/formats/report/divergence_text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <csignal>

#include "broker/window.h"
#include "ghumvee/formats/report/comparison.h"
#include "tests/unit/report/accounts.h"

namespace tandem::report {
namespace {

using namespace std::string_view_literals;
using broker::Part;
using testing::HasSubstr;
using testing::Not;

constexpr uint64_t kWindow = broker::kPortableWindow.start;

std::string report_on(const Divergence& divergence) {
  return fmt::format("{}\n", fmt::join(divergence_lines(divergence), "\n"));
}

std::string report_on(const Call& leader, const Call& follower) {
  return report_on({Reason::Arguments, {leader.by(0), follower.by(1)}});
}

std::string decoded(const Call& call) {
  const Divergence divergence{Reason::Call, {call.by(0)}};
  return fmt::format("{}", fmt::join(Comparison(divergence).arguments(0, 80), ", "));
}

Call write_of(std::string_view bytes) {
  return Call(SYS_write, {1, kBuffer, bytes.size()}).with(1, bytes);
}

TEST(DivergenceText, ShowsALeakedPointerAtAGlance) {
  Divergence divergence{
      Reason::Arguments,
      {write_of("table: 0x5500001000\n").by(0), write_of("table: 0x5700001000\n").by(1)}};
  for (Account& account : divergence.accounts) account.backtrace = {"#0 write", "#1 main"};
  divergence.leaks_address = true;
  divergence.count = 3;
  divergence.suspects = {
      {7, IpEndpoint{IpAddress::parse("::1").value_or(IpAddress{}), 40312}, "EVAL\r\n"}};

  EXPECT_EQ(
      report_on(divergence),
      R"(the program let out an address of its own at write; the input that most likely caused it came from [::1]:40312; mend the leak, or see --addresses and --logs if it is meant
divergence at write: the replicas passed different arguments
  assessment address-leak, signature 45c3853a12f9, seen 3 times

               leader (pid 100)          follower 1 (pid 101)
  call         write                     write
  argument 1   1                         1
> argument 2   "table: 0x5500001000\n"   "table: 0x5700001000\n"
  argument 3   20                        20

  first difference: argument 2, byte 10
    leader      0x35 '5'
    follower 1  0x37 '7'

  backtrace of leader, follower 1:
    #0 write
    #1 main

  latest inputs, the likeliest cause first:
    descriptor 7 from [::1]:40312, 6 bytes: "EVAL\r\n"
)");
}

TEST(DivergenceText, ShowsACrashBesideTheOtherReplicasCall) {
  Divergence divergence{Reason::Crash, {crash_of(0), Call(SYS_close, {3}).by(1)}};
  divergence.accounts[0].backtrace = {"#0 0x10"};

  EXPECT_EQ(
      report_on(divergence),
      R"(the replicas parted at close; read the backtraces, and treat it as an attack if one client keeps causing it
divergence at close: a replica crashed
  assessment unknown, signature 06553b3a2b88, not seen before
  leader (pid 100): crashed with SIGSEGV at 0x10

               leader (pid 100)   follower 1 (pid 101)
> call         (none)             close
  argument 1                      3

  backtrace of leader:
    #0 0x10
)");
}

TEST(DivergenceText, ExcerptsALongBufferRoundTheDifference) {
  const std::string padding(50'000, '.');
  const std::string report =
      report_on(write_of(padding + "<left>" + padding), write_of(padding + "<rite>" + padding));
  EXPECT_THAT(report, HasSubstr("<left>"));
  EXPECT_THAT(report, HasSubstr("<rite>"));
  EXPECT_THAT(report, HasSubstr("argument 2, byte 50001\n"));
  EXPECT_LT(report.size(), 1000);
}

TEST(DivergenceText, FindsTheDifferingStringOfALongList) {
  std::string common;
  for (int index = 0; index < 500; ++index) common += fmt::format("VAR{}=x{}", index, '\0');
  const auto exec = [&](std::string_view last) {
    return Call(SYS_execve, {kBuffer, 0, kBuffer})
        .with(0, "/bin/sh\0"sv)
        .with(2, common + std::string(last));
  };
  const std::string report = report_on(exec("KEY=1\0"sv), exec("KEY=2\0"sv));
  EXPECT_THAT(report, HasSubstr(R"("VAR499=x", "KEY=1"])"));
  EXPECT_THAT(report, HasSubstr(R"("VAR499=x", "KEY=2"])"));
}

TEST(DivergenceText, SaysWhereAShorterBufferEnds) {
  EXPECT_THAT(report_on(write_of("ab"), write_of("ab\n")),
              HasSubstr("byte 2\n    leader      (end)\n    follower 1  0x0a\n"));
}

TEST(DivergenceText, GivesValuesForANumberThatDiffers) {
  EXPECT_THAT(report_on(Call(SYS_close, {3}), Call(SYS_close, {4})),
              HasSubstr("difference: argument 1\n    leader      3\n    follower 1  4\n"));
}

TEST(DivergenceText, NamesThePartOfAMessageThatDiffers) {
  const auto send = [](std::string_view control) {
    return Call(SYS_sendmsg, {3, kBuffer, 0}).with(1, "same").with(1, control, Part::Control);
  };
  EXPECT_THAT(report_on(send("aaaa"), send("aaab")), HasSubstr("argument 2, control data, byte 3"));
}

TEST(DivergenceText, FindsTheOddOneAmongEight) {
  Divergence divergence{Reason::Arguments, {}};
  for (int replica = 0; replica < 8; ++replica) {
    divergence.accounts.push_back(write_of(replica == 7 ? "odd" : "one").by(replica));
  }
  const std::string report = report_on(divergence);
  EXPECT_THAT(report, HasSubstr("follower 7 (pid 107)"));
  EXPECT_THAT(report, HasSubstr("follower 6  0x6e 'n'\n    follower 7  0x64 'd'\n"));
}

TEST(DivergenceText, DoesNotTakeACutPayloadForADifference) {
  Divergence divergence{Reason::Result, {write_of("equal").by(0), write_of("equal").by(1)}};
  divergence.accounts[1].payload.pop_back();
  const std::string report = report_on(divergence);
  EXPECT_THAT(report, HasSubstr("follower 1 (pid 101): its record is cut short"));
  EXPECT_THAT(report, Not(HasSubstr("first difference")));
}

TEST(Decoding, EscapesWhatATerminalWouldInterpret) {
  EXPECT_EQ(decoded(write_of("\x1b[2J\"\\\r\n\xff")), R"(1, "\x1b[2J\"\\\r\n\xff", 9)");
}

TEST(Decoding, SpellsFlagsAndSignals) {
  EXPECT_EQ(decoded(Call(SYS_openat, {uint64_t(AT_FDCWD), kBuffer, O_WRONLY | O_CREAT, 0644})
                        .with(1, "/tmp/x\0"sv)),
            R"(AT_FDCWD, "/tmp/x", O_WRONLY|O_CREAT, 0644)");
  EXPECT_EQ(
      decoded(Call(SYS_mmap, {kWindow + 0x1000, 4096, PROT_READ | PROT_EXEC | 0x40,
                              MAP_PRIVATE | MAP_ANONYMOUS})),
      "window+0x1000, 4096, PROT_READ|PROT_EXEC|0x40, MAP_PRIVATE|MAP_ANONYMOUS, (unused), 0");
  EXPECT_EQ(decoded(Call(SYS_kill, {uint64_t(-1), SIGTERM})), "-1, SIGTERM");
}

TEST(Decoding, SpellsSocketAddresses) {
  const auto connect_to = [](const auto& address) {
    return decoded(Call(SYS_connect, {3, kBuffer, sizeof address}).with(1, bytes_of(address)));
  };
  EXPECT_EQ(connect_to(sockaddr_in{AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}, {}}),
            "3, 127.0.0.1:80, 16");
  EXPECT_EQ(connect_to(sockaddr_in6{AF_INET6, htons(443), 0, in6addr_loopback, 0}),
            "3, [::1]:443, 28");
  EXPECT_EQ(connect_to(sockaddr_un{AF_UNIX, "/run/x"}), R"(3, unix:"/run/x", 110)");
}

TEST(Decoding, ShowsStructuresAndSets) {
  const std::array<uint64_t, 4> action = {kWindow + 0x40, 4, 0, 0};
  EXPECT_EQ(decoded(Call(SYS_rt_sigaction, {SIGINT, kBuffer, 0, 8}).with(1, bytes_of(action))),
            "SIGINT, {window+0x40, 4, 0, 0}, NULL, 8");
  EXPECT_EQ(decoded(Call(SYS_poll, {kBuffer, 1, 0}).with(0, bytes_of(pollfd{5, POLLIN, 0}))),
            "[{fd=5, events=0x1}], 1, 0");
  EXPECT_EQ(decoded(Call(SYS_select, {10, kBuffer}).with(1, "\x09\x02")),
            "10, [0, 3, 9], NULL, NULL, NULL");
}

TEST(Decoding, TellsPointersApart) {
  EXPECT_EQ(decoded(Call(SYS_read, {0, kBuffer, 1})), "0, (buffer), 1");
  EXPECT_EQ(decoded(Call(SYS_read, {0, broker::kBadPointer, 1})), "0, (bad pointer), 1");
  EXPECT_EQ(decoded(Call(SYS_write, {1, kBuffer, 9}).with(1, "ab", Part::Bytes, true)),
            R"(1, "ab" (then unmapped), 9)");
}

}  // namespace
}  // namespace tandem::report
