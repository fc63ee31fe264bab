#include "ghumvee/front/units/drop_in.h"

#include <gmock/gmock.h>

#include "ghumvee/platform/base/error.h"

namespace tandem::units {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string drop_in(std::initializer_list<std::string> files,
                    const Protection& protection = {"/usr/bin/tandem", "/etc/tandem/a.yaml"}) {
  UnitSettings unit;
  for (const std::string& file : files) unit.read(file);
  return drop_in_for(unit, protection);
}

std::string drop_in_with(const std::string& settings) {
  return drop_in({"[Service]\nExecStart=/bin/server\n" + settings});
}

TEST(DropIn, OfAPlainUnitAddsNoSandbox) {
  EXPECT_EQ(drop_in_with(""),
            "# Written by `tandem protect`, and removed by `tandem unprotect`.\n"
            "[Service]\n"
            "ExecStart=\n"
            "ExecStart=/usr/bin/tandem run --config /etc/tandem/a.yaml "
            "--control %t/tandem/%N/control --ends-with first -- /bin/server\n"
            "SyslogIdentifier=server\n"
            "RuntimeDirectory=tandem/%N\n"
            "LogsDirectory=tandem/%N\n");
}

TEST(DropIn, TakesTheLastCommandAsItIsWritten) {
  const std::string text = drop_in({"[Service]\nExecStart=/bin/old\n",
                                    "\xef\xbb\xbf[Service]\r\n ExecStart =\r\n"
                                    "ExecStart=-!/bin/new 'a b;' \\\r\n# gone\r\n $MORE %i \\\\\r\n"
                                    "[Install]\r\nExecStart=/bin/misplaced"});
  EXPECT_THAT(text, AllOf(HasSubstr("\nExecStart=!/usr/bin/tandem run"),
                          HasSubstr(" -- /bin/new 'a b;'   $MORE %i \\\\\n")));
}

TEST(DropIn, KeepsTandemsOwnPathsFromBeingExpanded) {
  EXPECT_THAT(drop_in({"[Service]\nExecStart=a"}, {"/my tools/tandem", "/etc/100%$x\n.yaml"}),
              HasSubstr("=\"/my tools/tandem\" run --config /etc/100%%$$x\\n.yaml "));
}

TEST(DropIn, MakesTandemTheMainProcess) {
  EXPECT_THAT(drop_in_with("Type=forking\nPIDFile=a.pid"),
              AllOf(HasSubstr("daemon --ready forked --daemon-pid-file \"/run/a.pid\" --"),
                    HasSubstr("\nType=notify\n"), HasSubstr("\nPIDFile=\n"),
                    HasSubstr("rm -f \"/run/a.pid\"")));
  EXPECT_THAT(drop_in_with("Type=notify"),
              AllOf(HasSubstr("--ready notified"), Not(HasSubstr("Type="))));
}

TEST(DropIn, KeepsAnInitScriptFromCallingSystemd) {
  EXPECT_THAT(drop_in({"[Service]\nType=forking\nExecStart=/etc/init.d/a start"}),
              HasSubstr("\nEnvironment=SYSTEMCTL_SKIP_REDIRECT=1\n"));
}

TEST(DropIn, HidesItsFoldersFromTheProgram) {
  EXPECT_THAT(drop_in_with("RuntimeDirectory=a b:link\nRuntimeDirectory=c"),
              HasSubstr("\nEnvironment=RUNTIME_DIRECTORY=%t/a:%t/b:%t/c\n"));
}

TEST(DropIn, OpensOnlyASandboxThatIsThere) {
  EXPECT_THAT(drop_in_with("SystemCallFilter=~@debug"), HasSubstr("\nSystemCallFilter=ptrace"));
  EXPECT_THAT(drop_in_with("SystemCallFilter=@basic-io\nSystemCallFilter="),
              Not(HasSubstr("SystemCallFilter")));
  EXPECT_THAT(drop_in_with("NoExecPaths=/"), HasSubstr("\nExecPaths=/usr/bin/tandem\n"));
  for (const std::string families : {"AF_INET", "none", "~AF_UNIX"})
    EXPECT_THAT(drop_in_with("RestrictAddressFamilies=" + families), HasSubstr("=AF_UNIX\n"));
  for (const std::string families : {"AF_INET AF_UNIX", "~AF_PACKET", ""})
    EXPECT_THAT(drop_in_with("RestrictAddressFamilies=" + families), Not(HasSubstr("AF_UNIX")));
}

TEST(DropIn, LendsCapabilitiesToFollowAChangeOfUser) {
  EXPECT_THAT(drop_in_with("CapabilityBoundingSet=CAP_SETUID\nCapabilityBoundingSet=cap_kill"),
              AllOf(HasSubstr("Set=CAP_SYS_PTRACE CAP_DAC_OVERRIDE CAP_SETPCAP\n"),
                    HasSubstr("--withhold CAP_SYS_PTRACE --withhold CAP_DAC_OVERRIDE "
                              "--withhold CAP_SETPCAP --")));
  EXPECT_THAT(drop_in_with("CapabilityBoundingSet=~CAP_SYS_PTRACE"),
              HasSubstr("Set=CAP_SYS_PTRACE\n"));
  for (const std::string needless :
       {"", "CAP_SETUID\nUser=www-data", "~CAP_SYS_ADMIN", "CAP_SETUID\nCapabilityBoundingSet=~"}) {
    EXPECT_THAT(drop_in_with("CapabilityBoundingSet=" + needless), Not(HasSubstr("CAP_")));
  }
}

TEST(DropIn, IsRefusedWhereTandemCannotStandIn) {
  for (const std::string settings :
       {"Type=oneshot", "ExecStart=/bin/second", "ExecStart=", "ExecStart=\nExecStart=-@/bin/a b",
        "ExecStart=\nExecStart=-tandem run a", "ExecStart=\nExecStart=\"/my tools/tandem\" run a"})
    EXPECT_THROW(drop_in_with(settings), Error) << settings;
}

}  // namespace
}  // namespace tandem::units
