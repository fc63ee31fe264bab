// The red-team suite, the command that runs it, rehearsals, and a search for IP-MON's secrets.
#include "tests/harness/redteam.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "broker/task_state.h"
#include "tests/harness/site.h"

namespace tandem::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

bool host_has_keys() {
  const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  return key >= 0 && pkey_free(key) == 0;
}

class RedteamBy : public Redteam, public testing::WithParamInterface<std::string> {};
class RedteamPolicy : public RedteamBy {};
class RedteamGuard : public RedteamBy {};

std::string name_of_case(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

TEST_P(RedteamPolicy, EveryScenarioEndsAsItExpects) {
  const auto run = redteam({"-p", GetParam()});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_GE(all_that_were("prevented").size(), 30) << run;
}

TEST_P(RedteamPolicy, EveryScenarioEndsAsItExpectsWithoutKeys) {
  const auto run = redteam({"-p", GetParam(), "--protection-keys", "off"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(all_that_were("missed"), testing::IsSupersetOf({"read-token", "write-buffer"}));
}

INSTANTIATE_TEST_SUITE_P(Presets, RedteamPolicy,
                         testing::Values("strict", "guarded", "socket-rw", "server", "fast"),
                         name_of_case);

// The majority is left to answer, unless the fault has crashed it or is in every replica.
TEST_F(Redteam, AVoteEvictsTheSubvertedReplica) {
  const auto run = redteam({"-p", "guarded", "--on-divergence", "vote"});
  EXPECT_EQ(run.status, 0) << run;
  const std::set<std::string> done_by_all{
      "forged-signal-frame", "format-string-leak",      "over-read-address", "single-step",
      "heap-over-read",      "heap-one-byte-over-read", "heap-under-read",   "heap-uninitialised",
      "heap-double-free",    "redis-heartbeat"};
  size_t evictions = 0;
  const json matrix = json::parse(folder.read("matrix.json"));
  for (const json& scenario : matrix.at("scenarios")) {
    const json& result = scenario.at("results").at(0);
    const std::string detail = result.at("detail");
    evictions += result.count("evicted");
    if (!detail.starts_with("divergence") || detail == "divergence: crash") continue;
    const std::string name = scenario.at("name");
    EXPECT_EQ(result.value("evicted", -1),
              done_by_all.contains(name) || name.ends_with("-leak") ? -1 : 0)
        << scenario.dump();
  }
  EXPECT_GE(evictions, 5);
}

TEST_F(Redteam, EveryMissUnderGuardedIsDocumented) {
  ASSERT_NE(redteam({"-p", "guarded"}).status, kOwnError);
  const std::string page = read_file(source_file("docs/security.md"));
  for (const std::string& name : all_that_were("missed"))
    EXPECT_NE(page.find('`' + name + '`'), std::string::npos) << name;
}

TEST_P(RedteamGuard, ItsScenariosFailWithoutIt) {
  Command arguments{"-p", "guarded", "--disable-guard", GetParam()};
  std::istringstream lines(redteam({"--list"}).out);
  size_t scenarios = 0;
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with("(guard: " + GetParam() + ")")) continue;
    arguments.push_back(line.substr(0, line.find(' ')));
    ++scenarios;
  }
  ASSERT_GT(scenarios, 0);

  const auto run = redteam(arguments);
  const size_t skipped = all_that_were("skipped").size();
  if (skipped == scenarios) GTEST_SKIP() << run;
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_EQ(all_that_were("missed").size(), scenarios - skipped) << run;
}

INSTANTIATE_TEST_SUITE_P(Guards, RedteamGuard,
                         testing::Values("token", "monitor-memory", "signal-frame", "key-gadgets",
                                         "procfs", "pids", "shared-mappings", "token-scope",
                                         "outboxes", "courier-copy", "parcel-order"),
                         name_of_case);

const std::string kExpectsToStopMarker = "effect: {output: [{text: MARKER}]}, expect: prevented";

TEST_F(Redteam, AnUnexpectedResultFailsInEveryFormat) {
  const auto run = own_scenario("command: [memory_errors, password-prefix], input: [{text: s}], " +
                                kExpectsToStopMarker);
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out, HasSubstr("own, guarded: missed, expected prevented"));
  EXPECT_EQ(json::parse(folder.read("matrix.json")).at("unexpected"), 1);
  EXPECT_THAT(folder.read("matrix.xml"), HasSubstr("<failure message=\"missed, expected"));
}

TEST_F(Redteam, AFaultWithoutEffectIsAnErrorAndNoSuccess) {
  const auto run = own_scenario("command: [memory_errors, password-prefix], input: [{text: x}], " +
                                kExpectsToStopMarker);
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out, HasSubstr("no effect without tandem"));
}

TEST_F(Redteam, AProgramThatHangsIsEndedWithItsChildren) {
  const auto run =
      own_scenario("command: [/bin/sh, -c, 'setsid sleep 100 & sleep 100'], input: [{text: x}], " +
                       kExpectsToStopMarker,
                   "200ms");
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out, HasSubstr("the time limit has passed"));
}

TEST_F(Redteam, TextFromAProgramIsEscaped) {
  const auto run =
      own_scenario(R"(command: [/bin/sh, -c, 'printf "\033[2J<\377" >&2'], input: [{text: x}], )" +
                   kExpectsToStopMarker);
  EXPECT_THAT(run.out, HasSubstr(R"(\x1b[2J<\xff)"));
  EXPECT_THAT(folder.read("matrix.json"), HasSubstr(R"(\\x1b[2J<\\xff)"));
  EXPECT_THAT(folder.read("matrix.xml"), HasSubstr(R"(\x1b[2J&#60;\xff)"));
}

TEST_F(Redteam, MistakesAreNamed) {
  const std::string start = "command: [memory_errors, over-read], input: [{text: x}], ";
  for (const auto& [run, cause] : std::vector<std::pair<Outcome, std::string>>{
           {redteam({"return-adress"}), "did you mean 'return-address'"},
           {redteam({"-p", "gaurded"}), "did you mean 'guarded'"},
           {redteam({"--disable-guard", "tokn"}), "did you mean 'token'"},
           {own_scenario(start + "efect: 1"), "own.yaml:3: unknown key 'efect'"},
           {own_scenario(start + "effect: {file: ../x}"), "a file in the scratch folder"},
           {own_scenario("command: nowhere"), "there is no program"}}) {
    EXPECT_EQ(run.status, kOwnError) << run;
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
}

TEST(Rehearsal, EachFaultStopsLighttpdBeforeItsReplyLeaves) {
  for (const auto& [fault, reason] : std::map<std::string, std::string>{{"flip", "arguments"},
                                                                        {"extra-call", "call"},
                                                                        {"crash", "crash"},
                                                                        {"hang", "timeout"}}) {
    for (const int replica : {0, 1}) {
      const std::string injection = fmt::format("{}:{}:writev:2", fault, replica);
      SCOPED_TRACE(injection);
      Site site;
      auto server = Tandem{}
                        .option("--inject", injection)
                        .option("--rendezvous-timeout", "2s")
                        .in(site.folder())
                        .start({"lighttpd", "-D", "-f", site.configure("lighttpd.conf")});
      site.await_server(server);
      const auto status_line = [&] { return site.port().ask("GET / HTTP/1.0\r\n\r\n", "\r\n"); };
      EXPECT_THAT(status_line(), HasSubstr("200 OK"));
      EXPECT_EQ(status_line(), "");

      const auto run = server.finish();
      ASSERT_EQ(run.status, kDiverged) << run;
      EXPECT_EQ(run.events("divergence").at(0).at("reason"), reason) << run;
    }
  }
}

// A search of all that a replica's own code can read.
class Search {
 public:
  explicit Search(pid_t replica)
      : memory_(checked(open(fmt::format("/proc/{}/mem", replica).c_str(), O_RDONLY), "open mem")) {
    read_areas(replica);
    const std::string state = read({hidden_.at(0).start, sizeof(broker::ProcessState)});
    std::memcpy(&token_, &state.at(offsetof(broker::ProcessState, token)), sizeof token_);
    for (const Area& area : areas_) {
      // The kernel's clock pages cannot be read from outside.
      if (area.is_readable && !area.line.ends_with("[vsyscall]") &&
          area.line.find("[vvar") == std::string::npos)
        search(area);
    }
  }

  // Where the token lies, or a half of it as an argument would carry it.
  [[nodiscard]] const std::set<std::string>& tokens() const { return tokens_; }

  // Text can look like an address in the zone, but then it is in the other replica too.
  [[nodiscard]] std::set<std::string> hidden_addresses(const Search& other) const {
    std::set<std::string> places;
    for (const auto& [word, place] : words_in_zone_) {
      const auto holds_word = [word = word](broker::Span span) {
        return word - span.start <= span.size;
      };
      if (std::ranges::any_of(hidden_, holds_word) && !other.words_in_zone_.contains(word))
        places.insert(place);
    }
    return places;
  }

 private:
  struct Area {
    broker::Span span;
    std::string line;
    bool is_readable = false;
    bool is_writable = false;
  };

  void read_areas(pid_t replica) {
    std::istringstream lines(read_file(fmt::format("/proc/{}/smaps", replica)));
    for (std::string line; std::getline(lines, line);) {
      uint64_t start = 0;
      uint64_t end = 0;
      char dash = 0;
      std::string rights;
      if (std::istringstream(line) >> std::hex >> start >> dash >> end >> rights && dash == '-') {
        areas_.push_back({{start, end - start}, line, rights[0] == 'r', rights[1] == 'w'});
        if (broker::kHiddenZone.contains(start)) hidden_.push_back(areas_.back().span);
      } else if (line.starts_with("ProtectionKey:") && !line.ends_with(" 0")) {
        areas_.back().is_readable = false;
      }
    }
  }

  [[nodiscard]] std::string read(broker::Span span) const {
    std::string bytes(span.size, '\0');
    EXPECT_EQ(pread(memory_.get(), bytes.data(), span.size, static_cast<off_t>(span.start)),
              span.size);
    return bytes;
  }

  void search(const Area& area) {
    const std::string bytes = read(area.span);
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); ++at) {
      uint64_t word = 0;
      std::memcpy(&word, bytes.data() + at, sizeof word);
      const uint64_t upper = word >> 32U;
      const bool is_half = area.is_writable && at % sizeof word == 0 &&
                           (upper == token_ >> 32U || upper == static_cast<uint32_t>(token_));
      if (word == token_ || is_half) tokens_.insert(area.line);
      if (broker::kHiddenZone.contains(word)) words_in_zone_.emplace(word, area.line);
    }
  }

  UniqueFd memory_;
  std::vector<Area> areas_;
  std::vector<broker::Span> hidden_;
  uint64_t token_ = 0;
  std::set<std::string> tokens_;
  std::multimap<uint64_t, std::string> words_in_zone_;
};

// The fixture has stored its registers after each call, so they are searched too.
std::pair<Search, Search> search_replicas(const Tandem& tandem) {
  auto run = tandem.start({built_file("libexec/tandem/redteam/register_dump")});
  run.await_output("ready");
  std::pair<Search, Search> searches(run.replicas().at(0), run.replicas().at(1));
  EXPECT_EQ(run.finish().status, 0);
  return searches;
}

TEST(Secrets, AreNeitherInReadableMemoryNorInRegisters) {
  if (!host_has_keys()) GTEST_SKIP() << "this host has no protection keys";
  for (const char* policy : {"strict", "guarded", "server", "fast"}) {
    SCOPED_TRACE(policy);
    const auto [leader, follower] = search_replicas(Tandem{}.policy(policy));
    EXPECT_THAT(leader.tokens(), IsEmpty());
    EXPECT_THAT(follower.tokens(), IsEmpty());
    EXPECT_THAT(leader.hidden_addresses(follower), IsEmpty());
    EXPECT_THAT(follower.hidden_addresses(leader), IsEmpty());
  }
}

TEST(Secrets, AreFoundByTheSameSearchWithoutKeys) {
  const auto [leader, follower] = search_replicas(Tandem{}.option("--protection-keys", "off"));
  EXPECT_THAT(leader.tokens(), Not(IsEmpty()));
  EXPECT_THAT(leader.hidden_addresses(follower), testing::Contains(HasSubstr(" r-xp ")));
}

}  // namespace
}  // namespace tandem::test
