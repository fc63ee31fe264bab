#include "policies/rules/coalescer.h"

#include <sys/socket.h>

#include <algorithm>

namespace tandem::rules {
namespace {

// Only the flags that change what the receiver gets.
uint64_t send_flags(const Call& call) {
  const uint64_t flags = call.row->word(broker::Role::MessageFlags, call.arguments);
  return flags & ~uint64_t{MSG_MORE | MSG_NOSIGNAL | MSG_DONTWAIT};
}

// An address or control data makes a message, which is more than its bytes.
bool is_plain(const Call& call) {
  return written_by(call) != nullptr && call.inputs.size() == 1 && send_flags(call) == 0;
}

}  // namespace

Coalescer::Fit Coalescer::fit(const Call& leader, const Call& follower) const {
  if (!is_plain(leader) || !is_plain(follower) || leader.arguments[0] != follower.arguments[0]) {
    return Fit::None;
  }
  std::string_view unchecked = *written_by(leader);
  for (const std::string_view shown :
       {ahead_on(follower.arguments[0]), std::string_view(*written_by(follower)).substr(done_)}) {
    const size_t common = std::min(unchecked.size(), shown.size());
    if (unchecked.substr(0, common) != shown.substr(0, common)) return Fit::None;
    unchecked.remove_prefix(common);
  }
  return unchecked.empty() ? Fit::LeaderIsCovered : Fit::FollowerIsShorter;
}

int64_t Coalescer::credit(const Call& follower) {
  const std::string& bytes = *written_by(follower);
  if (done_ < bytes.size()) ahead_[follower.arguments[0]].append(bytes, done_);
  done_ = 0;
  return static_cast<int64_t>(bytes.size());
}

void Coalescer::approve(const Call& leader, const Call& follower) {
  approved_ = {leader.arguments[0], written_by(leader)->size(), written_by(follower)->size()};
}

std::optional<int64_t> Coalescer::settle(int64_t leader_result) {
  if (leader_result < 0) return done_ == 0 ? leader_result : cut_short();
  const size_t written = std::min<size_t>(leader_result, approved_.leader_size);
  const size_t caught_up = std::min(written, ahead_on(approved_.fd).size());
  if (caught_up != 0 && ahead_[approved_.fd].erase(0, caught_up).empty())
    ahead_.erase(approved_.fd);
  done_ += written - caught_up;

  // After a short write both sides go on with the same bytes.
  const bool was_short = written < approved_.leader_size && done_ != 0;
  if (done_ == approved_.follower_size || was_short) return cut_short();
  return std::nullopt;
}

void Coalescer::note_agreed(const Call& call) {
  if (call.row->effect == broker::Effect::Closes) ahead_.erase(call.arguments[0]);
  if (call.row->effect == broker::Effect::Replaces) ahead_.erase(call.arguments[1]);
  if (call.row->effect != broker::Effect::ClosesRange) return;
  std::erase_if(ahead_, [&call](const auto& entry) {
    return entry.first >= call.arguments[0] && entry.first <= call.arguments[1];
  });
}

bool Coalescer::is_ahead_on(const Call& call) const {
  return call.row->call_class == broker::Class::Write && ahead_.contains(call.arguments[0]);
}

std::string_view Coalescer::ahead_on(uint64_t fd) const {
  const auto found = ahead_.find(fd);
  return found == ahead_.end() ? std::string_view() : found->second;
}

}  // namespace tandem::rules
