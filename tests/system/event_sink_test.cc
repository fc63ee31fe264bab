// Where events go, what they leave out, and that no reader can stall the program.
#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/operator.h"
#include "tests/harness/procfs.h"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Makes 1,000 events of 170 bytes, far more than a pipe holds, and then echoes its input.
const Command kNoisy{"perl", "-e",
                     "$| = 1; syscall(10000 + $_) for 1 .. 1000; print while <STDIN>"};

class StuckReader {
 public:
  StuckReader() {
    checked(mkfifo(path().c_str(), 0600), "make a FIFO");
    reader_ = UniqueFd(open(path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  }

  [[nodiscard]] std::string path() const { return folder_ / "fifo"; }

  void fill() const {
    const UniqueFd writer(open(path().c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    while (write(writer.get(), "\n", 1) == 1) continue;
  }

  const std::string& wake_up() {
    std::array<char, 4096> chunk{};
    for (ssize_t size = 0; (size = read(reader_.get(), chunk.data(), chunk.size())) > 0;)
      text_.append(chunk.data(), size);
    return text_;
  }

 private:
  Scratch folder_;
  UniqueFd reader_;
  std::string text_;
};

void expect_echo(Background& run) {
  run.send("still here\n");
  run.await_output("still here");
}

TEST(EventSink, SyslogGetsEachEventWithItsSeverity) {
  Mailbox syslog;
  const auto run = Tandem{}.option("--syslog", syslog.path()).run(fixture("leak_pointer"));
  EXPECT_THAT(syslog.received(),
              AllOf(ContainsRegex("<30>tandem\\[[0-9]+\\]: \\{[^\n]*\"event\":\"start\""),
                    ContainsRegex("<27>tandem[^\n]*\"event\":\"divergence\"")));
  EXPECT_EQ(count_of("\n", syslog.received()), run.events().size());

  const auto refused = Tandem{}.option("--syslog", syslog.path() + "-not").run({"true"});
  EXPECT_EQ(refused.status, kOwnError);
  EXPECT_THAT(refused.err, HasSubstr("cannot open the syslog socket"));
}

TEST(EventSink, PayloadsCanBeLeftOut) {
  const auto reports_with = [](const std::string& payloads) {
    const auto run =
        Tandem{}.option("--payloads", payloads).run({"perl", "-e", "print \\1, 'hunter2'"});
    EXPECT_EQ(run.status, kDiverged) << run;
    return run.err + run.event_lines;
  };
  const auto shows_a_byte = ContainsRegex("0x[0-9a-f]{2} '");
  EXPECT_THAT(reports_with("on"), AllOf(HasSubstr("hunter2"), shows_a_byte));
  EXPECT_THAT(reports_with("off"), AllOf(Not(HasSubstr("hunter2")), Not(shows_a_byte),
                                         HasSubstr("(29 bytes)"), HasSubstr("argument 2, byte")));
}

TEST(EventSink, AStuckReaderGetsItsEventsLater) {
  StuckReader reader;
  Mailbox syslog;
  auto run =
      Tandem{}.option("--events", reader.path()).option("--syslog", syslog.path()).start(kNoisy);
  expect_echo(run);
  run.await("the events", [&] {
    return count_of("\"call\":\"unknown\"", reader.wake_up()) == 1000 &&
           count_of("\"call\":\"unknown\"", syslog.received()) == 1000;
  });
  EXPECT_EQ(run.finish().err, "");
}

TEST(EventSink, WhatFindsNoRoomIsCounted) {
  StuckReader reader;
  const Port port;
  Command large{"cat", "-"};  // Each start event holds the command.
  large.insert(large.end(), 6, std::string(100'000, 'x'));
  auto run = Tandem{}
                 .option("--events", reader.path())
                 .option("--metrics", "127.0.0.1:" + port.text())
                 .option("--restart", "on")
                 .option("--restart-delay", "1ms")
                 .start(large);
  for (int restarts = 0; restarts < 2; ++restarts) {
    run.await("a set", [&] {
      return is_healthy(port) && metric(port, "tandem_restarts_total") == restarts;
    });
    kill(std::ranges::max(children_of(run.pid())), SIGSEGV);
  }
  run.await("a loss", [&] { return metric(port, "tandem_events_lost_total") > 0; });
  run.await("its report", [&] { return count_of("events-lost", reader.wake_up()) > 0; });
  EXPECT_EQ(count_of("does not keep up", run.so_far().err), 1);
}

TEST(EventSink, AStuckStandardErrorHoldsUpNoRestart) {
  StuckReader reader;
  reader.fill();
  auto run = Tandem::native().start(
      shell(fmt::format("exec {} run --restart on --inject crash:1:read -- cat 2>{}",
                        built_file("bin/tandem"), reader.path())));
  expect_echo(run);
  run.await("the report", [&] { return count_of("tandem: divergence", reader.wake_up()) == 1; });
}

TEST(EventSink, AFullDiskIsSaidOnceAndLosesNothingIfRoomIsMade) {
  auto full = Tandem{}.option("--events", "/dev/full").start(kNoisy);
  expect_echo(full);
  const auto outcome = full.finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err,
            "tandem: cannot write to the events file /dev/full: No space left on device\n");

  const Scratch folder;
  auto run = Tandem::native().start(
      {"prlimit", "--fsize=20000000:", built_file("bin/tandem"), "run", "--events",
       folder.write("events", std::string(19'990'000, '\n')), kNoisy[0], kNoisy[1], kNoisy[2]});
  expect_echo(run);
  const auto room =
      Tandem::native().run({"prlimit", "--fsize=30000000:", "--pid", std::to_string(run.pid())});
  EXPECT_EQ(run.finish().status, 0) << room;
  const Outcome written{.out = "",
                        .err = "",
                        .event_lines = folder.read("events").substr(19'990'000),
                        .stats_text = ""};
  EXPECT_GE(written.events("unsupported").size(), 1000);
}

}  // namespace
}  // namespace tandem::test
