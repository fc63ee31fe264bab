#include "tests/unit/broker/syscalls_page.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace tandem::broker {
namespace {

TEST(SyscallsPage, IsCurrent) {
  const std::string path = TANDEM_SOURCE_DIR "/docs/syscalls.md";
  if (std::getenv("TANDEM_UPDATE_DOCS") != nullptr) std::ofstream(path) << syscalls_page();

  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  EXPECT_TRUE(page.str() == syscalls_page())
      << path << " differs from the call table; run this test with TANDEM_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace tandem::broker
