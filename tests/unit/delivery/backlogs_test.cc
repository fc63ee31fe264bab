// What ghumvee keeps for a socket is bounded, in size and in time.
#include "ghumvee/features/delivery/backlogs.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "ghumvee/platform/base/error.h"

namespace tandem::delivery {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Backlog : public testing::Test {
 protected:
  Backlog() {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    auto* name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const UniqueFd listener(socket(AF_INET, SOCK_STREAM, 0));
    const int small = 4096;
    setsockopt(listener.get(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
    setsockopt(client.get(), SOL_SOCKET, SO_RCVBUF, &small, sizeof small);
    checked(bind(listener.get(), name, size) | listen(listener.get(), 1), "listen");
    getsockname(listener.get(), name, &size);
    checked(connect(client.get(), name, size), "connect");
    server = UniqueFd(accept(listener.get(), nullptr, nullptr));
    id = socket_behind(fmt::format("/proc/self/fd/{}", server.get()));
  }

  void keep(size_t size, bool is_cut_short = false) {
    backlogs.keep(UniqueFd(dup(server.get())), std::string(size, 'x'), is_cut_short);
  }

  // The bytes up to an orderly end, or -1 after a reset.
  ssize_t receive_all() {
    std::array<char, 65536> piece{};
    for (ssize_t total = 0;;) {
      backlogs.is_behind(id);
      const ssize_t size = read(client.get(), piece.data(), piece.size());
      if (size <= 0) return size == 0 ? total : -1;
      total += size;
    }
  }

  loop::EventLoop loop;
  std::vector<std::string> losses;
  Backlogs backlogs{loop, {[] {}, [this](const std::string& why) { losses.push_back(why); }}};
  UniqueFd client{socket(AF_INET, SOCK_STREAM, 0)};
  UniqueFd server;
  Backlogs::Socket id = 0;
};

TEST_F(Backlog, EndsTheConnectionAfterAFileThatHasShrunk) {
  keep(50'000, true);
  keep(100);
  EXPECT_EQ(receive_all(), 50'000);
  EXPECT_TRUE(backlogs.empty());
}

TEST_F(Backlog, ResetsTheConnectionWhenItGrowsTooLarge) {
  keep(Backlogs::kMostBytesOfOne);
  EXPECT_THAT(losses, IsEmpty());
  keep(broker::kMiB);
  EXPECT_THAT(losses, ElementsAre(HasSubstr("no room")));
  EXPECT_EQ(receive_all(), -1);
}

TEST_F(Backlog, ExpiresOnlyOnceTheProgramHasClosedItsSocket) {
  keep(50'000);
  backlogs.expire(Backlogs::Clock::now() + 1h);
  ASSERT_TRUE(backlogs.note_close(id));
  backlogs.expire(Backlogs::Clock::now() + 30s);
  EXPECT_THAT(losses, IsEmpty());
  backlogs.expire(Backlogs::Clock::now() + 2min);
  EXPECT_THAT(losses, ElementsAre(HasSubstr("took nothing")));
  EXPECT_EQ(receive_all(), -1);
}

TEST_F(Backlog, IsDroppedByACloseThatAborts) {
  keep(50'000);
  const linger abort{1, 0};
  setsockopt(server.get(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
  EXPECT_FALSE(backlogs.note_close(id));
  EXPECT_TRUE(backlogs.empty());
}

TEST_F(Backlog, IsLeftToTheKernelWhenTandemEnds) {
  keep(50'000);
  server = {};
  backlogs.finish();
  EXPECT_THAT(losses, IsEmpty());
  EXPECT_EQ(receive_all(), 50'000);
}

}  // namespace
}  // namespace tandem::delivery
