#include "policies/rules/matcher.h"

#include <algorithm>
#include <utility>

namespace tandem::rules {
namespace {

// Calls `visit(step)` for `first`, and for each later step that only optional ones precede.
template <typename Visit>
void for_each_next_step(const Rule& rule, size_t first, Visit visit) {
  for (size_t step = first; step < rule.steps.size(); ++step) {
    visit(step);
    if (!rule.steps[step].is_optional) return;
  }
}

bool can_end_before(const Rule& rule, size_t step) {
  return std::ranges::all_of(std::span(rule.steps).subspan(step), &Step::is_optional);
}

int64_t size_of_write(const Call& call) { return static_cast<int64_t>(written_by(call)->size()); }

}  // namespace

Matcher::Matcher(const RuleSet& set, Role role) {
  for (const Rule& rule : set.rules) {
    if (!rule.applies_to(role)) continue;
    if (rule.coalesces) {
      coalescing_.push_back(&rule);
      continue;
    }
    const bool is_single =
        rule.is_always && rule.steps.size() == 1 && rule.steps[0].side != Side::Both;
    if (is_single) single_steps_.push_back(&rule);
    for_each_next_step(rule, 0, [&](size_t step) {
      if (rule.is_always || rule.steps[step].side == Side::Both) watched_ |= rule.steps[step].rows;
      if (!is_single) starts_.emplace_back(Attempt{&rule, step}).kept.resize(rule.slots);
    });
  }
}

Verdict Matcher::next(const Call* leader, const Call& follower) {
  if (owed_) return {Action::Answer, {*std::exchange(owed_, std::nullopt)}};
  leader_ = leader;
  follower_ = &follower;
  if (auto verdict = try_single_steps(Side::Follower)) return *verdict;
  if (auto verdict = try_attempts(true)) return *verdict;
  if (leader == nullptr) return {Action::NeedLeader};
  if (auto verdict = try_single_steps(Side::Leader)) return *verdict;
  if (may_rest_ && !coalescer_.is_within_call() && !coalescer_.is_ahead_on(follower) &&
      leader->equals(follower)) {
    return make({Action::Agree}, true);
  }
  if (auto verdict = try_coalescing()) return *verdict;
  return try_attempts(false).value_or(Verdict{});
}

void Matcher::note_result(Result result) {
  const Awaited awaited = std::exchange(awaited_, Awaited::Nothing);
  if (awaited == Awaited::OfCoalescedWrite) owed_ = coalescer_.settle(result.value);
  if (awaited == Awaited::OfUnlikeWrite) {
    const auto [leaders, followers] = unlike_sizes_;
    owed_ = result.value == leaders ? followers : std::min(result.value, followers);
  }
  if (being_kept_) std::exchange(being_kept_, nullptr)->result = std::move(result);
}

std::optional<int64_t> Matcher::take_answer(bool cuts_short) {
  if (!owed_ && cuts_short && coalescer_.is_within_call()) return coalescer_.cut_short();
  return std::exchange(owed_, std::nullopt);
}

bool Matcher::must_see(const broker::Row& row) const {
  return watched_[broker::index_of(row)] || is_in_rule();
}

const Rule* Matcher::unfinished() const { return may_rest_ ? nullptr : attempts_.front().rule; }

std::optional<Verdict> Matcher::try_single_steps(Side side) {
  for (const Rule* rule : single_steps_) {
    if (rule->steps[0].side != side) continue;
    const Move move = move_of({rule}, false);
    if (move.action == Action::Diverge) continue;
    Verdict verdict = verdict_for(move);
    verdict.used = rule;
    return verdict;
  }
  return std::nullopt;
}

// An eager attempt is tried before equal calls may simply agree. The others are tried afterwards.
bool Matcher::is_eager(const Attempt& attempt) const {
  return !may_rest_ || attempt.rule->is_always;
}

std::optional<Verdict> Matcher::try_attempts(bool wants_eager) {
  for (const auto* list : {&attempts_, &starts_}) {
    if (list == &starts_ && !may_rest_) break;
    for (const Attempt& attempt : *list) {
      if (is_eager(attempt) != wants_eager) continue;
      const Move move = move_of(attempt, !wants_eager);
      if (move.action == Action::Diverge) continue;
      if (move.action == Action::NeedLeader) return Verdict{Action::NeedLeader};
      if (attempt.rule->steps[attempt.step].side != Side::Follower) {
        if (auto verdict = try_single_steps(Side::Leader)) return verdict;
      }
      return make(move, !wants_eager);
    }
  }
  return std::nullopt;
}

std::optional<Verdict> Matcher::try_coalescing() {
  const auto rule = std::ranges::find_if(coalescing_, [this](const Rule* candidate) {
    const Step& step = candidate->steps[0];
    return step.takes_leaders(*leader_) && step.find(*follower_) != nullptr;
  });
  if (rule == coalescing_.end()) return std::nullopt;
  const Coalescer::Fit fit = coalescer_.fit(*leader_, *follower_);
  if (fit == Coalescer::Fit::None) return std::nullopt;
  const bool goes_on = coalescer_.is_within_call() || coalescer_.is_ahead_on(*follower_);
  const Rule* used = goes_on ? nullptr : *rule;
  if (fit == Coalescer::Fit::FollowerIsShorter) {
    return Verdict{Action::Answer, {coalescer_.credit(*follower_)}, used};
  }
  coalescer_.approve(*leader_, *follower_);
  awaited_ = Awaited::OfCoalescedWrite;
  return Verdict{Action::Skip, {}, used};
}

Matcher::Move Matcher::move_of(const Attempt& attempt, bool has_asked_leader) const {
  const Step& step = attempt.rule->steps[attempt.step];
  const Pattern* pattern = nullptr;
  if (step.side != Side::Leader) {
    pattern = coalescer_.is_within_call() ? nullptr : step.find(*follower_);
    if (pattern == nullptr) return {};
  }
  if (step.side == Side::Follower) {
    // An eager step does not wait for the leader, so it must not look at it even if it could.
    return !has_asked_leader || other_side_fits(attempt) ? reply_of(attempt, *pattern) : Move{};
  }
  if (step.side == Side::Leader && !other_side_fits(attempt)) return {};
  if (leader_ == nullptr) return {Action::NeedLeader};
  if (step.side == Side::Leader) return step.takes_leaders(*leader_) ? Move{Action::Skip} : Move{};
  const bool agrees = step.takes_leaders(*leader_) && !coalescer_.is_ahead_on(*follower_) &&
                      leader_->equals(*follower_, pattern->ignored_in(*leader_->row));
  return agrees ? Move{Action::Agree} : Move{};
}

Matcher::Move Matcher::reply_of(const Attempt& attempt, const Pattern& pattern) const {
  const Step& step = attempt.rule->steps[attempt.step];
  switch (step.reply) {
    case Reply::Run: return {Action::Run};
    case Reply::Kept: {
      const Kept* kept = attempt.kept[*step.slot].get();
      const bool fits =
          kept != nullptr && kept->call.equals(*follower_, pattern.ignored_in(*follower_->row));
      return fits ? Move{Action::Answer, 0, kept} : Move{};
    }
    case Reply::Discard:
    case Reply::Report:
      if (written_by(*follower_) == nullptr) return {};
      return {step.reply == Reply::Report ? Action::Report : Action::Answer,
              size_of_write(*follower_)};
    default: return {Action::Answer, step.constant};
  }
}

// A move cannot be taken back. So a step that takes one side's call first looks whether the rule
// has a place for the other side's, which stays as it is until then.
bool Matcher::other_side_fits(const Attempt& attempt) const {
  const std::vector<Step>& steps = attempt.rule->steps;
  const Side own = steps[attempt.step].side;
  const Call& other = own == Side::Leader ? *follower_ : *leader_;
  const bool fits_anywhere = std::ranges::any_of(single_steps_, [&](const Rule* rule) {
    return rule->steps[0].side != own && rule->steps[0].find(other) != nullptr;
  });
  for (const Step& step : std::span(steps).subspan(attempt.step + 1)) {
    if (step.side == own) continue;
    if (own == Side::Leader ? step.find(other) != nullptr : step.takes_leaders(other)) return true;
    if (!step.is_optional) return fits_anywhere;
  }
  return true;
}

Verdict Matcher::make(Move move, bool has_asked_leader) {
  const bool differs = move.action != Action::Agree || !leader_->equals(*follower_);
  std::vector<Attempt> going_on;
  const Rule* used = nullptr;
  bool has_ended = false;
  const auto advance = [&](const Attempt& before) {
    if (move_of(before, has_asked_leader) != move) return;
    Attempt attempt = before;
    const Step& step = attempt.rule->steps[attempt.step];
    if (step.slot && step.side != Side::Follower) {
      if (!being_kept_) being_kept_ = std::make_shared<Kept>(Kept{*leader_, {}});
      attempt.kept[*step.slot] = being_kept_;
    }
    attempt.has_differed = attempt.has_differed || differs;
    const size_t first = attempt.step + (step.repeats ? 0 : 1);
    if (can_end_before(*attempt.rule, first)) {
      if (attempt.has_differed && !attempt.is_counted && used == nullptr) used = attempt.rule;
      attempt.is_counted = attempt.has_differed;
      has_ended = true;
    }
    for_each_next_step(*attempt.rule, first, [&](size_t next_step) {
      attempt.step = next_step;
      const auto same = std::ranges::find_if(going_on, [&attempt](const Attempt& other) {
        return other.rule == attempt.rule && other.step == attempt.step;
      });
      // Of two attempts at one step the later stays, since its kept results are the fresher.
      (same == going_on.end() ? going_on.emplace_back() : *same) = attempt;
    });
  };
  std::ranges::for_each(attempts_, advance);
  if (may_rest_) std::ranges::for_each(starts_, advance);

  Verdict verdict = verdict_for(move);
  verdict.used = used;
  attempts_ = std::move(going_on);
  may_rest_ = has_ended || (may_rest_ && !differs);
  return verdict;
}

Verdict Matcher::verdict_for(Move move) {
  if (being_kept_) awaited_ = Awaited::ToKeep;
  if (move.kept != nullptr) return {Action::Answer, move.kept->result};
  if (move.action != Action::Agree) return {move.action, {move.value}};
  coalescer_.note_agreed(*follower_);
  if (written_by(*leader_) == nullptr || written_by(*follower_) == nullptr ||
      size_of_write(*leader_) == size_of_write(*follower_)) {
    return {Action::Agree};
  }
  // The leader's count would not fit the follower's write, which gets a result of its own.
  unlike_sizes_ = {size_of_write(*leader_), size_of_write(*follower_)};
  awaited_ = Awaited::OfUnlikeWrite;
  return {Action::Skip};
}

}  // namespace tandem::rules
