// The courier sends what all voters have sent, and nothing else.
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "broker/results.h"
#include "tests/unit/courier/bench.h"

namespace tandem::courier {
namespace {

using broker::Action;
using broker::kRestartAlways;
using broker::Label;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr int kFd = 5;
constexpr Label kSend{.action = Action::Send, .task = 1, .fd = kFd};
constexpr Label kAppend{.action = Action::WriteFile, .fd = 6, .words = {broker::kOwnOffset}};

constexpr Label promised(Label label) {
  label.terms = broker::Terms::Promised;
  return label;
}

auto report_of(Report what, uint64_t first) { return Pair(what, testing::Contains(first)); }

TEST(Courier, WaitsForEveryVoter) {
  Bench bench;
  bench.put(0, kSend, "hello");
  bench.put(2, kSend, "hello");
  EXPECT_FALSE(bench.make_round());
  bench.put(1, kSend, "hello");
  EXPECT_TRUE(bench.make_round());
  EXPECT_FALSE(bench.make_round());
  EXPECT_THAT(bench.sent, ElementsAre(Pair(kFd, "hello")));
  EXPECT_EQ(bench.ledger().answers[1], 5);
}

TEST(Courier, NamesDissentersAndGoesOnWithoutThem) {
  Bench bench;
  bench.put(0, kSend, "hello");
  bench.put(1, kSend, "hellO");
  bench.put(2, kSend, "hello");
  EXPECT_FALSE(bench.make_round());
  EXPECT_THAT(bench.reports, ElementsAre(report_of(Report::Dissent, 0b010)));
  EXPECT_THAT(bench.calls, IsEmpty());
  bench.ledger().voters = 0b101;
  EXPECT_TRUE(bench.make_round());
  EXPECT_EQ(bench.sent[kFd], "hello");
}

TEST(Courier, LeavesATentativeParcelToLockstepUnlessAllAgree) {
  constexpr Label kTentative = broker::changed(kSend, &Label::terms, broker::Terms::Tentative);
  const broker::Parcel abstention = broker::abstention({.task = kSend.task, .detail = 1});
  Bench bench;
  const auto answer_if_last = [&bench, &kTentative](const std::function<void()>& put) {
    for (const uint32_t replica : {0, 1}) bench.put(replica, kTentative, "new");
    put();
    bench.ledger().answers[1] = 0;
    bench.make_round();
    return bench.ledger().answers[1];
  };
  EXPECT_EQ(answer_if_last([&] { bench.put(2, kTentative, "old"); }), kRestartAlways);
  EXPECT_EQ(answer_if_last([&] { bench.post.put(2, 0, abstention); }), kRestartAlways);
  EXPECT_EQ(answer_if_last([&] { bench.put(2, kTentative, "new"); }), 3);
  EXPECT_THAT(bench.reports, IsEmpty());

  EXPECT_EQ(answer_if_last([&] { bench.put(2, kSend, "new"); }), 0);
  EXPECT_THAT(bench.reports, ElementsAre(report_of(Report::Dissent, 0b100)));
  EXPECT_THAT(bench.sent, ElementsAre(Pair(kFd, "new")));
}

TEST(Courier, WaitsForEarlierHandOversAndFinishesItsOwn) {
  Bench bench;
  bench.post.bells().comes_after = 1;
  bench.put_in_all(promised(kSend), "one");
  bench.put_in_all(promised(kSend), "two");
  bench.post.bells().handed_over = {2, broker::HandOver::place_of(bench.post.outbox(0, 0).head)};
  bench.make_round();
  EXPECT_THAT(bench.calls, IsEmpty());

  bench.hand_overs.finish(1);
  bench.make_round();
  EXPECT_EQ(bench.hand_overs.done, 1);
  bench.make_round();
  EXPECT_EQ(bench.hand_overs.done, 2);
  EXPECT_EQ(bench.sent[kFd], "onetwo");
}

TEST(Courier, SendsItsCopyWhateverBecomesOfTheOutboxes) {
  Bench bench;
  bench.during_call = [&bench] {
    for (uint32_t replica = 0; replica < Bench::kReplicas; ++replica)
      std::memset(bench.post.outbox(replica, 0).ring, 'x', 100);
  };
  bench.deliver(kSend, "hello");
  EXPECT_EQ(bench.sent[kFd], "hello");
}

TEST(Courier, RefusesLabelsThatNoReplicaMakes) {
  for (const Label& label :
       {Label{.action = static_cast<Action>(99)}, Label{.task = broker::kMaxTasks},
        Label{.data_bytes = UINT32_MAX}, promised({.action = Action::Connect}),
        promised({.action = Action::SendFile, .words = {3, 0, INT64_MAX}})}) {
    Bench bench;
    for (uint32_t replica = 0; replica < Bench::kReplicas; ++replica) {
      std::memcpy(bench.post.outbox(replica, 0).ring, &label, sizeof label);
      bench.post.outbox(replica, 0).head = UINT64_MAX;
    }
    EXPECT_FALSE(bench.make_round());
    EXPECT_THAT(bench.reports, ElementsAre(Pair(Report::Nonsense, testing::_)));
    EXPECT_THAT(bench.calls, IsEmpty());
  }
}

TEST(Courier, StartsNothingOnceItIsRecalled) {
  Bench bench;
  bench.ledger().is_open = false;
  bench.deliver(kSend, "hello");
  EXPECT_THAT(bench.calls, IsEmpty());
  EXPECT_FALSE(bench.ledger().is_busy);
}

TEST(Courier, LeavesWaitingAndSignalsToLockstep) {
  const auto answer_for = [](int64_t result, bool is_blocking, int64_t flags) {
    Bench bench;
    bench.results = {result};
    bench.is_blocking = is_blocking;
    return bench.deliver({.action = Action::Send, .words = {flags}}, "hello");
  };
  EXPECT_EQ(answer_for(-EAGAIN, false, 0), -EAGAIN);
  EXPECT_EQ(answer_for(-EAGAIN, true, 0), kRestartAlways);
  EXPECT_EQ(answer_for(-EAGAIN, true, MSG_DONTWAIT), -EAGAIN);
  EXPECT_EQ(answer_for(-EPIPE, false, 0), kRestartAlways);
  EXPECT_EQ(answer_for(-EPIPE, false, MSG_NOSIGNAL), -EPIPE);

  Bench bench;
  bench.is_blocking = true;
  EXPECT_EQ(bench.deliver({.action = Action::SendFile, .words = {3, 0, 10}}), kRestartAlways);
  EXPECT_EQ(bench.deliver({.action = Action::Connect}), kRestartAlways);
  EXPECT_THAT(bench.calls, IsEmpty());
}

TEST(Courier, HandsOnWhatASocketHasNotTaken) {
  Bench bench;
  bench.results = {2};
  EXPECT_EQ(bench.deliver(promised(kSend), "hello"), 5);
  EXPECT_EQ(bench.kept, "llo");
  EXPECT_EQ(bench.ledger().marks[kFd].load().setbacks, 1);

  bench.results = {30};
  bench.deliver(promised({.action = Action::SendFile, .fd = kFd, .words = {9, 1000, 100}}));
  EXPECT_THAT(bench.reports.back(),
              Pair(Report::KeepFilePart, ElementsAre(kFd, 9, 1030, 70, 0, 0)));
}

TEST(Courier, NeverOvertakesABacklog) {
  Bench bench;
  const uint16_t hash = broker::file_hash(Bench::kInode);
  bench.ledger().has_backlogs = true;
  bench.ledger().backlogged.at(hash / 64) = uint64_t{1} << hash % 64;
  bench.answer_to_reports = 1;
  EXPECT_EQ(bench.deliver(kSend, "now"), -EAGAIN);
  EXPECT_EQ(bench.deliver(promised(kSend), "later"), 5);
  EXPECT_EQ(bench.deliver({.action = Action::Shutdown, .fd = kFd, .words = {SHUT_WR}}), 0);
  EXPECT_THAT(bench.calls, IsEmpty());
  EXPECT_EQ(bench.kept, "later");
  bench.deliver({.action = Action::Close, .fd = kFd});
  EXPECT_THAT(bench.reports.back(), report_of(Report::Closing, kFd));
  EXPECT_THAT(bench.calls, ElementsAre(SYS_close));
}

TEST(Courier, KeepsAnErrorForTheProgramAndEndsTheConnection) {
  Bench bench;
  bench.results = {-ECONNRESET, 0, -EPIPE};
  bench.deliver(promised(kSend), "one");
  bench.deliver(promised(kSend), "two");
  EXPECT_THAT(bench.calls, ElementsAre(SYS_sendmsg, SYS_shutdown, SYS_sendmsg));
  const broker::Mark mark = bench.ledger().marks[kFd];
  EXPECT_EQ(mark.errors, 1);
  EXPECT_EQ(mark.error, ECONNRESET);
}

TEST(Courier, SendsNothingAfterALostAppend) {
  Bench bench;
  bench.results = {2, -ENOSPC};
  bench.deliver(promised(kAppend), "entry");
  bench.deliver(promised(kSend), "+OK");
  EXPECT_THAT(bench.reports, ElementsAre(report_of(Report::LostAppend, ENOSPC)));
  EXPECT_THAT(bench.sent, ElementsAre(Pair(kAppend.fd, "en")));
  EXPECT_EQ(bench.post.delivered(0), 0);
}

// Replicas and the courier take steps in any order, several times round each ring.
TEST(Courier, DeliversEachChannelInOrderAtAnyPace) {
  std::mt19937 generator(1);  // NOLINT(*-random-generator-seed,cert-*)
  std::vector<std::string> parcels(200);
  for (std::string& data : parcels) {
    const uint64_t most = generator() % 8 == 0 ? broker::kMostCarriedBytes : 300;
    data.assign(1 + generator() % most, static_cast<char>(generator()));
  }
  Bench bench;
  std::array<std::array<size_t, Bench::kChannels>, Bench::kReplicas> next{};
  for (int step = 0; step < 20'000; ++step) {
    const uint32_t replica = generator() % Bench::kReplicas;
    const uint32_t channel = generator() % Bench::kChannels;
    size_t& index = next.at(replica).at(channel);
    if (generator() % 4 == 0) bench.make_round();
    if (index == parcels.size()) continue;
    const Label label{.action = Action::Send,
                      .fd = static_cast<int32_t>(channel),
                      .data_bytes = static_cast<uint32_t>(parcels[index].size())};
    if (bench.post.has_room(replica, channel, {label}))
      bench.put(replica, label, parcels[index++], channel);
  }
  std::string all;
  for (const std::string& data : parcels) all += data;
  EXPECT_TRUE(bench.sent[0] == all && bench.sent[1] == all);
  EXPECT_THAT(bench.reports, IsEmpty());
}

}  // namespace
}  // namespace tandem::courier
