// Decides, call by call, whether one task of a follower still goes with the leader's.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "policies/rules/coalescer.h"
#include "policies/rules/rule.h"

namespace tandem::rules {

enum class Action : uint8_t {
  NeedLeader,  // Ask again with the leader's next call. Nothing has changed.
  Diverge,     // No rule covers this. Nothing has changed.
  // These take the leader's call. Approve it, and pass its result to `note_result`.
  Agree,  // The follower's call is the same one, and ends as usual.
  Skip,   // The follower's call stays: ask again with it.
  // These take the follower's call only.
  Answer,  // It gets `Verdict::result` without running.
  Report,  // The same, and its bytes are a report.
  Run,     // The follower runs it itself.
};

struct Verdict {
  Action action = Action::Diverge;
  Result result{};
  const Rule* used = nullptr;  // Set once for each use of a rule: count it.
};

// It does no I/O, and its state is bounded by the size of the rules and of one write for each
// descriptor. The verdicts do not depend on how early the leader's calls are known.
class Matcher {
 public:
  // The set must outlive this.
  Matcher(const RuleSet& set, Role role);

  // `leader` is its oldest call that no verdict has taken, or null if that is not known yet.
  Verdict next(const Call* leader, const Call& follower);

  // Whether `note_result` must come before the next verdict. Otherwise it may be left out.
  [[nodiscard]] bool needs_result() const { return awaited_ != Awaited::Nothing; }
  void note_result(Result result);

  // What `next` would answer now, because the leader's writes have covered the follower's. With
  // `cuts_short`, as before a signal, a write that is covered in part gets a short count.
  std::optional<int64_t> take_answer(bool cuts_short);

  [[nodiscard]] bool is_coalescing() const { return !coalescer_.is_level(); }
  [[nodiscard]] bool is_in_rule() const { return !attempts_.empty() || is_coalescing(); }
  // Whether a pair of equal calls on this row has to be shown to `next`, like all that differ.
  [[nodiscard]] bool must_see(const broker::Row& row) const;
  // A rule that has begun and must go on, or null. It explains a divergence.
  [[nodiscard]] const Rule* unfinished() const;

 private:
  struct Kept {
    Call call;
    Result result;
  };
  // One way in which the calls so far fit one rule.
  struct Attempt {
    const Rule* rule = nullptr;
    size_t step = 0;
    bool has_differed = false;
    bool is_counted = false;
    std::vector<std::shared_ptr<const Kept>> kept{};
  };
  // What a step would do now. Attempts that make equal moves go on together.
  struct Move {
    Action action = Action::Diverge;
    int64_t value = 0;
    const Kept* kept = nullptr;

    bool operator==(const Move&) const = default;
  };
  enum class Awaited : uint8_t { Nothing, ToKeep, OfCoalescedWrite, OfUnlikeWrite };

  std::optional<Verdict> try_single_steps(Side side);
  std::optional<Verdict> try_attempts(bool is_eager);
  std::optional<Verdict> try_coalescing();
  [[nodiscard]] bool is_eager(const Attempt& attempt) const;
  [[nodiscard]] Move move_of(const Attempt& attempt, bool has_asked_leader) const;
  [[nodiscard]] Move reply_of(const Attempt& attempt, const Pattern& pattern) const;
  [[nodiscard]] bool other_side_fits(const Attempt& attempt) const;
  Verdict make(Move move, bool has_asked_leader);
  Verdict verdict_for(Move move);

  std::vector<Attempt> starts_;
  std::vector<const Rule*> single_steps_;  // `always` rules of one step, which apply anywhere.
  std::vector<const Rule*> coalescing_;
  Rows watched_;

  std::vector<Attempt> attempts_;
  bool may_rest_ = true;  // The calls so far are explained even if no attempt goes on.
  Coalescer coalescer_;
  Awaited awaited_ = Awaited::Nothing;
  std::shared_ptr<Kept> being_kept_;
  std::pair<int64_t, int64_t> unlike_sizes_;  // The leader's and the follower's.
  std::optional<int64_t> owed_;               // The answer due to the follower's present call.

  const Call* leader_ = nullptr;  // These two are valid only during `next`.
  const Call* follower_ = nullptr;
};

}  // namespace tandem::rules
