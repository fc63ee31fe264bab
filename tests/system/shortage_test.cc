// Running out of descriptors, memory or disk gives a clear error: no hang, no alarm, and no replica
// that is left behind, which the harness checks.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "tests/harness/operator.h"

namespace tandem::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr const char* kForksAndExecs = "a=$(/bin/echo one | /bin/cat) && echo $a";

// Whether the program got through. If not, somebody has said why.
bool runs_with(const std::string& limit, const std::string& cause) {
  const Scratch folder;
  const auto run = Tandem::native().in(folder).time_limit(30s).run(
      {"prlimit", limit, built_file("bin/tandem"), "run", "--events", "events", "--", "/bin/sh",
       "-c", kForksAndExecs});
  if (run.status == 0 && run.out == "one\n") return true;
  // glibc's loader crashes if its first allocation fails, natively too. tandem outlives that.
  if (run.status == 128 + SIGSEGV &&
      folder.read("events").find(R"("event":"exit")") != std::string::npos)
    return false;
  EXPECT_NE(run.status, kDiverged) << limit << ": " << run;
  EXPECT_THAT(run.err, ContainsRegex(cause)) << limit << ": " << run;
  return false;
}

void set_limit(pid_t pid, __rlimit_resource resource, rlim_t soft) {
  rlimit limit{};
  checked(prlimit(pid, resource, nullptr, &limit), "read a limit");
  limit.rlim_cur = soft;
  checked(prlimit(pid, resource, &limit, nullptr), "set a limit");
}

TEST(Shortage, OfDescriptorsAtEveryLimit) {
  int limit = 4;
  while (limit < 64 && !runs_with(fmt::format("--nofile={}", limit), "Too many open files"))
    ++limit;
  EXPECT_GT(limit, 4);
  EXPECT_LT(limit, 64);
}

TEST(Shortage, OfMemoryAtEveryLimit) {
  for (const auto& [resource, first_kib] : {std::pair{"as", 20'000}, {"data", 1'500}}) {
    long kib = first_kib;
    while (kib < 4'000'000 &&
           !runs_with(fmt::format("--{}={}", resource, kib * 1024),
                      "[Cc]annot allocate|out of memory|failed to map segment|cannot map zero")) {
      kib += kib / short_or_full(8, 200);
    }
    EXPECT_GT(kib, first_kib);
    EXPECT_LT(kib, 4'000'000);
  }
}

TEST(Shortage, OfDescriptorsInARunningMonitor) {
  const Port port;
  auto run = Tandem{}
                 .option("--metrics", "127.0.0.1:" + port.text())
                 .start(shell("while read -r line; do $line; done"));
  run.await("health", [&] { return is_healthy(port); });
  run.send("echo up\n");
  run.await_output("up");
  set_limit(run.pid(), RLIMIT_NOFILE, 3);
  run.await("the warning", [&] {
    return port.is_listening() &&
           run.so_far().event_lines.find("cannot-accept") != std::string::npos;
  });
  run.send("/bin/echo unchecked\n");
  const auto outcome = run.finish();
  EXPECT_EQ(outcome.status, kOwnError) << outcome;
  EXPECT_THAT(outcome.err, ContainsRegex("\ntandem: cannot [^\n]*Too many open files\n$"));
  EXPECT_EQ(outcome.out, "up\n");
}

TEST(Shortage, OfDescriptorsHidesNoDivergence) {
  auto run = Tandem{}.start({"cat"});
  run.send("up\n");
  run.await_output("up");
  set_limit(run.pid(), RLIMIT_NOFILE, 3);
  kill(run.replicas().at(1), SIGSEGV);
  const auto outcome = run.finish();
  EXPECT_EQ(outcome.status, kDiverged) << outcome;
  EXPECT_THAT(outcome.event_lines, HasSubstr("divergence"));
}

TEST(Shortage, OfTheProgramsOwnIsItsErrno) {
  for (const char* policy : {"strict", "server"}) {
    const auto run = Tandem{}.policy(policy).run(shell(R"(ulimit -n 40; perl -e '
      while (open(my $file, "<", "/etc/passwd")) { push @all, $file } print "$!\n"; @all = ();
      open(FULL, ">", "/dev/full"); syswrite(FULL, "x") or print "$!\n"')"));
    EXPECT_EQ(run.status, 0) << run;
    EXPECT_EQ(run.out, "Too many open files\nNo space left on device\n");
  }
  const auto run =
      Tandem{}.run(shell("ulimit -v 400000; dd if=/dev/zero of=/dev/null bs=1G count=1"));
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.err, HasSubstr("memory exhausted"));
}

}  // namespace
}  // namespace tandem::test
