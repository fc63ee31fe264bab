// Gives a task of an unlike build the inputs of a recorded one.
//
// Only effects must come in the recorded order. A recorded question or lookup that the build does
// not make just then is put by, and answers a later one that is alike.
#pragma once

#include <deque>

#include "ghumvee/features/replay/follower.h"
#include "ghumvee/features/replay/own_calls.h"
#include "policies/rules/matcher.h"

namespace tandem::replay {

class UnlikeFollower final : public Follower {
 public:
  static std::unique_ptr<Follower> start(Sandbox& sandbox, Build& build,
                                         const space::Replica& recorded,
                                         const recording::ProgramNote& program, int32_t pid);

  // A recorded call and what came of it.
  struct Exchange {
    rules::Call call;
    Importance importance = Importance::Own;
    recording::Bytes entered{};
    int64_t result = 0;
    recording::Bytes outputs{};
    std::optional<uint32_t> file{};
  };
  // What the threads of a process share.
  struct Shared {
    Build& build;
    int32_t pid;
    broker::Span loader;  // The recorded one, whose calls the build's own loader replaces.
    OwnCalls own;
    std::map<uint64_t, std::string> paths{};  // Of the recorded descriptors.
    std::set<uint64_t> input_files{};         // Those that are open for reading only.
    std::set<uint64_t> leaders_files{};       // Those of private paths.
    std::map<std::pair<const broker::Row*, Arguments>, Exchange> latest_answers{};
    RecordedTime time{};
    std::vector<UnlikeFollower*> threads{};
    UnlikeFollower* running = nullptr;
  };

  UnlikeFollower(std::unique_ptr<Thread> thread, std::shared_ptr<Shared> shared, int32_t tid);
  ~UnlikeFollower() override;

  std::unique_ptr<Follower> clone(const recording::CloneNote& child) override;
  void run_past_the_end() override;

 private:
  // How far the thread goes when it makes a question or lookup that the recording has not shown.
  enum class Urge : uint8_t { Waits, Once, Insists };
  enum class Step : uint8_t { GoesOn, Stays, IsLost };

  bool on_enter(const Record& record) override;
  bool on_result(const Record& record, int64_t result) override;
  bool on_other(const Record& record) override;
  [[nodiscard]] bool is_in_step() const override { return is_in_step_; }

  [[nodiscard]] Importance importance_here(const rules::Call& call) const;
  void keep_books(const Exchange& exchange);
  bool advance(Urge urge);
  Step on_halt(Urge& urge);
  Step on_signal();
  Step on_effect(rules::Call& call);
  std::optional<Step> ask_rules(rules::Call& call);
  bool answer_from_unused(const rules::Call& call);
  void improvise(const rules::Call& call);
  void give(const Exchange& exchange);
  void give(const rules::Call& call, const rules::Result& result);
  void give_signal(const siginfo_t& info);

  void tell(Finding::Kind kind, std::string text);
  void tell_difference(Finding::Kind kind);
  void pass_on_report();

  std::shared_ptr<Shared> shared_;
  int32_t tid_;
  rules::Matcher matcher_;
  std::optional<Exchange> expected_;  // Between its two records.
  bool is_in_step_ = false;
  bool is_skipped_ = false;
  bool was_interrupted_ = false;
  std::deque<Exchange> unused_;
  std::map<int, siginfo_t> sent_signals_;
};

}  // namespace tandem::replay
