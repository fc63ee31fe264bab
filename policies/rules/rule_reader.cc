#include "policies/rules/rule_reader.h"

#include <fmt/core.h>

#include "policies/vocabulary.h"

namespace tandem::rules {
namespace {

using broker::Row;
using policies::BadInput;
using policies::errno_of;
using policies::in_quotes;
using policies::Names;
using policies::position_in;

constexpr size_t kMaxSteps = 64;
constexpr size_t kMaxPatterns = 64;  // In one step.
constexpr int64_t kLargestErrno = 4095;

const Names& reply_words() {
  static const Names kWords{"discard", "report", "run"};  // In the order of Reply.
  return kWords;
}

class RuleReader {
 public:
  explicit RuleReader(Tokens& tokens) : tokens_(tokens) {}

  Rule read() {
    const Token first = tokens_.take();
    read_heading();
    do read_step();
    while (position_in(step_words(), tokens_.next().text));
    rule_.text = tokens_.text_since(first);
    rule_.slots = kept_names_.size();
    if (!can_differ_) {
      throw BadInput(rule_.where,
                     fmt::format("rule {} allows no difference: it needs a 'leader' or "
                                 "'follower' step, or a ~",
                                 in_quotes(rule_.name)));
    }
    return std::move(rule_);
  }

 private:
  void read_heading() {
    rule_.name = tokens_.word("a name for the rule");
    rule_.where = tokens_.where();
    rule_.is_always = tokens_.skip("always");
    if (tokens_.skip("for")) {
      tokens_.expect("observers", "after 'for'");
      rule_.is_for_observers = true;
    }
    rule_.is_always = rule_.is_always || tokens_.skip("always");
    tokens_.expect(":", "after the rule's name, 'always' or 'for observers'");
  }

  void read_step() {
    Step step;
    step.repeats = tokens_.skip("many");
    step.is_optional = step.repeats || tokens_.skip("maybe");
    read_side(step);
    std::vector<WrittenPattern> written;
    do {
      written.push_back(read_pattern(tokens_));
      if (written.size() > kMaxPatterns) {
        tokens_.fail(fmt::format("a step has more than {} patterns", kMaxPatterns));
      }
    } while (tokens_.skip("or"));
    read_libraries(step);
    step.side == Side::Follower ? read_reply(step) : read_name(step);
    for (WrittenPattern& pattern : written) admit(step, pattern);
    if (step.slot && step.side != Side::Follower) kept_rows_.push_back(step.rows);
    can_differ_ = can_differ_ || rule_.coalesces || step.side != Side::Both;
    rule_.steps.push_back(std::move(step));
  }

  void read_side(Step& step) {
    static const Names kSides{"leader", "follower", "both", "coalesce"};  // In the order of Side.
    const std::string_view word = tokens_.word("a step: leader, follower, both or coalesce");
    const size_t side = policies::expect_known("step", word, kSides, tokens_.where());
    rule_.coalesces = rule_.coalesces || word == "coalesce";
    step.side = rule_.coalesces ? Side::Both : static_cast<Side>(side);
    if (rule_.coalesces && (!rule_.steps.empty() || step.is_optional || rule_.is_always)) {
      tokens_.fail("'coalesce' is a rule of its own, with no other step, 'maybe' or 'always'");
    }
    if (rule_.steps.size() == kMaxSteps) {
      tokens_.fail(fmt::format("a rule has more than {} steps", kMaxSteps));
    }
  }

  void read_libraries(Step& step) {
    step.excludes_libraries = tokens_.skip("not");
    if (step.excludes_libraries) {
      tokens_.expect("from", "after 'not'");
    } else if (!tokens_.skip("from")) {
      return;
    }
    do {
      Glob& library = step.libraries.emplace_back();
      if (tokens_.skip("program")) {
        for (const char byte : kProgram) library.add_byte(byte);
      } else {
        library = tokens_.glob("a library such as \"libssl.so*\", or 'program'");
      }
    } while (tokens_.skip("or"));
  }

  void read_name(Step& step) {
    if (tokens_.skip("->")) tokens_.fail("only a 'follower' step has an answer");
    if (!tokens_.skip("as")) return;
    const std::string_view name = tokens_.word("a name for the leader's call");
    if (rule_.coalesces) tokens_.fail("'coalesce' keeps no call");
    if (position_in(kept_names_, name) || position_in(reply_words(), name) || errno_of(name)) {
      tokens_.fail(fmt::format("the name {} is taken", in_quotes(name)));
    }
    step.slot = kept_names_.size();
    kept_names_.push_back(name);
  }

  void read_reply(Step& step) {
    if (tokens_.skip("as")) tokens_.fail("only a call of the leader's can be kept");
    tokens_.expect("->", "and an answer for the follower, such as '-> run' or '-> 0'");
    step.reply = Reply::Constant;
    if (tokens_.next().type != Token::Type::Word) {
      step.constant = tokens_.number("an answer: a number, an errno, a kept call or 'run'");
      if (step.constant < 0 && step.constant >= -kLargestErrno) {
        tokens_.fail("a failure is written as its errno, such as '-> EPERM'");
      }
      return;
    }
    const std::string_view word = tokens_.take().text;
    step.slot = position_in(kept_names_, word);
    if (step.slot) {
      step.reply = Reply::Kept;
    } else if (const auto reply = position_in(reply_words(), word)) {
      step.reply = static_cast<Reply>(static_cast<size_t>(Reply::Discard) + *reply);
    } else if (const auto error = errno_of(word)) {
      step.constant = -*error;
    } else {
      Names known = word.starts_with('E') ? policies::errno_names() : reply_words();
      known.insert(known.end(), kept_names_.begin(), kept_names_.end());
      tokens_.fail(policies::unknown("answer", word, known));
    }
  }

  [[nodiscard]] std::string objection_for(Role role, const Step& step, const Pattern& pattern,
                                          const Row& row) const {
    if (rule_.coalesces) return objection_to_coalescing(pattern, row);
    if (pattern.loose != 0 && step.side != Side::Both && step.reply != Reply::Kept) {
      return "is compared with no other call here, so write _ and not ~";
    }
    if (step.reply == Reply::Kept && !kept_rows_[*step.slot][index_of(row)]) {
      return "is not the call that was kept as " + in_quotes(kept_names_[*step.slot]);
    }
    return objection(step, pattern, row, role);
  }

  void admit(Step& step, WrittenPattern& written) {
    Pattern& pattern = written.pattern;
    const Role role = rule_.is_for_observers ? Role::Observer : Role::Voter;
    const Row* refused = nullptr;
    for (const Row& row : broker::rows()) {
      if (!pattern.rows[index_of(row)] || objection_for(role, step, pattern, row).empty()) continue;
      pattern.rows.reset(index_of(row));
      if (refused == nullptr) refused = &row;
    }
    if (refused != nullptr && (!written.is_group || pattern.rows.none())) {
      throw BadInput(written.where, fmt::format("{} {}{}", policies::title_of(*refused),
                                                objection_for(role, step, pattern, *refused),
                                                remedy(step, pattern, *refused)));
    }
    can_differ_ = can_differ_ || pattern.loose != 0;
    step.rows |= pattern.rows;
    step.patterns.push_back(std::move(pattern));
  }

  [[nodiscard]] std::string remedy(const Step& step, const Pattern& rest, const Row& row) const {
    for (const Row& other : policies::rows_of(row.name)) {
      if (!rest.rows[index_of(other)]) continue;
      return fmt::format("; name an operation that is allowed, as in {}.{}", other.name,
                         policies::operation_of(other));
    }
    return objection_for(Role::Observer, step, rest, row).empty()
               ? "; only a rule 'for observers' may do this"
               : "";
  }

  Tokens& tokens_;
  Rule rule_;
  Names kept_names_;  // These two are indexed by slot.
  std::vector<Rows> kept_rows_;
  bool can_differ_ = false;
};

}  // namespace

Rule read_rule(Tokens& tokens) { return RuleReader(tokens).read(); }

const Names& step_words() {
  static const Names kWords{"leader", "follower", "both", "coalesce", "maybe", "many"};
  return kWords;
}

}  // namespace tandem::rules
