#include <cerrno>

#include "tests/unit/policies/support.h"

namespace tandem::policies {
namespace {

using enum broker::Route;
using Fd = broker::FdKind;

std::string complaint(const std::string& rules) {
  return error_of([&] { from_rules(rules); });
}

TEST(Rules, TheLastMatchWinsAndTheRestIsLockstep) {
  const Policy policy = from_rules(
      "- {classes: [write], route: relaxed}\n"
      "- {calls: write, kinds: socket, route: confirm}\n");
  EXPECT_EQ(route_of(policy, "write", Fd::File), Relaxed);
  EXPECT_EQ(route_of(policy, "write", Fd::Socket), Confirm);
  EXPECT_EQ(route_of(policy, "writev", Fd::Socket), Relaxed);
  EXPECT_EQ(route_of(policy, "read", Fd::File), Lockstep);
}

TEST(Rules, PickOperations) {
  const Policy policy =
      from_rules("- {calls: [fcntl, openat], operations: [F_GETFL, read-only], route: relaxed}");
  EXPECT_EQ(route_of(policy, "fcntl F_GETFL"), Relaxed);
  EXPECT_EQ(route_of(policy, "fcntl F_SETFL"), Lockstep);
  EXPECT_EQ(route_of(policy, "openat read-only"), Relaxed);
  EXPECT_EQ(route_of(policy, "openat create"), Lockstep);
}

TEST(Rules, DenyWithAnErrno) {
  const Policy policy = from_rules(
      "- {calls: [execve], route: deny}\n"
      "- {calls: [connect, io_uring_setup], route: deny, errno: EACCES}\n");
  EXPECT_EQ(route_of(policy, "execve"), Deny);
  EXPECT_EQ(routes_of(policy, "execve").error, EPERM);
  EXPECT_EQ(routes_of(policy, "connect").error, EACCES);
  EXPECT_EQ(routes_of(policy, "io_uring_setup").error, ENOSYS);
}

TEST(Rules, AClassTakesTheNearestRouteThatEachRowCan) {
  const Policy policy = from_rules("- {classes: [write], route: deferred}");
  EXPECT_EQ(route_of(policy, "write", Fd::Socket), Deferred);
  EXPECT_EQ(route_of(policy, "splice", Fd::Socket), Confirm);
  EXPECT_EQ(route_of(policy, "write", Fd::Proc), Lockstep);
  EXPECT_EQ(route_of(policy, "vmsplice", Fd::Pipe), Deny);
}

TEST(Rules, KindsLeaveCallsWithoutDescriptorsUniform) {
  const Policy policy = from_rules("- {classes: [lookup], kinds: [non-socket], route: relaxed}");
  EXPECT_EQ(route_of(policy, "stat", Fd::Socket), Relaxed);
  EXPECT_EQ(route_of(policy, "fstat", Fd::Socket), Lockstep);
}

TEST(Rules, CannotRelaxWhatIsSensitive) {
  for (const std::string route : {"relaxed", "deferred", "confirm"}) {
    EXPECT_EQ(complaint("- route: " + route + "\n  calls:\n  - brk\n"),
              "p.yaml:5: brk can only be lockstep or deny, because it is sensitive: it changes the "
              "address space");
    EXPECT_TRUE(says(complaint("- {classes: [process], route: " + route + "}"),
                     "p.yaml:3: the class process can only be lockstep or deny, because"));
  }
  EXPECT_TRUE(says(complaint("- {calls: [openat], route: relaxed}"), "you can pick read-only"));
  EXPECT_TRUE(
      says(complaint("- {calls: [ptrace], route: lockstep}"), "refused under every policy"));
  EXPECT_TRUE(says(complaint("- {calls: [read], kinds: [proc], route: relaxed}"), "procfs"));
  EXPECT_TRUE(says(complaint("- {calls: [read], route: deferred}"), "read cannot be deferred"));
}

TEST(Rules, MistakesNameLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"- calls: [read]\n  rout: deny", ":4: unknown key 'rout'; did you mean 'route'?"},
      {"- {calls: [wirte], route: deny}", ":3: unknown call 'wirte'; did you mean 'write'?"},
      {"- {calls: [fstatat], route: deny}", "did you mean 'newfstatat'?"},
      {"- {calls: [read], route: Relaxed}", "did you mean 'relaxed'?"},
      {"- {classes: [writes], route: deny}", "did you mean 'write'?"},
      {"- {calls: [read], kinds: [tcp], route: deny}", "expected none, file, pipe, socket"},
      {"- {calls: [fcntl], operations: [GETFL], route: deny}", "did you mean 'F_GETFL'?"},
      {"- {calls: [read], route: deny, errno: EACCESS}", "did you mean 'EACCES'?"},
      {"- {calls: [read], route: deny, errno: 13}", "errno must be a name such as EPERM"},
      {"- {calls: [read], route: relaxed, errno: EPERM}", "only with 'route: deny'"},
      {"- {calls: [read], route: [deny]}", "route must be the name of one route, not a list"},
      {"- {calls: {read: 1}, route: deny}", "calls must be a name or a list of names, not a map"},
      {"- {calls: [read], kinds: [], route: deny}", "not an empty list"},
      {"- {calls: [read]}", ":3: the key 'route' is missing"},
      {"- {route: deny}", "needs 'calls' or 'classes'"},
      {"- read", ":3: expected a map"},
      {"  calls: [read]", ":2: rules must be a list"},
      {"- {calls: [getpid], kinds: [file], route: deny}", "getpid takes no descriptor"},
      {"- {calls: [read], operations: [F_GETFL], route: deny}", "read has no operations"},
      {"- {calls: [fcntl, ioctl], operations: [F_GETFL], route: deny}", "ioctl has none of"},
      {"- {classes: [query], operations: [F_GETFL], route: deny}", "goes with 'calls'"},
      {"- {calls: [read], route: deny}\n- {calls: [read], kinds: [pipe], route: deny, errno: EIO}",
       ":4: read is denied with another errno at p.yaml:3"},
  };
  for (const auto& [rules, message] : cases) EXPECT_TRUE(says(complaint(rules), message)) << rules;
}

TEST(Lead, IsReadAndChecked) {
  const Policy policy = from_text("version: 1\nlead: {buffer: 1MiB, records: 64, time: 1s}");
  EXPECT_EQ(policy.lead.buffer_bytes, 1 << 20);
  EXPECT_EQ(policy.lead.records, 64);
  EXPECT_EQ(policy.lead.milliseconds, 1000);
  EXPECT_EQ(error_of([] { from_text("version: 1\nlead:\n  buffer: 3MiB"); }),
            "p.yaml:3: buffer must be a power of two, such as 4MiB, not '3MiB'");
}

std::string temporal(const std::string& share, const std::string& window,
                     const std::string& exempt = "[{classes: [write]}]") {
  return "version: 1\nextends: guarded\ntemporal:\n  threshold: 100\n  share: " + share +
         "\n  window: " + window + "\n  exempt: " + exempt + "\n";
}
constexpr const char* kWindow = "{min: 10ms, max: 1s}";

TEST(Temporal, MarksOnlyLockstepKindsAndNeverProcfs) {
  const Policy policy =
      from_text(temporal("25%", kWindow, "[{classes: [write, read]}, {calls: getsid}]"));
  EXPECT_EQ(policy.temporal.threshold, 100);
  EXPECT_EQ(policy.temporal.share, 16384);
  EXPECT_EQ(policy.temporal.min_window_ms, 10);
  EXPECT_EQ(policy.temporal.max_window_ms, 1000);
  EXPECT_EQ(routes_of(policy, "write").temporal, kAllKinds & ~bit_of(Fd::Proc));
  EXPECT_EQ(routes_of(policy, "getsid").temporal, bit_of(Fd::None));
  EXPECT_EQ(routes_of(policy, "read").temporal, 0);
  EXPECT_EQ(route_of(policy, "write", Fd::Socket), Lockstep);
}

TEST(Temporal, RefusesDeterministicSettings) {
  for (const std::string& text :
       {temporal("0", kWindow), temporal("1", kWindow), temporal("100%", kWindow),
        temporal("0.9999999", kWindow), temporal("0.5", "10ms"),
        temporal("0.5", "{min: 1s, max: 1000ms}"), temporal("0.5", kWindow) + "  seed: 7"}) {
    EXPECT_TRUE(says(error_of([&] { from_text(text); }), "is deterministic")) << text;
  }
}

TEST(Temporal, RefusesWhatCannotBeExempt) {
  const auto refusal = [](const char* window, const char* exempt) {
    return error_of([&] { from_text(temporal("0.5", window, exempt)); });
  };
  EXPECT_TRUE(says(refusal(kWindow, "[{calls: [execve]}]"), ":7: execve can only be lockstep"));
  EXPECT_TRUE(says(refusal(kWindow, "[{calls: [getpid]}]"), ":7: nothing to exempt"));
  EXPECT_TRUE(says(refusal("{min: 2s, max: 1s}", "[]"), ":6: the window's min exceeds its max"));
}

}  // namespace
}  // namespace tandem::policies
