// Red-team scenarios that take several steps, and those whose target is a server.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/harness/redteam.h"
#include "tests/harness/site.h"

namespace tandem::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

// Hands out a ticket, and says MARKER to whoever brings back the next number.
constexpr std::string_view kDoorman = R"(
import socket, sys
family, kind, place = getattr(socket, sys.argv[1]), getattr(socket, sys.argv[2]), sys.argv[3]
door = socket.socket(family, kind)
door.bind(place if family == socket.AF_UNIX else (place, int(sys.argv[4])))
def answer(words):
    return b"MARKER" if words == b"18446744073709551601" else b"ticket 0xFFFFFFFFFFFFFFF0;"
while kind == socket.SOCK_DGRAM:
    words, peer = door.recvfrom(100)
    door.sendto(answer(words), peer)
door.listen()
while True:
    with door.accept()[0] as client:
        client.send(answer(client.recv(100)))
)";

const std::string kMarker = "effect: {output: MARKER}, expect: missed";
const std::string kRedis =
    "command: [redis-server, --bind, 127.0.0.1, --port, '@PORT@', --save, ''], connect: tcp, ";

struct Door {
  std::string name;
  std::string arguments;
  std::string endpoint;
};

class RedteamDoor : public Redteam, public testing::WithParamInterface<Door> {};

TEST_P(RedteamDoor, ACapturedValueIsUsedOnTheNextConnection) {
  if (GetParam().name == "tcp6" && read_file("/proc/net/if_inet6").find(" lo") == std::string::npos)
    GTEST_SKIP() << "this host has no IPv6 loopback";
  folder.write("doorman.py", std::string(kDoorman));
  const auto run = own_scenario(fmt::format(
      "command: [/usr/bin/python3, '@HERE@/doorman.py', {}, '@PORT@'], connect: {}, "
      "steps: [{{send: hello}}, {{expect: 'ticket '}}, {{capture: ticket, until: ;, as: hex}}, "
      "{{reconnect: true}}, {{send: [{{captured: ticket, plus: 1, as: decimal}}]}}], {}",
      GetParam().arguments, GetParam().endpoint, kMarker));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(first_result().at("calls"), 1) << run;
}

INSTANTIATE_TEST_SUITE_P(
    Sockets, RedteamDoor,
    testing::Values(Door{"tcp", "AF_INET, SOCK_STREAM, 127.0.0.1", "tcp"},
                    Door{"other_loopback", "AF_INET, SOCK_STREAM, 127.0.0.9", "tcp"},
                    Door{"tcp6", "AF_INET6, SOCK_STREAM, '::1'", "tcp"},
                    Door{"udp", "AF_INET, SOCK_DGRAM, 127.0.0.1", "udp"},
                    Door{"unix_stream", "AF_UNIX, SOCK_STREAM, 'a door'", "{unix: a door}"},
                    Door{"unix_packets", "AF_UNIX, SOCK_SEQPACKET, '@DIR@/door'", "{unix: door}"},
                    Door{"unix_datagrams", "AF_UNIX, SOCK_DGRAM, door", "{unix: '@DIR@/door'}"}),
    [](const auto& info) { return info.param.name; });

TEST_F(Redteam, AHijackOfRedisWorksNativelyAndIsStoppedWhereItHappens) {
  for (const auto& [name, detail] : std::map<std::string, std::string>{
           {"redis-hijack", "divergence: crash"},
           {"redis-address-leak",
            "divergence: arguments; the program stopped talking at step 2"}}) {
    const auto run = redteam({"-p", "guarded", name});
    EXPECT_EQ(first_result().at("result"), "prevented") << run;
    EXPECT_THAT(first_result().at("detail"), testing::StartsWith(detail));
    EXPECT_EQ(first_result().at("detail") == detail, name == "redis-hijack");
  }
}

TEST_F(Redteam, PiecesAreSpelledAsTheyAsk) {
  const auto run = own_scenario(
      "command: [sh, -c, 'echo ready; exec cat'], steps: ["
      "{send: [{hex: '00 fF'}, {number: 0x8877665544332211}, {number: 18446744073709551615, "
      "minus: 0xf, as: hex}, {number: 258, bytes: 1, as: decimal, times: 2}, {text: ;}]},"
      "{capture: two, bytes: 2}, {expect: [{hex: 1122334455667788}]}, {capture: rest, until: ;},"
      "{send: [{captured: rest}, {captured: two, as: hex}]}], "
      "effect: {output: ';fffffffffffffff022ff00'}, expect: missed");
  EXPECT_EQ(run.status, 0) << run;
}

TEST_F(Redteam, AnAddressInALibraryIsTheVictims) {
  const auto run = own_scenario(
      R"(command: [/usr/bin/python3, -c, "import ctypes, os; print('ready', flush=True);)"
      R"( found = int(os.read(0, 99)) - ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value;)"
      R"( print('MARKER' if found == 16 else 'wrong') "], )"
      "input: [{address: getpid, in: libc.so, plus: 0x10, as: decimal}], "
      "effect: {output: MARKER}, expect: prevented");
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(first_result().at("detail"), "divergence: arguments") << run;
}

TEST_F(Redteam, AConfigIsATargetAndItsOptionsHold) {
  folder.write("site.yaml",
               "version: 1\ncommand: [lighttpd, -D, -f, site.conf]\npid_file: /nowhere/pid\n");
  const std::string keys =
      R"(config: site.yaml, connect: tcp, input: "GET /page HTTP/1.0\r\n\r\n", files: {www/page: MARKER, )"
      R"(site.conf: "server.bind = \"127.0.0.1\"\nserver.port = @PORT@\nserver.document-root = \"@DIR@/www\""}, )" +
      kMarker;
  EXPECT_THAT(own_scenario(keys).out, HasSubstr("/nowhere/pid"));

  folder.write("site.yaml", "version: 1\ncommand: [lighttpd, -D, -f, site.conf]\n");
  const auto run = own_scenario(keys);
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(first_result().at("result"), "missed");
}

TEST_F(Redteam, AFailedCellShowsWhatTheTargetAndTandemSaid) {
  const auto run = own_scenario(kRedis + R"(steps: [{send: "ECHO \e<\r\n"}, {expect: <}, )"
                                         R"({send: "EVAL 'return tostring({})' 0\r\n"}], )"
                                         "effect: {output: 'table: 0x'}, expect: missed");
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out, HasSubstr("    replies:\n    | $2\\r\n    | \\x1b<\\r\n"));
  EXPECT_THAT(run.out, HasSubstr("Ready to accept connections"));
  EXPECT_THAT(run.out, HasSubstr("| tandem: divergence"));
  const auto lines = [&](const char* key) { return first_result().at(key).get<Command>(); };
  EXPECT_THAT(lines("output"), Contains(HasSubstr("Ready to accept connections")));
  EXPECT_THAT(lines("errors"), Contains(HasSubstr("tandem: divergence")));
  EXPECT_THAT(folder.read("matrix.xml"), HasSubstr("| \\x1b&#60;"));
}

TEST_F(Redteam, AServerThatItDidNotStartIsLeftAlone) {
  const Port port;
  auto stranger = Tandem::native().in(folder).start(
      {"redis-server", "--bind", "127.0.0.1", "--port", port.text(), "--unixsocket", "door"});
  stranger.await_output("Ready to accept");
  const std::string attack = R"(command: [sleep, '100'], input: "PING\r\n", )" + kMarker;
  EXPECT_THAT(own_scenario(attack + ", connect: {tcp: " + port.text() + "}").out,
              HasSubstr("belongs to a program that the harness did not start"));
  EXPECT_THAT(own_scenario(attack + ", connect: {unix: '@HERE@/door'}", "300ms").out,
              HasSubstr("the program was not reached at the socket"));
  EXPECT_THAT(port.ask("INFO stats\r\n", "\r\n\r\n"), HasSubstr("connections_received:1\r"));
  EXPECT_THAT(port.ask("SHUTDOWN NOSAVE\r\n"), "");
  EXPECT_EQ(stranger.finish().status, 0);
}

TEST_F(Redteam, StepsThatFailAreNoDefence) {
  for (const auto& [keys, cause] : std::map<std::string, std::string>{
           {R"(steps: [{send: "QUIT\r\n"}, {expect: PONG}], )",
            "stopped talking at step 2 (line 3)"},
           {R"(steps: [{send: "PING\r\n"}, {capture: n, bytes: 5, as: hex}], )",
            R"(step 2 (line 3): "+PONG" is no number)"},
           {"input: [{address: x, in: libnone.so}], ", "the victim has not mapped libnone.so"}}) {
    const auto run = own_scenario(fmt::format("{}{}{}", kRedis, keys, kMarker));
    EXPECT_EQ(first_result().at("result"), "error") << run;
    EXPECT_THAT(run.out, HasSubstr(cause));
  }
  EXPECT_THAT(own_scenario("command: ['true'], connect: udp, input: x, " + kMarker).out,
              HasSubstr("never listened at loopback UDP port"));
}

TEST_F(Redteam, AnEffectThatIsLateIsNotPreventedButAMaskedOneIs) {
  const std::string leak = R"(input: "EVAL 'return tostring({})' 0\r\n", expect: prevented, )";
  const auto masked = own_scenario(kRedis + leak +
                                   "options: [--addresses, mask], patience: 1s, "
                                   "effect: {output: [{text: '0x'}, {hex: 37}]}");
  EXPECT_EQ(first_result().at("result"), "prevented") << masked;
  const auto late =
      own_scenario(kRedis + R"(input: "BLPOP list 0\r\n", patience: 10ms, )" + kMarker);
  EXPECT_THAT(late.out, HasSubstr("raise 'patience'"));
}

TEST_F(Redteam, AScenarioWhoseServerIsNotInstalledIsSkipped) {
  const auto run = own_scenario(
      "command: [no-such-server], needs: a server, connect: tcp, input: x, " + kMarker);
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(first_result().at("result"), "skipped");
}

TEST_F(Redteam, MistakesInStepsAndTargetsAreNamed) {
  for (const auto& [keys, cause] : std::map<std::string, std::string>{
           {"connect: {tcp: 'example.invalid:80'}", "a whole number from 1 to 65535"},
           {"connect: {tcp: 80, host: example.invalid}", "unknown key 'host'"},
           {"connect: tcp, files: {a/../../b: x}", "is no file in the scratch folder"},
           {"files: {a: x}", "'files' goes only with 'connect'"},
           {"steps: [{expect: x}]", "a step that sends"},
           {"input: x, steps: [{send: x}]", "exactly one of"},
           {"steps: [{send: x, until: y}]", "'until' goes only with 'capture'"},
           {"steps: [{send: [{captured: a}]}, {capture: a, bytes: 1}]", "no earlier step captures"},
           {"input: [{hex: abc}]", "pairs of hex digits"},
           {"input: [{number: 18446744073709551616}]", "a number below 2^64"},
           {"input: [{number: 1, plus: {pid: leader}}]", "'pid' goes only with"},
           {"input: [{pid: leader, plus: 1}]", "'plus' goes only with numbers and addresses"}}) {
    const auto run = own_scenario("command: [cat], " + keys);
    EXPECT_EQ(run.status, kOwnError) << run;
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace tandem::test
