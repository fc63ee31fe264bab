// Capabilities and setuid programs, where tandem is root.
#include <gmock/gmock.h>

#include "tests/harness/operator.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

class Rights : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root has capabilities to lose";
  }

  static Outcome without(const std::string& capability, const Command& arguments) {
    Command command{"setpriv", "--bounding-set", "-" + capability};
    std::ranges::copy(tandem_command(arguments), std::back_inserter(command));
    return Tandem::native().run(command);
  }
};

TEST_F(Rights, ACapabilityThatTandemLacksIsNamedByRunAndByDoctor) {
  for (const auto& [capability, name] : {std::pair{"sys_ptrace", "needs CAP_SYS_PTRACE."},
                                         {"kill", "needs CAP_KILL."},
                                         {"dac_override", "needs CAP_DAC_OVERRIDE."}}) {
    const Outcome run = without(capability, {"run", "setpriv", "--reuid=65534", "echo", "ran"});
    EXPECT_EQ(run.status, kOwnError) << run;
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(run.err, HasSubstr(name));
    const Outcome doctor = without(capability, {"doctor"});
    EXPECT_EQ(doctor.status, 1) << doctor;
    EXPECT_THAT(doctor.out, HasSubstr(name));
    EXPECT_EQ(without(capability, {"run", "echo", "ran"}).out, "ran\n");
  }
}

TEST_F(Rights, AWithheldCapabilityIsGoneForTheProgramAlone) {
  const Command show{"grep", "^Cap", "/proc/self/status"};
  Command natively{"setpriv", "--bounding-set", "-sys_ptrace,-kill"};
  natively.insert(natively.end(), show.begin(), show.end());
  const Scratch folder;
  const Tandem tandem = Tandem{}
                            .config(folder.write("c.yaml", "version: 1\nwithhold: CAP_SYS_PTRACE"))
                            .option("--withhold", "cap_kill");
  EXPECT_EQ(tandem.run(show).out, Tandem::native().run(natively).out);
  EXPECT_EQ(tandem.run({"setpriv", "--reuid=65534", "id", "-u"}).out, "65534\n");

  EXPECT_THAT(without("setpcap", {"run", "--withhold", "CAP_KILL", "true"}).err,
              HasSubstr("--withhold needs CAP_SETPCAP"));
  for (const char* name : {"CAP_KIL", "CAP_KILL,CAP_CHOWN", "63", ""})
    EXPECT_THAT(run_tandem({"run", "--withhold", name, "true"}).err, HasSubstr("a capability"));
}

TEST_F(Rights, ASetuidBitTakesEffectOnlyIfAskedFor) {
  using std::filesystem::perms;
  const Scratch folder;
  const std::string id = folder.copy("/usr/bin/id");
  std::filesystem::permissions(id, perms::set_uid, std::filesystem::perm_options::add);
  const Command command{"setpriv", "--reuid=65534", id, "-u"};
  if (Tandem::native().run(command).out != "0\n") GTEST_SKIP() << "the bit has no effect here";

  EXPECT_EQ(Tandem{}.run(command).out, "65534\n");
  EXPECT_EQ(Tandem{}.option("--setuid", "on").run(command).out, "0\n");
  EXPECT_EQ(Tandem{}.option("--setuid", "on").option("--unreplicated", "id").run(command).out,
            "0\n");
  // It has installed a filter without no_new_privs, which the kernel would have refused.
  const Command filtered{"setpriv",
                         "--reuid=65534",
                         "perl",
                         "-e",
                         R"(my $allow = pack "SCCL", 6, 0, 0, 0x7fff0000;
                            syscall(157, 22, 2, pack "Sx6P", 1, $allow) == 0 or die; exec @ARGV)",
                         id,
                         "-u"};
  EXPECT_EQ(Tandem{}.option("--setuid", "on").run(filtered).out, "65534\n");
  EXPECT_THAT(Tandem{}.unprivileged().option("--setuid", "on").run({"true"}).event_lines,
              HasSubstr("setuid-ignored"));
}

}  // namespace
}  // namespace tandem::test
