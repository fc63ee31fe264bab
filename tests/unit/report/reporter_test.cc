#include "ghumvee/formats/report/reporter.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "tests/unit/report/accounts.h"

namespace tandem::report {
namespace {

using broker::find_row;
using broker::Route;
using nlohmann::json;
using testing::HasSubstr;
using testing::MatchesRegex;

std::vector<json> objects_in(const std::string& path) {
  std::vector<json> objects;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) objects.push_back(json::parse(line));
  return objects;
}

template <typename Action>
std::string said_by(Action action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

class Reports : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    events_ = folder_ + "/events";
    stats_ = folder_ + "/stats";
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  // Without the fields that all have.
  [[nodiscard]] json events() const {
    json list = objects_in(events_);
    for (json& event : list) {
      EXPECT_EQ(event["schema"], 1);
      EXPECT_THAT(event["time"].get<std::string>(),
                  MatchesRegex("[0-9-]{10}T[0-9:]{8}\\.[0-9]{6}Z"));
      event.erase("schema");
      event.erase("time");
    }
    return list;
  }

  std::string folder_ = testing::TempDir() + "reports-XXXXXX";
  std::string events_;
  std::string stats_;
};

TEST_F(Reports, ACleanRunIsSilent) {
  Reporter reporter(events_, "");
  EXPECT_EQ(said_by([&] {
              reporter.start({7, 8}, {"ls", "-l"}, "guarded", "stop");
              reporter.warning("fixed-address", "ls cannot move");
              reporter.ruled({.row = &find_row(SYS_sync, {}), .error = EPERM, .pid = 7});
            }),
            "");
  EXPECT_EQ(events(), json::parse(R"([
    {"event": "start", "replicas": [7, 8], "command": ["ls", "-l"], "policy": "guarded",
     "on_divergence": "stop"},
    {"event": "warning", "code": "fixed-address", "text": "ls cannot move"},
    {"event": "denied", "call": "sync", "operation": "", "errno": "EPERM", "route": "deny",
     "pid": 7, "arguments": [], "backtrace": []}])"));
}

TEST_F(Reports, ADivergenceGoesToBothPlaces) {
  Reporter reporter(events_, "");
  const Divergence divergence{Reason::Arguments,
                              {Call(SYS_write, {1, kBuffer, 2}).with(1, "ab").by(0),
                               Call(SYS_write, {1, kBuffer, 2}).with(1, "ac").by(1), crash_of(2)}};
  EXPECT_THAT(said_by([&] { reporter.divergence(divergence); }),
              MatchesRegex("(tandem:[^\n]*\n)+"));
  EXPECT_EQ(events(), json::parse(R"([{
    "event": "divergence", "call": "write", "reason": "arguments",
    "assessment": "unknown", "signature": "88cf377e2b88", "count": 1, "suspects": [],
    "summary": "the replicas parted at write; read the backtraces, and treat it as an attack if one client keeps causing it",
    "difference": {"argument": 2, "offset": 1, "values": [
      {"replica": 0, "value": "0x62 'b'"}, {"replica": 1, "value": "0x63 'c'"}]},
    "replicas": [
      {"replica": 0, "pid": 100, "call": "write", "operation": "",
       "arguments": ["1", "\"ab\"", "2"], "backtrace": []},
      {"replica": 1, "pid": 101, "call": "write", "operation": "",
       "arguments": ["1", "\"ac\"", "2"], "backtrace": []},
      {"replica": 2, "pid": 102, "call": null, "happened": "crashed with SIGSEGV at 0x10",
       "backtrace": []}]}])"));
}

TEST_F(Reports, StatsCountByRouteAndByOperation) {
  Stats stats(broker::rows().size());
  const auto count = [&](const broker::Row& row, Route route, Tally tally, broker::FdKind kind) {
    stats[index_of(row)].by_route[static_cast<size_t>(route)] = tally;
    stats[index_of(row)].kinds |= bit_of(kind);
  };
  count(find_row(SYS_fcntl, {0, F_GETFL}), Route::Relaxed, {9, 90}, broker::FdKind::Socket);
  count(find_row(SYS_openat, {0, 0, O_CREAT}), Route::Lockstep, {1, 10}, broker::FdKind::None);
  count(find_row(SYS_openat, {0, 0, O_TMPFILE}), Route::Lockstep, {2, 20}, broker::FdKind::File);
  std::ofstream(stats_) << std::string(5000, 'x');
  Reporter(events_, stats_).exit(3, stats);

  json expected = json::parse(R"({
    "calls": {"lockstep": 3, "confirm": 0, "deferred": 0, "relaxed": 9, "deny": 0},
    "by_call": [
      {"call": "fcntl", "operation": "F_GETFL", "route": "relaxed", "calls": 9, "nanoseconds": 90,
       "kinds": ["socket"]},
      {"call": "openat", "operation": "create", "route": "lockstep", "calls": 3, "nanoseconds": 30,
       "kinds": ["none", "file"]}]})");
  json exit = expected;
  exit.update({{"event", "exit"}, {"status", 3}});
  expected["schema"] = 1;
  EXPECT_EQ(events(), json::array({exit}));
  EXPECT_EQ(objects_in(stats_), std::vector<json>(1, expected));
}

TEST_F(Reports, EachUnsupportedOperationIsReportedOnce) {
  Reporter reporter(events_, "");
  for (uint64_t fd = 0; fd < 3; ++fd) {
    for (const uint64_t request : {0x7777, 0x7778}) {
      reporter.unsupported(find_row(SYS_ioctl, {fd, request}), SYS_ioctl, {fd, request});
    }
    reporter.unsupported(broker::unknown_row(), 100000, {fd});
  }
  const json reported = events();
  ASSERT_EQ(reported.size(), 3);
  EXPECT_EQ(reported[0]["operation"], "0x7777");
  EXPECT_EQ(reported[1]["errno"], "ENOTTY");
  EXPECT_EQ(reported[2]["number"], 100000);
}

TEST_F(Reports, AFloodOfWarningsIsCutOffAndHidesNoAlert) {
  Reporter reporter(events_, "");
  for (int index = 0; index < 5000; ++index) reporter.warning("flood", std::to_string(index));
  EXPECT_EQ(said_by([&] { reporter.alert("stalled", "a domain is stalled"); }),
            "tandem: a domain is stalled\n");
  const json reported = events();
  ASSERT_EQ(reported.size(), 1026);
  EXPECT_EQ(reported[1024]["code"], "too-many-reports");
}

TEST_F(Reports, TextFromAReplicaStaysText) {
  Reporter reporter(events_, "");
  EXPECT_EQ(said_by([&] { reporter.alert("odd", "\x1b[2J\nbad \xff"); }),
            "tandem: \\x1b[2J\\nbad \\xff\n");
  EXPECT_EQ(events().at(0)["text"], "\x1b[2J\nbad \uFFFD");
}

TEST_F(Reports, FilesArePrivateAndEventsAreAppended) {
  for (int run = 0; run < 2; ++run) Reporter(events_, stats_).exit(run, {});
  EXPECT_EQ(events().size(), 2);
  using std::filesystem::perms;
  for (const std::string& path : {events_, stats_}) {
    EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
  }
}

TEST_F(Reports, AFileThatCannotBeOpenedIsAnError) {
  EXPECT_THAT([&] { Reporter("", folder_ + "/no/stats"); },
              testing::ThrowsMessage<Error>(HasSubstr("/no/stats: No such file or directory")));
}

TEST_F(Reports, ABrokenPipeIsSaidOnceAndStopsNothing) {
  ASSERT_EQ(mkfifo(events_.c_str(), 0600), 0);
  UniqueFd reader(open(events_.c_str(), O_RDONLY | O_NONBLOCK));
  Reporter reporter(events_, stats_);
  reader = UniqueFd();
  EXPECT_EQ(said_by([&] {
              reporter.warning("first", "");
              reporter.exit(0, {});
            }),
            "tandem: cannot write to the events file " + events_ + ": Broken pipe\n");
  EXPECT_EQ(objects_in(stats_).size(), 1);
}

}  // namespace
}  // namespace tandem::report
