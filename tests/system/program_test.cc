// Debian's own programs behave under tandem as they do natively.
#include <gtest/gtest.h>

#include "tests/harness/names.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

struct Program {
  std::string name;
  Command command;
};

void expect_same(const Outcome& run, const Outcome& native) {
  ASSERT_EQ(run.status, native.status) << run;
  EXPECT_EQ(run.err, native.err);
  EXPECT_TRUE(run.out == native.out) << run << "\nnatively: " << native;
}

using Tool = testing::TestWithParam<std::tuple<Program, std::string>>;

TEST_P(Tool, AsNative) {
  const auto& [program, policy] = GetParam();
  const auto native = Tandem::native().run(program.command);
  ASSERT_EQ(native.err, "");
  for (int round = 0; round < short_or_full(1, 50); ++round) {
    for (const int replicas : {1, 2, 3}) {
      SCOPED_TRACE(std::to_string(replicas) + " replicas, round " + std::to_string(round));
      const auto run = Tandem{}.policy(policy).replicas(replicas).run(program.command);
      ASSERT_NO_FATAL_FAILURE(expect_same(run, native));
    }
  }
}

const std::vector<Program> kTools{
    {"ls", {"ls", "-lR", "/usr/include/linux/netfilter"}},
    {"sha256sum", {"sha256sum", "/bin/bash", "/bin/ls"}},
    {"gzip", {"gzip", "-c", "/bin/ls"}},
    {"busybox", {"busybox", "sh", "-c", "busybox seq 100 | busybox md5sum; exit 3"}},
    {"perl",
     {"perl", "-e", R"(my %h = map { $_ => 1 } 1..999; print join(",", sort keys %h); exit 4)"}},
    {"python",
     {"/usr/bin/python3", "-c", "import http.server; print(http.server.HTTPStatus(404).phrase)"}},
};

const std::vector<std::string> kPresets{"strict",       "base",      "nonsocket-ro",
                                        "nonsocket-rw", "socket-ro", "socket-rw",
                                        "guarded",      "server",    "fast"};

INSTANTIATE_TEST_SUITE_P(Program, Tool,
                         testing::Combine(testing::ValuesIn(kTools), testing::ValuesIn(kPresets)),
                         CaseName{});

using Script = testing::TestWithParam<std::tuple<Program, std::string>>;

TEST_P(Script, AsNative) {
  const auto& [program, policy] = GetParam();
  const auto native = Tandem::native().run(program.command);
  ASSERT_EQ(native.status, 0) << native;
  ASSERT_NE(native.out, "");
  expect_same(Tandem{}.policy(policy).run(program.command), native);
}

const std::vector<Program> kScripts{
    {"pipeline", shell(R"(
        seq 20000 | sort -r | awk '{ sum += $1 } END { print sum }' | tr 0-9 a-j
        yes | head -n 2 || echo "${PIPESTATUS[*]}"
        diff <(echo same) <(echo same))")},
    // bash puts a small here-document in a pipe, and a large one in a temporary file.
    {"here_document", shell("cat <<END\nsmall $((6 * 7))\nEND\n"
                            "sha256sum <<END\n$(seq 50000)\nEND")},
    {"jobs", shell(R"(
        trap 'echo trapped' USR1
        kill -USR1 $$
        (exit 3) & wait $! || echo $?
        timeout 0.1 sleep 60 || echo $?)")},
    {"sed_in_place", shell("seq 5 > file; sed -i s/3/three/ file; cat file; ls")},
    {"git_commit", shell(R"(
        export GIT_{AUTHOR,COMMITTER}_{NAME=Test,EMAIL=test@example.org,DATE=2020-01-01T00:00Z}
        git init --quiet --initial-branch=main
        seq 1000 > file
        git add file
        git commit --quiet --message Add
        git gc --quiet
        git log --stat)")},
    {"make", shell(R"(
        printf 'all: a b c d ; @cat $^\na b c d: ; @sleep 0.02; echo $@ > $@\n' > Makefile
        make -j2)")},
    {"pigz",
     shell("pigz -p 4 < /bin/bash | tee packed | sha256sum; pigz -d < packed | cmp - /bin/bash")},
    {"xz", shell("xz -T2 -1 --block-size=200k < /bin/bash | tee packed | sha256sum\n"
                 "xz -d -T2 < packed | cmp - /bin/bash")},
    {"openssl_rand", shell("openssl rand -hex 32 | wc -c")},
};

INSTANTIATE_TEST_SUITE_P(Program, Script,
                         testing::Combine(testing::ValuesIn(kScripts),
                                          testing::Values(std::string("guarded"),
                                                          std::string("socket-rw"))),
                         CaseName{});

}  // namespace
}  // namespace tandem::test
