// Each replica gets back the cookie that it last gave for that set and descriptor.
#include "ipmon/base/epoll_shadow.h"

#include <gtest/gtest.h>
#include <sys/epoll.h>

#include <map>
#include <memory>
#include <random>

#include "broker/results.h"
#include "tests/unit/ipmon/hosted.h"

namespace tandem::ipmon {
namespace {

void register_cookie(const Context& context, uint64_t set, uint64_t fd, uint64_t cookie,
                     int64_t result) {
  const auto call = std::make_unique<broker::Capture>();
  call->compared = {set, EPOLL_CTL_ADD, fd};
  call->row = &broker::find_row(SYS_epoll_ctl, call->compared);
  call->cookie = cookie;
  apply_epoll_shadow(context, *call, result);
}

uint64_t cookie_for(const Context& context, uint64_t from_kernel) {
  epoll_event event{EPOLLIN, {.u64 = from_kernel}};
  broker::Output output{};
  output.data = reinterpret_cast<std::byte*>(&event);
  output.filled = sizeof event;
  output.kind = broker::Kind::EpollEvents;
  const auto call = std::make_unique<broker::Capture>();
  call->row = &broker::find_row(SYS_epoll_wait, {});
  call->outputs.push(output);
  apply_epoll_shadow(context, *call, 1);
  return event.data.u64;
}

TEST(EpollShadow, IsAMapFromSetAndDescriptorToCookie) {
  HostedDomain domain;
  const Context context = domain.add_task(HostedDomain::kLeader);
  std::mt19937_64 random(1);  // NOLINT(*-random-generator-seed, cert-msc*)
  std::map<uint64_t, uint64_t> model;
  for (int step = 0; step < 5000; ++step) {
    const uint64_t set = 3 + random() % 4;
    const uint64_t fd = random() % 400;
    const uint64_t key = broker::epoll_key(set, fd);
    ASSERT_EQ(cookie_for(context, key), model[key]);
    const uint64_t cookie = random();
    const bool fails = random() % 4 == 0;
    register_cookie(context, set, fd, cookie, fails ? -EEXIST : 0);
    if (!fails) model[key] = cookie;
  }
}

TEST(EpollShadow, KeepsLiveCookiesWhileClosedSetsComeAndGo) {
  HostedDomain domain;
  const Context context = domain.add_task(HostedDomain::kLeader);
  constexpr uint64_t kCookie = 0x1111'0000'0000;
  const auto close = std::make_unique<broker::Capture>();
  close->row = &broker::find_row(SYS_close, {});
  for (uint64_t set = 3; set < 60; ++set) {
    for (uint64_t fd = 100; fd < 400; ++fd)
      register_cookie(context, set, fd, kCookie * set + fd, 0);
    for (uint64_t fd = 100; fd < 400; ++fd) {
      ASSERT_EQ(cookie_for(context, broker::epoll_key(set, fd)), kCookie * set + fd);
      ASSERT_EQ(cookie_for(context, broker::epoll_key(3, fd)), kCookie * 3 + fd);
    }
    close->compared = {set};
    if (set == 3) continue;
    prepare_epoll_shadow(context, *close);
    apply_epoll_shadow(context, *close, 0);
  }
}

TEST(EpollShadow, GivesANumberAnotherKeyOnlyWhileACopyMayBeLeft) {
  HostedDomain domain;
  const Context context = domain.add_task(HostedDomain::kLeader);
  const auto make = [&context](uint64_t number, const broker::Arguments& arguments) {
    const auto call = std::make_unique<broker::Capture>();
    call->compared = arguments;
    call->row = &broker::find_row(number, arguments);
    prepare_epoll_shadow(context, *call);
    apply_epoll_shadow(context, *call, 0);
  };
  constexpr uint64_t kCookie = 0x1111'0000'0000;
  const uint64_t first_key = broker::epoll_key(3, 4);
  make(SYS_close, {4});
  for (uint64_t round = 0; round < 3; ++round) {
    register_cookie(context, 3, 4, kCookie + round, 0);
    EXPECT_EQ(cookie_for(context, first_key), kCookie + round);
    if (round == 2) make(SYS_dup, {4});
    make(SYS_close, {4});
  }
  register_cookie(context, 3, 4, 2 * kCookie, 0);
  EXPECT_EQ(cookie_for(context, first_key), kCookie + 2);
}

TEST(EpollShadow, DropsEventsOnlyOfWhatIsSureToBeClosed) {
  HostedDomain domain;
  const Context context = domain.add_task(HostedDomain::kLeader);
  const auto close = std::make_unique<broker::Capture>();
  close->row = &broker::find_row(SYS_close, {});
  close->compared = {4};
  const auto keeps_event = [&](int64_t result, bool is_reused_meanwhile) {
    register_cookie(context, 3, 4, 0x1111'0000'0000, 0);
    prepare_epoll_shadow(context, *close);
    if (is_reused_meanwhile) register_cookie(context, 3, 4, 0x2222'0000'0000, 0);
    apply_epoll_shadow(context, *close, result);
    epoll_event event{EPOLLIN, {.u64 = broker::epoll_key(3, 4)}};
    const auto wait = std::make_unique<broker::Capture>();
    wait->outputs.push({}).data = reinterpret_cast<std::byte*>(&event);
    return drop_events_of_closed(context, *wait, 1) == 1;
  };
  // After this, no copy of what has the number can be left.
  prepare_epoll_shadow(context, *close);
  apply_epoll_shadow(context, *close, 0);

  EXPECT_FALSE(keeps_event(0, false));
  EXPECT_TRUE(keeps_event(broker::kRestartAlways, false));
  context.task.has_own_files = true;
  EXPECT_TRUE(keeps_event(0, false));
  context.task.has_own_files = false;
  EXPECT_TRUE(keeps_event(0, true));
}

TEST(EpollShadow, IsEachReplicasOwnAndLeavesPlainCookiesAlone) {
  HostedDomain domain;
  const Context leader = domain.add_task(HostedDomain::kLeader);
  const Context follower = domain.add_task(HostedDomain::kFollower);
  register_cookie(leader, 3, 4, 0x1111'0000'0000, 0);
  register_cookie(follower, 3, 4, 0x2222'0000'0000, 0);
  EXPECT_EQ(cookie_for(leader, broker::epoll_key(3, 4)), 0x1111'0000'0000);
  EXPECT_EQ(cookie_for(follower, broker::epoll_key(3, 4)), 0x2222'0000'0000);
  EXPECT_EQ(cookie_for(leader, 4), 4);
}

}  // namespace
}  // namespace tandem::ipmon
