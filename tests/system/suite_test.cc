// Other projects' tests of the kernel's calls give their native results under tandem.
#include <gmock/gmock.h>
#include <unistd.h>

#include <sstream>

#include "tests/harness/names.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using Names = std::vector<std::string>;

Names listed_in(const std::string& file) {
  Names names;
  std::istringstream lines(read_file(source_file(file)));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    names.insert(names.end(), std::istream_iterator<std::string>(words), {});
  }
  return names;
}

// As root, these suites would set the machine's clock and more. Both map their own files.
Tandem confined(Tandem tandem, const Scratch& folder) {
  return tandem.unprivileged()
      .isolated()
      .in(folder)
      .option("--shared-files", folder / "**")
      .time_limit(900s);
}

using CPython = testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(CPython, Passes) {
  const auto& [module, policy] = GetParam();
  const bool looks_up_names = module == "test_socket" || module == "test_asyncio";
  if (looks_up_names && geteuid() != 0) GTEST_SKIP() << "only root can keep it on loopback";
  const Scratch folder;
  Command command{"/usr/bin/python3", "-m",          "test", "--verbose3",
                  "--tempdir",        folder.path(), module};
  for (const std::string& exception : listed_in("tests/cpython_exceptions.txt"))
    command.insert(command.end(), {"--ignore", exception});
  Tandem tandem = Tandem{}.policy(policy);
  // These name objects to other processes, and files, by their addresses.
  if (module.starts_with("test_multiprocessing")) tandem.option("--layout", "code");
  // Its pools join their threads in the order of a set, where a long chain of collisions reaches
  // the high bits of an address.
  if (module == "test_asyncio") tandem.option("--layout", "code");
  const auto run = confined(tandem, folder).run(command);
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, testing::HasSubstr("Tests result: SUCCESS"));
}

const Names kQuickModules{"test_os",    "test_posix",  "test_select",    "test_poll",
                          "test_epoll", "test_signal", "test_eintr",     "test_time",
                          "test_mmap",  "test_fcntl",  "test_threading", "test_subprocess"};
const Names kSlowModules{"test_socket", "test_asyncio", "test_multiprocessing_fork",
                         "test_multiprocessing_forkserver", "test_multiprocessing_spawn"};

auto modules_under(const Names& modules, const std::string& policy) {
  return testing::Combine(testing::ValuesIn(modules), testing::Values(policy));
}

INSTANTIATE_TEST_SUITE_P(Program, CPython, modules_under(kQuickModules, "guarded"), CaseName{});
INSTANTIATE_TEST_SUITE_P(Long, CPython, modules_under(kQuickModules, "socket-rw"), CaseName{});
INSTANTIATE_TEST_SUITE_P(LongModules, CPython, modules_under(kSlowModules, "guarded"), CaseName{});

using StressNg = testing::TestWithParam<std::string>;

TEST_P(StressNg, Verifies) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can keep it on loopback";
  const auto run_in = [](const Tandem& tandem) {
    const Scratch folder;
    const std::string option = "--" + GetParam();
    // Queued signals count for the whole user, and other tests need some for their timers.
    return confined(tandem, folder)
        .time_limit(120s)
        .run({"prlimit", "--sigpending=1000", "stress-ng", option, "1", option + "-ops", "200",
              "--timeout", "1", "--verify", "--temp-path", folder.path()});
  };
  const Outcome native = run_in(Tandem::native());
  const Outcome run = run_in(Tandem{});
  EXPECT_EQ(run.status, native.status) << run;
  for (const char* complaint : {"fail:", "error:", "skip"}) {
    const auto complains = [complaint](const Outcome& each) {
      return (each.out + each.err).find(complaint) != std::string::npos;
    };
    EXPECT_EQ(complains(run), complains(native)) << run;
  }
}

INSTANTIATE_TEST_SUITE_P(Program, StressNg,
                         testing::Values("epoll", "exit-group", "fcntl", "get", "seal", "sock"),
                         CaseName{});
INSTANTIATE_TEST_SUITE_P(Long, StressNg, testing::ValuesIn(listed_in("tests/stressors.txt")),
                         CaseName{});

}  // namespace
}  // namespace tandem::test
