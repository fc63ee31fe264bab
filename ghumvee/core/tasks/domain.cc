#include "ghumvee/core/tasks/domain.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace tandem::tasks {
namespace {

void wake(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, 1); }

void ring(std::atomic<uint32_t>& bell) {
  bell.fetch_add(1);
  wake(bell);
}

std::shared_ptr<std::byte> map_file(int fd, uint64_t size) {
  const auto mapping = std::make_shared<Mapping>(size, fd);
  return {mapping, mapping->bytes().data()};
}

}  // namespace

Domain::Domain(UniqueFd memory_file, uint64_t ring_bytes, uint32_t followers, report::Stats& stats)
    : Domain(map_file(memory_file.get(), broker::kDomainStateBytes + ring_bytes), {}, followers,
             stats) {
  ring_ = {memory_.get() + broker::kDomainStateBytes, ring_bytes};
  memory_file_ = std::move(memory_file);
}

Domain::Domain(std::shared_ptr<std::byte> memory, broker::Ring ring, uint32_t followers,
               report::Stats& stats)
    : memory_(std::move(memory)), ring_(ring), followers_{followers}, stats_(stats) {
  state().followers = followers;
}

Domain::~Domain() {
  for (size_t row = 0; row < stats_.size(); ++row) {
    const broker::RowCounts& counts = state().counts.at(row);
    stats_[row].kinds |= counts.kinds;
    for (size_t route = 0; route < broker::kRouteCount; ++route) {
      stats_[row].by_route.at(route).calls += counts.calls.at(route);
      stats_[row].by_route.at(route).nanoseconds += counts.ticks.at(route);  // Scaled at the end.
    }
  }
}

// Ids go round, so that one is not reused while records may still name its last owner.
TaskId Domain::add_task() {
  if (reuses_ids) last_id_ = 0;
  do {
    last_id_ = (last_id_ + 1) % broker::kMaxTasks;
  } while (ids_.test(last_id_));
  ids_.set(last_id_);
  publish_task_count();
  return last_id_;
}

void Domain::remove_task(TaskId task) {
  ids_.reset(task);
  publish_task_count();
}

void Domain::expect_newcomers() {
  state().has_several_processes = expects_newcomers_ = true;
  state().hand_overs.are_off = true;  // A newcomer's courier has those of its former domain.
  publish_task_count();
}

void Domain::release_turn(TaskId task) {
  uint32_t word = state().turn.load();
  while ((word & broker::turn::kHolder) == task) {
    if (state().turn.compare_exchange_strong(word, 0)) return wake(state().turn);
  }
}

bool Domain::followers_have_reached(uint64_t position) const {
  for (const uint32_t replica : followers_) {
    if (cursor(replica) < position) return false;
  }
  return true;
}

bool Domain::awaits_call(uint32_t replica) const {
  const uint64_t position = cursor(replica);
  return state().follower.at(replica).awaits_call == position + 1 && position == head();
}

// Once the cursor has passed a record, the leader may overwrite it. A follower that keeps moving is
// at no record for long, and must not keep ghumvee here.
std::optional<StreamRecord> Domain::next_record(uint32_t replica) const {
  const uint64_t position = cursor(replica);
  if (position >= head()) return std::nullopt;
  StreamRecord record = record_at(position);
  return cursor(replica) == position ? std::optional(std::move(record)) : std::nullopt;
}

StreamRecord Domain::record_at(uint64_t position) const {
  StreamRecord record{*ring_.header_at(position), {}};
  record.payload.resize(std::min<uint64_t>(record.header.size, ring_.room_at(position)));
  std::copy_n(reinterpret_cast<const uint8_t*>(ring_.payload_at(position)), record.payload.size(),
              record.payload.begin());
  record.is_latest = position + broker::record_bytes(record.payload.size()) == head();
  return record;
}

// Records have no link to the one before, so this looks for the first header from which an unbroken
// chain leads on. A client's bytes that look like headers can then spoil only the oldest entries.
std::vector<RecordView> Domain::history(uint64_t position, uint64_t reach) const {
  const uint64_t end = head();
  const uint64_t oldest =
      std::max(end - std::min(end, ring_.capacity), position - std::min(position, reach));
  std::vector<RecordView> records;
  for (uint64_t at = broker::align_up(oldest, broker::kRecordAlignment); at < end;) {
    const broker::RecordHeader header = *ring_.header_at(at);
    const bool is_sound = header.task != 0 && header.type <= broker::RecordType::Order &&
                          header.size <= ring_.room_at(at) &&
                          broker::record_bytes(header.size) <= end - at;
    if (!records.empty() && (!is_sound || header.sequence - records.back().header.sequence > 1)) {
      at = records.back().position;
      records.clear();
    } else if (is_sound) {
      records.push_back(
          {at, header, {reinterpret_cast<const uint8_t*>(ring_.payload_at(at)), header.size}});
      at += broker::align_up(header.size, broker::kRecordAlignment);
    }
    at += broker::kRecordAlignment;
  }
  return records;
}

void Domain::append_for_all(broker::RecordHeader header, std::span<const std::byte> payload) {
  uint64_t position = head();
  if (!followers_have_reached(position)) return;
  header.stream = state().stream;
  header.sequence = state().sequence++;
  do {
    header.size = std::min<uint64_t>(payload.size(), ring_.room_at(position));
    header.flags = header.size < payload.size() ? broker::kMoreFragments : 0;
    *ring_.header_at(position) = header;
    std::ranges::copy(payload.first(header.size), ring_.payload_at(position));
    payload = payload.subspan(header.size);
    position += broker::record_bytes(header.size);
  } while (!payload.empty());
  // Cursors first, so that no waiting task of a follower sees a record and wakes its owner.
  move_followers_to(position);
  state().tail = position;
  state().head = position;
}

void Domain::rouse_followers() {
  for (const uint32_t replica : followers_)
    state().follower.at(replica).rest = broker::Rest::Asleep;
  ring_followers();
}

void Domain::ring_followers() {
  for (const uint32_t replica : followers_) {
    if (const uint64_t position = cursor(replica); position < head()) {
      ring_task(replica, ring_.header_at(position)->task % broker::kMaxTasks);
    }
  }
}

void Domain::drop_follower(uint32_t replica) {
  state().followers = followers_.word &= ~(1U << replica);
  ring(state().progress);
}

void Domain::ring_task(uint32_t replica, TaskId task) {
  ring(state().follower.at(replica).bells.at(task));
}

void Domain::move_followers_to(uint64_t position) {
  for (const uint32_t replica : followers_) state().follower.at(replica).cursor = position;
}

}  // namespace tandem::tasks
