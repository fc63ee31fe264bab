// Dumps real children, held at their exit as ghumvee holds a replica, and asks gdb about them.
#include "ghumvee/formats/evidence/core_file.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <future>
#include <thread>

#include "broker/hidden_layout.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::evidence {
namespace {

using broker::kMiB;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr uint64_t kSecretAt = broker::kHiddenZone.start + 0x1234'5000;
constexpr uint64_t kSparseAt = 0x2000'0000'0000;

char* map_at(uint64_t address, size_t size) {
  return static_cast<char*>(mmap(reinterpret_cast<void*>(address), size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0));
}

[[gnu::noinline]] void crash_in_libc() {
  FILE* volatile wild = reinterpret_cast<FILE*>(0x10);
  fclose(wild);
}

void crash_with_a_secret() {
  char* volatile secret = map_at(kSecretAt, broker::kPageBytes);
  std::memset(secret, 'S', broker::kPageBytes);
  asm volatile("movb $0, 0x10" : : "b"(secret));
}

void crash_with_a_sparse_heap() {
  char* heap = map_at(kSparseAt, broker::kGiB);
  std::memset(heap, 0, 4 * kMiB);
  heap[0] = 1;
  heap[8 * broker::kPageBytes] = 2;
  heap[500 * kMiB] = 3;
  crash_in_libc();
}

void crash_with_a_full_heap() {
  std::memset(map_at(kSparseAt, 16 * kMiB), 1, 16 * kMiB);
  crash_in_libc();
}

void crash_in_a_second_thread() { std::thread(crash_in_libc).join(); }

class Core : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "core-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    path_ = folder_ + "/core";
  }

  void TearDown() override {
    end_child();
    std::filesystem::remove_all(folder_);
  }

  // Lets the fault through, and holds each of the child's threads at PTRACE_EVENT_EXIT.
  void crash(void (*body)(), size_t threads = 1) {
    subject_.pid = fork();
    if (subject_.pid == 0) {
      const rlimit none{};
      setrlimit(RLIMIT_CORE, &none);
      if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 && raise(SIGSTOP) == 0) body();
      _exit(1);
    }
    pid_t faulty = 0;
    while (subject_.threads.size() < threads) {
      int status = 0;
      const pid_t tid = waitpid(-1, &status, __WALL);
      ASSERT_TRUE(tid > 0 && WIFSTOPPED(status));
      if (status >> 16 == PTRACE_EVENT_EXIT) {
        auto& all = subject_.threads;
        CoreThread& thread = *all.insert(tid == faulty ? all.begin() : all.end(), {tid});
        ASSERT_EQ(ptrace(PTRACE_GETREGS, tid, nullptr, &thread.registers), 0);
        continue;
      }
      ptrace(PTRACE_SETOPTIONS, tid, nullptr,
             PTRACE_O_TRACEEXIT | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
      if (WSTOPSIG(status) == SIGSEGV) faulty = tid;
      ptrace(PTRACE_CONT, tid, nullptr, tid == faulty ? SIGSEGV : 0);
    }
  }

  void end_child() {
    if (subject_.pid <= 0) return;
    kill(std::exchange(subject_.pid, 0), SIGKILL);
    for (const CoreThread& thread : subject_.threads) ptrace(PTRACE_CONT, thread.tid, nullptr, 0);
    while (waitpid(-1, nullptr, __WALL) > 0) continue;
  }

  CoreSummary dump(uint64_t limit = CoreFile::kDefaultLimit) {
    return CoreFile(subject_).write(path_, limit);
  }

  std::string gdb(const std::string& commands) {
    const std::string output = folder_ + "/gdb.txt";
    const std::string command = "gdb -nx -batch -iex 'set debuginfod enabled off' " + commands +
                                " " + read_link("/proc/self/exe") + " " + path_ + " >" + output +
                                " 2>&1";
    EXPECT_EQ(std::system(command.c_str()), 0) << read_file(output);
    return read_file(output);
  }

  CoreSubject subject_{.threads = {}, .signal = SIGSEGV, .is_secret = [](broker::Span span) {
                         return broker::kHiddenZone.overlaps(span);
                       }};
  std::string folder_;
  std::string path_;
};

TEST_F(Core, ShowsTheFaultyFrameWithLibrarySymbols) {
  crash(crash_in_a_second_thread, 2);
  EXPECT_TRUE(dump().is_complete);
  const std::string text = gdb("-ex bt -ex 'info threads'");
  EXPECT_THAT(text, HasSubstr("Program terminated with signal SIGSEGV"));
  EXPECT_THAT(text, ContainsRegex("#0 [^\n]*fclose[^\n]*\n#1 [^\n]*crash_in_libc"));
  EXPECT_THAT(text, HasSubstr("LWP " + std::to_string(subject_.threads[1].tid)));
}

TEST_F(Core, HoldsNoByteOrAddressOfASecret) {
  crash(crash_with_a_secret);
  ASSERT_EQ(subject_.threads[0].registers.rbx, kSecretAt);
  dump();
  const std::string core = read_file(path_);
  EXPECT_EQ(core.find(std::string(64, 'S')), std::string::npos);
  EXPECT_EQ(core.find(std::string(reinterpret_cast<const char*>(&kSecretAt), sizeof kSecretAt)),
            std::string::npos);
}

TEST_F(Core, SpendsNothingOnZeroes) {
  crash(crash_with_a_sparse_heap);
  EXPECT_TRUE(dump(4 * kMiB).is_complete);
  struct stat file {};
  ASSERT_EQ(stat(path_.c_str(), &file), 0);
  EXPECT_LT(file.st_blocks * 512, file.st_size);
  EXPECT_THAT(gdb("-ex 'set $h = (char*)0x200000000000' -ex 'printf \"%d %d %d %d %d\\n\", "
                  "$h[0], $h[4096], $h[8 << 12], $h[100 << 20], $h[500 << 20]'"),
              HasSubstr("1 0 2 0 3"));
}

TEST_F(Core, KeepsTheBacktraceWithinItsLimit) {
  crash(crash_with_a_full_heap);
  const CoreSummary summary = dump(4 * kMiB);
  EXPECT_FALSE(summary.is_complete);
  EXPECT_EQ(std::filesystem::file_size(path_), summary.bytes);
  EXPECT_LE(summary.bytes, 4 * kMiB);
  const std::string text = gdb("-ex 'x/bx 0x200000ffffff' -ex bt");
  EXPECT_THAT(text, HasSubstr("Cannot access memory at address 0x200000ffffff"));
  EXPECT_THAT(text, ContainsRegex("#0 [^\n]*fclose[^\n]*\n#1 [^\n]*crash_in_libc"));
}

TEST_F(Core, IsTheSameFromASecondThreadAndFromAForkedChild) {
  crash(crash_in_libc);
  const CoreFile core(subject_);
  EXPECT_GT(std::async(std::launch::async, [&] { return core.write(path_); }).get().bytes, 0);
  const pid_t writer = fork();
  if (writer == 0) _exit(core.write(path_ + "2").is_complete ? 0 : 1);
  int status = -1;
  waitpid(writer, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(read_file(path_) == read_file(path_ + "2"));
}

TEST_F(Core, IsPrivateAndNeverReplacesAFileOrFollowsALink) {
  crash(crash_in_libc);
  const uint64_t size = dump().bytes;
  EXPECT_EQ(std::filesystem::status(path_).permissions(), std::filesystem::perms{0600});
  EXPECT_THAT([this] { dump(kMiB); }, ThrowsMessage<Error>(HasSubstr("File exists")));
  EXPECT_EQ(std::filesystem::file_size(path_), size);
  path_ = folder_ + "/link";
  std::filesystem::create_symlink(folder_ + "/target", path_);
  EXPECT_THROW(dump(), Error);
  EXPECT_FALSE(std::filesystem::exists(folder_ + "/target"));
}

TEST_F(Core, LeavesNoFileWhenItFails) {
  crash(crash_in_libc);
  EXPECT_THAT([this] { dump(100); }, ThrowsMessage<Error>(HasSubstr("does not fit in 100 bytes")));
  const CoreFile core(subject_);
  end_child();
  EXPECT_THAT([&] { return core.write(path_); }, ThrowsMessage<Error>(HasSubstr("process ended")));
  EXPECT_FALSE(std::filesystem::exists(path_));
}

}  // namespace
}  // namespace tandem::evidence
