// A follower reads what the leader has written, in that order, however the ring cuts it.
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "ipmon/stream/stream_reader.h"
#include "ipmon/stream/stream_writer.h"
#include "tests/unit/ipmon/hosted.h"

namespace tandem::ipmon {
namespace {

using broker::RecordType;

struct PlainRecord {
  size_t task;  // From 0.
  std::string payload;
};

std::vector<PlainRecord> draw_records(uint32_t seed, size_t tasks) {
  std::mt19937 random(seed);
  std::vector<PlainRecord> records(400);
  for (PlainRecord& record : records) {
    const size_t most = random() % 20 == 0 ? 3 * HostedDomain::kRingBytes : 200;
    record = {random() % tasks, std::string(random() % most, '\0')};
    for (char& byte : record.payload) byte = static_cast<char>(random());
  }
  return records;
}

void write_record(const Context& leader, std::string_view payload, int64_t value = 0) {
  StreamWriter writer(leader);
  writer.begin({.type = RecordType::Enter, .value = value}, payload.size());
  writer.put(payload.data(), payload.size() / 3);
  writer.put(payload.substr(payload.size() / 3).data(), payload.size() - payload.size() / 3);
  writer.finish();
}

using Seeded = testing::TestWithParam<uint32_t>;

TEST_P(Seeded, TasksOfAFollowerRunInTheOrderOfTheirRecords) {
  constexpr size_t kTasks = 3;
  const std::vector<PlainRecord> model = draw_records(GetParam(), kTasks);
  HostedDomain domain;
  std::vector<Context> leaders;
  std::vector<Context> followers;
  for (size_t task = 0; task < kTasks; ++task) {
    leaders.push_back(domain.add_task(HostedDomain::kLeader));
    followers.push_back(domain.add_task(HostedDomain::kFollower));
  }

  size_t next = 0;  // Only the task whose record is at the cursor touches this.
  const auto follow = [&](size_t task) {
    StreamReader reader(followers[task]);
    for (const PlainRecord& record : model) {
      if (record.task != task) continue;
      EXPECT_EQ(reader.begin(RecordType::Enter).value, next);
      ++next;
      std::string payload(record.payload.size(), '\0');
      reader.take(payload.data(), payload.size());
      EXPECT_TRUE(payload == record.payload);
      EXPECT_EQ(reader.finish(), Reading::Whole);
    }
    reader.step_aside();
  };
  {
    std::vector<std::jthread> threads(kTasks);
    for (size_t task = 0; task < kTasks; ++task) threads[task] = std::jthread(follow, task);
    for (int64_t at = 0; const PlainRecord& record : model)
      write_record(leaders[record.task], record.payload, at++);
  }
  EXPECT_EQ(next, model.size());
}

TEST_P(Seeded, AnyOtherByteOrLengthIsAMismatch) {
  std::mt19937 random(GetParam());
  const auto is_mismatch = [](const std::string& leaders, const std::string& followers) {
    HostedDomain domain;
    write_record(domain.add_task(HostedDomain::kLeader), leaders);
    const Context follower = domain.add_task(HostedDomain::kFollower);
    StreamReader reader(follower);
    try {
      reader.begin(RecordType::Enter);
      reader.expect(followers.data(), followers.size());
      return reader.finish() != Reading::Whole;
    } catch (const Requested&) {
      return follower.task.request == broker::Request::Mismatch;
    }
  };
  for (int round = 0; round < 30; ++round) {
    const std::string payload(1 + random() % (round % 2 == 0 ? 40 : 30'000), 'a');
    std::string changed = payload;
    changed[random() % changed.size()] = 'b';
    EXPECT_FALSE(is_mismatch(payload, payload));
    EXPECT_TRUE(is_mismatch(payload, changed));
    EXPECT_TRUE(is_mismatch(payload, payload + 'a'));
    EXPECT_TRUE(is_mismatch(payload, payload.substr(1)));
  }
}

INSTANTIATE_TEST_SUITE_P(Stream, Seeded, testing::Range(1U, 5U));

TEST(Stream, ShowsAWholeCallOnlyToATaskThatMadeTheSame) {
  HostedDomain domain;
  const Context leader = domain.add_task(HostedDomain::kLeader);
  const Context follower = domain.add_task(HostedDomain::kFollower);
  const Context stranger = domain.add_task(HostedDomain::kFollower);
  constexpr uint16_t kRow = 7;
  const auto bytes = [](std::string_view text) { return std::as_bytes(std::span(text)); };
  std::string outputs(8, ' ');
  const std::span<std::byte> room = std::as_writable_bytes(std::span(outputs));
  StreamReader reader(follower);
  StreamWriter writer(leader);

  // Several times round the ring, where a call that does not fit is left to the ordinary path.
  int whole_calls = 0;
  for (int64_t result = 0; result < 2000; ++result) {
    ASSERT_FALSE(reader.peek_relaxed_call(kRow, bytes("argument"), room));
    if (!writer.try_append_call({.row = kRow, .route = broker::Route::Relaxed}, bytes("argument"),
                                result, bytes("response"))) {
      write_record(leader, "");
      ASSERT_FALSE(reader.peek_relaxed_call(kRow, bytes("argument"), room));
      reader.begin(RecordType::Enter);
      ASSERT_EQ(reader.finish(), Reading::Whole);
      continue;
    }
    ASSERT_FALSE(reader.peek_relaxed_call(kRow + 1, bytes("argument"), room));
    ASSERT_FALSE(reader.peek_relaxed_call(kRow, bytes("Argument"), room));
    ASSERT_FALSE(reader.peek_relaxed_call(kRow, bytes("argumen"), room));
    ASSERT_FALSE(reader.peek_relaxed_call(kRow, bytes("argument"), room.first(4)));
    ASSERT_FALSE(StreamReader(stranger).peek_relaxed_call(kRow, bytes("argument"), room));
    ASSERT_EQ(reader.peek_relaxed_call(kRow, bytes("argument"), room), result);
    ASSERT_EQ(std::exchange(outputs[0], ' '), 'r');
    reader.pass_peeked_call();
    ++whole_calls;
  }
  EXPECT_GT(whole_calls, 1900);
}

}  // namespace
}  // namespace tandem::ipmon
