#include "ghumvee/platform/image/vdso.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "ghumvee/platform/base/unique_fd.h"
#include "tests/unit/image/live_code.h"

namespace tandem::image {
namespace {

// glibc's loader takes the stand-in as it takes any library.
class StandIn : public testing::Test {
 protected:
  void SetUp() override {
    const Bytes& image = vdso().stand_in;
    if (image.empty()) GTEST_SKIP() << "this kernel has no vDSO";
    ASSERT_EQ(image.size() % broker::kPageBytes, 0);
    ASSERT_EQ(write(file.get(), image.data(), image.size()), image.size());
    library = dlopen(("/proc/self/fd/" + std::to_string(file.get())).c_str(), RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
  }
  void TearDown() override {
    if (library != nullptr) dlclose(library);
  }

  template <typename... Arguments>
  int64_t call(const char* name, Arguments... arguments) {
    void* function = dlvsym(library, name, "LINUX_2.6");
    return function != nullptr ? reinterpret_cast<int64_t (*)(Arguments...)>(function)(arguments...)
                               : -ENOSYS;
  }

  UniqueFd file{memfd_create("vdso", 0)};
  void* library = nullptr;
  FakeGate gate;
};

TEST_F(StandIn, SendsEachFunctionThroughTheGate) {
  timespec precise{};
  timeval coarse{};
  unsigned cpu = ~0U;
  EXPECT_EQ(call("__vdso_clock_gettime", CLOCK_REALTIME, &precise), 0);
  EXPECT_EQ(call("__vdso_gettimeofday", &coarse, nullptr), 0);
  EXPECT_NEAR(coarse.tv_sec, precise.tv_sec, 10);
  EXPECT_NEAR(call("__vdso_time", nullptr), precise.tv_sec, 10);
  EXPECT_EQ(call("__vdso_getcpu", &cpu, nullptr, nullptr), 0);
  EXPECT_NE(cpu, ~0U);
  EXPECT_EQ(call("clock_getres", 12345, &precise), -EINVAL);
  for (const uint32_t number :
       {SYS_clock_gettime, SYS_gettimeofday, SYS_time, SYS_getcpu, SYS_clock_getres}) {
    EXPECT_EQ(gate.calls(number), 1) << number;
  }
}

TEST_F(StandIn, HasNoGetrandom) {
  uint64_t value = 0;
  EXPECT_EQ(call("__vdso_getrandom", &value, sizeof value, 0, nullptr, 0), -ENOSYS);
  EXPECT_EQ(gate.calls(SYS_getrandom), 0);
}

TEST_F(StandIn, ComesWithOffsetsIntoTheRealOne) {
  void* real = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
  const uint64_t base = getauxval(AT_SYSINFO_EHDR);
  EXPECT_EQ(base + vdso().functions.at(SYS_clock_gettime),
            address_of(dlsym(real, "__vdso_clock_gettime")));
  EXPECT_EQ(base + vdso().functions.at(SYS_gettimeofday),
            address_of(dlsym(real, "__vdso_gettimeofday")));
  EXPECT_EQ(base + vdso().functions.at(SYS_time), address_of(dlsym(real, "__vdso_time")));
}

}  // namespace
}  // namespace tandem::image
