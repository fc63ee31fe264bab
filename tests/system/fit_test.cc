// `tandem fit` finds what a program needs, and no more.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "tests/harness/servers.h"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The lines of a config that are no comments, after its command.
std::string settings_in(const Outcome& fit) {
  std::istringstream lines(fit.out);
  std::string settings;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#') && !line.starts_with("version") && !line.starts_with("command"))
      settings += line + "; ";
  }
  return settings;
}

const std::string kStrongest =
    "policy: guarded; layout: shuffled; heap: diverse; addresses: stop; ";

class Fit : public testing::Test {
 protected:
  Outcome fit(const std::string& load, const Command& program, const Command& options = {}) {
    Command command{"env", "TMPDIR=" + temporary.path(), built_file("bin/tandem"), "fit"};
    command.insert(command.end(), {"--load", load, "--rounds", full_form() ? "3" : "1"});
    command.insert(command.end(), options.begin(), options.end());
    command.emplace_back("--");
    command.insert(command.end(), program.begin(), program.end());
    Outcome run = Tandem::native().in(site.folder()).time_limit(180s).run(command);
    EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
    return run;
  }

  [[nodiscard]] std::string http_load(int seconds) const {
    return fmt::format("wrk -t1 -c16 -d{}s --timeout 20s http://127.0.0.1:{}/", seconds,
                       site.port().text());
  }

  // With the config saved elsewhere, as an operator would have it.
  void expect_to_stand_load(const Outcome& fitted) {
    const Scratch elsewhere;
    elsewhere.write("fit.yaml", fitted.out);
    auto server =
        Tandem{}.config(elsewhere / "fit.yaml").in(site.folder()).time_limit(120s).start({});
    site.await_server(server);
    const auto load = Tandem::native().time_limit(120s).run(shell(http_load(short_or_full(1, 60))));
    EXPECT_THAT(load.out, AllOf(HasSubstr("Requests/sec"), Not(HasSubstr("Non-2xx"))));
    server.signal(SIGTERM);
    const Outcome run = server.finish();
    EXPECT_THAT(run.err, Not(HasSubstr("tandem:")));
  }

  [[nodiscard]] Outcome fit_server(const Command& program) {
    return fit(http_load(short_or_full(1, 3)), program);
  }

  static Command heap_error(const std::string& name) {
    return shell("echo 80 | " + built_file("libexec/tandem/redteam/heap_errors") + ' ' + name);
  }

  Site site;
  Scratch temporary;
};

TEST_F(Fit, LeavesLighttpdAtTheTop) {
  const auto run = fit_server(servers::lighttpd(site));
  ASSERT_EQ(settings_in(run), kStrongest) << run;
  EXPECT_THAT(run.err, AllOf(HasSubstr("many times"), HasSubstr("of native throughput")));
  expect_to_stand_load(run);
}

// Each request fails while the mapping is refused, and yet wrk ends well.
TEST_F(Fit, FindsTheFileThatSqliteShares) {
  site.folder().write("app.py", R"(
import http.server, sqlite3, sys
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with sqlite3.connect("app.db") as db:
            db.executescript("pragma journal_mode=wal; create table if not exists t(n); insert into t values(1);")
        db.close()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok")
http.server.socketserver.TCPServer.allow_reuse_address = True
http.server.socketserver.TCPServer.handle_error = lambda *_: sys.exc_info()[0] is sqlite3.OperationalError and print("failed", file=sys.stderr)
http.server.socketserver.TCPServer(("127.0.0.1", int(sys.argv[1])), Page).serve_forever()
)");
  const auto run = fit_server({"/usr/bin/python3", "app.py", site.port().text()});
  ASSERT_THAT(settings_in(run), HasSubstr("shared_files: [\"" + site.folder() / "app.db-shm"))
      << run;
  EXPECT_THAT(settings_in(run), AllOf(HasSubstr("guarded"), Not(HasSubstr("layout: code"))));
  EXPECT_THAT(run.err, AllOf(HasSubstr("evidence: without it, a writable"), HasSubstr("cost: ")));
  expect_to_stand_load(run);
}

TEST_F(Fit, WidensAPatternForFilesWhoseNamesVary) {
  const auto run = fit("true", shell("sqlite3 $(mktemp ./XXXXXX.db) 'pragma journal_mode=wal' "
                                     "'create table t(n)'"));
  EXPECT_THAT(settings_in(run), HasSubstr("[\"" + site.folder() / "*.db-shm\"]")) << run;
}

TEST_F(Fit, NamesEachFileWhoseNameIsFixed) {
  const auto run =
      fit("true", shell("for db in a b; do rm -f $db; sqlite3 $db 'pragma journal_mode=wal' "
                        "'create table t(n)'; done"));
  EXPECT_THAT(settings_in(run), AllOf(HasSubstr("/a-shm\""), HasSubstr("/b-shm\""))) << run;
}

TEST_F(Fit, LetsAProgramThatWorksByItselfFinish) {
  const Command late = shell("sleep 1.5; " + fixture("heap_uses").front() + " half-written");
  EXPECT_THAT(fit("true", late, {"--start-time", "10ms"}).err,
              HasSubstr("the program has a heap error (uninitialised)"));
}

class LongFit : public Fit, public testing::WithParamInterface<std::string> {};

TEST_P(LongFit, GivesARuntimeItsLayout) {
  site.folder().write("app.js", R"(require('http').createServer((_, reply) => {
  reply.end(JSON.stringify(Array.from({length: 200}, (_, n) => ({n, square: n * n}))));
}).listen(+process.argv[2], '127.0.0.1');)");
  const auto run = fit_server({GetParam(), "app.js", site.port().text()});
  ASSERT_EQ(settings_in(run), "policy: guarded; layout: code; heap: same; addresses: stop; ")
      << run;
  expect_to_stand_load(run);
}

INSTANTIATE_TEST_SUITE_P(Long, LongFit, testing::Values("node"));

TEST_F(Fit, MasksAnAddressOnlyWhereTheProgramShowsOne) {
  EXPECT_THAT(settings_in(fit("true", fixture("heap_uses", {"log"}))),
              HasSubstr("shuffled; heap: diverse; addresses: mask-logs;"));
  EXPECT_THAT(settings_in(fit("true", fixture("heap_uses", {"leak"}))),
              HasSubstr("shuffled; heap: diverse; addresses: mask;"));
}

TEST_F(Fit, GivesUpTheDiverseHeapForAProgramThatHashesItsAddresses) {
  const auto run = fit("true", fixture("heap_uses", {"hash"}));
  EXPECT_THAT(settings_in(run), HasSubstr("shuffled; heap: same; addresses: stop;")) << run;
  EXPECT_THAT(run.out, HasSubstr("would be a heap error"));
}

TEST_F(Fit, LetsAHelperRunOnceButNeverTheServer) {
  const std::string hasher = fixture("heap_uses").front();
  std::filesystem::create_directory(site.folder() / "cgi-bin");
  site.folder().write("cgi-bin/hash", "#!/bin/sh\necho\nexec " + hasher + " hash-all\n");
  std::filesystem::permissions(site.folder() / "cgi-bin/hash", std::filesystem::perms::owner_all);
  const std::string place = "127.0.0.1:" + site.port().text();
  const auto run =
      fit("curl -s " + place + "/cgi-bin/hash", {"/bin/busybox", "httpd", "-f", "-p", place});
  EXPECT_THAT(settings_in(run), AllOf(HasSubstr(kStrongest), HasSubstr("heap_uses\"]"))) << run;

  const auto alone = fit("true", {hasher, "hash-all"});
  EXPECT_EQ(alone.status, 1) << alone;
  EXPECT_EQ(alone.out, "");
  EXPECT_THAT(alone.err, HasSubstr("nothing fits: the replicas parted at write"));
}

TEST_F(Fit, NeverTakesAHeapErrorForNoise) {
  for (const std::string kind : {"over-read", "use-after-free", "uninitialised"}) {
    const auto run = fit("true", heap_error(kind));
    EXPECT_EQ(run.status, 1) << run;
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(run.err, HasSubstr("the program has a heap error (" + kind + ")"));
    EXPECT_THAT(run.err, HasSubstr("allocated at new_block"));
  }
  EXPECT_THAT(fit("true", heap_error("over-read"), {"--heap", "same"}).out,
              HasSubstr("# As given to tandem fit.\nheap: same\n"));
}

TEST_F(Fit, KeepsTheOperatorsOptionsAndWordsAsTheyAre) {
  const std::string word = "a: 'b' #\n\"\xc3\xa9\\";
  const auto run = fit("true", {"echo", word, "null", ""},
                       {"--threads", "parallel", "--stats", "stats.json", "--logs", "*.txt"});
  ASSERT_THAT(settings_in(run), HasSubstr("heap: same;")) << run;
  std::filesystem::remove(site.folder() / "stats.json");
  const Scratch elsewhere;
  elsewhere.write("fit.yaml", run.out);
  const Command again{built_file("bin/tandem"), "run", "-c", elsewhere / "fit.yaml"};
  EXPECT_EQ(Tandem::native().run(again).out, word + " null \n");
  EXPECT_TRUE(site.folder().has("stats.json"));
}

// The load fails as one would that times out, for as long as the run's config says "guarded".
TEST_F(Fit, RelaxesThePolicyForALoadThatFailsWithoutAnAlarm) {
  const auto run = fit("! grep -qs 'policy: guarded' $TMPDIR/*/config.yaml && sleep 1",
                       {"sleep", "100"}, {"--start-time", "10ms"});
  EXPECT_THAT(settings_in(run), testing::StartsWith("policy: server; layout: shuffled;")) << run;
}

TEST_F(Fit, NamesWhatFailsWithoutTandem) {
  for (const auto& [run, cause] : std::vector<std::pair<Outcome, std::string>>{
           {fit("echo no luck; exit 3", {"true"}), "without tandem, the load ended with status 3"},
           {fit("true", {"false"}), "without tandem, the program ended with status 1"},
           {fit("true", {"/bin/busybox", "httpd", "-p", "127.0.0.1:" + site.port().text()}),
            "gone to the background"},
           {fit("sleep 100", {"true"}, {"--time-limit", "200ms"}), "the time limit has passed"},
           {fit("", {"true"}), "usage: tandem fit --load"},
           {fit("true", {"true"}, {"--layout", "shufled"}), "did you mean 'shuffled'"}}) {
    EXPECT_EQ(run.status, kOwnError) << run;
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace tandem::test
