// What each replica did at the place where some have parted, and who must go for it.
#include <algorithm>
#include <bit>

#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/features/recovery/arbiter.h"

namespace tandem::recovery {
namespace {

using lockstep::Captured;
using tasks::Arrival;
using tasks::bit_of;
using tasks::Task;
using tasks::Twin;

struct Vote {
  enum class Kind : uint8_t { Pending, Failed, AsStream, Call, Signal };

  bool operator==(const Vote&) const = default;
  [[nodiscard]] bool counts() const { return kind > Kind::Failed; }

  Kind kind = Kind::Pending;
  const broker::Row* row = nullptr;
  std::vector<uint8_t> payload{};
};

Vote vote_for(const Captured& call) { return {Vote::Kind::Call, call->row, call.payload()}; }

class Ballot {
 public:
  Ballot(Task& task, Offenders offenders, bool is_overdue)
      : task_(task), domain_(*task.process.domain), head_(domain_.head()), place_(head_) {
    for (const Twin* follower : task.followers()) {
      if ((offenders & bit_of(*follower)) != 0)
        place_ = std::min(place_, domain_.cursor(follower->replica.index));
    }
    for (Twin* twin : task.crew) votes_.at(twin->replica.index) = vote_of(*twin);
    // Once one has reached the place of the vote, the late ones have failed. Before that, they may
    // all be computing.
    if (!is_overdue || largest_party() == 0) return;
    for (Vote& vote : votes_) vote.kind = std::max(vote.kind, Vote::Kind::Failed);
  }

  template <typename Condition>
  [[nodiscard]] Offenders those(Condition condition) const {
    Offenders replicas = 0;
    for (const Twin* twin : task_.crew) {
      if (condition(votes_.at(twin->replica.index))) replicas |= bit_of(*twin);
    }
    return replicas;
  }
  [[nodiscard]] Offenders those_with(Vote::Kind kind) const {
    return those([kind](const Vote& vote) { return vote.kind == kind; });
  }

  [[nodiscard]] Offenders largest_party() const {
    Offenders largest = 0;
    for (const Vote& vote : votes_) {
      const Offenders party =
          those([&](const Vote& other) { return vote.counts() && other == vote; });
      if (std::popcount(party) > std::popcount(largest)) largest = party;
    }
    return largest;
  }

  [[nodiscard]] Decision evicting(Offenders evicted) const {
    return {Decision::Kind::Evict, evicted,
            (evicted & bit_of(task_.leader())) != 0 && place_ < head_};
  }

 private:
  [[nodiscard]] Vote vote_of(Twin& twin) const {
    const uint32_t replica = twin.replica.index;
    const uint64_t position = twin.replica.leads() ? head_ : domain_.cursor(replica);
    if (position != place_) return {position > place_ ? Vote::Kind::AsStream : Vote::Kind::Pending};
    const Arrival arrival = task_.arrival_of(twin);
    if (arrival == Arrival::Fault || twin.tracee.has_fallen()) return {Vote::Kind::Failed};
    if (arrival == Arrival::Signal) return {Vote::Kind::Signal};
    if (arrival == Arrival::Call)
      return vote_for(Captured(twin, tracee::number_in(twin.tracee.registers()),
                               lockstep::own_arguments(twin)));
    const bool awaits_leader =
        !twin.replica.leads() && place_ == head_ && domain_.awaits_call(replica);
    if (arrival != Arrival::Mismatch && !awaits_leader) return {};
    return vote_for(*lockstep::staged_call(task_, twin));
  }

  Task& task_;
  const tasks::Domain& domain_;
  uint64_t head_;
  uint64_t place_;
  tasks::PerReplica<Vote> votes_;
};

// glibc says why, and then aborts. That is a crash too, though it begins with calls.
bool is_aborting(Task& task) {
  constexpr std::array<std::string_view, 7> kFunctions{
      "abort",          "__GI_abort",     "__assert_fail",   "__GI___assert_fail",
      "__libc_message", "__fortify_fail", "__stack_chk_fail"};
  return std::ranges::any_of(lockstep::frames_of_call(task, task.leader()),
                             [&](const report::Frame& frame) {
                               return std::ranges::count(kFunctions, frame.function) != 0;
                             });
}

}  // namespace

Decision by_majority(Task& task, Offenders offenders, bool is_overdue) {
  const Ballot ballot(task, offenders, is_overdue);
  const auto is_majority = [&task](Offenders party) {
    return 2 * std::popcount(party) > std::ssize(task.crew);
  };
  const Offenders party = ballot.largest_party();
  const Offenders pending = ballot.those_with(Vote::Kind::Pending);
  const Offenders others = ballot.those([](const Vote&) { return true; }) & ~party & ~pending;
  if (!is_majority(party | pending)) return {Decision::Kind::Stop};
  // If the leader goes, all who stay must stand at the same place.
  const bool has_leader = (party & bit_of(task.leader())) != 0;
  if (!is_majority(party) || others == 0 || (!has_leader && pending != 0))
    return {Decision::Kind::Undecided};
  return ballot.evicting(others);
}

Decision by_survival(Task& task, Offenders offenders, bool is_overdue) {
  const Ballot ballot(task, offenders, is_overdue);
  const Offenders failed = ballot.those_with(Vote::Kind::Failed);
  const Offenders leader = bit_of(task.leader());
  const Offenders going_on = ballot.those_with(Vote::Kind::Call);
  if (going_on != 0 && (failed & leader) != 0) return ballot.evicting(failed);
  if (going_on == 0 || (going_on & leader) != 0 || !is_aborting(task))
    return ballot.evicting(offenders);
  if (ballot.those_with(Vote::Kind::Pending) != 0) return {Decision::Kind::Undecided};
  return ballot.evicting(failed | ballot.those_with(Vote::Kind::AsStream));
}

}  // namespace tandem::recovery
