// Asks the policy about one call, and carries out what it says.
#pragma once

#include "ghumvee/core/lockstep/call.h"
#include "policies/policy.h"

namespace tandem::lockstep {

using policies::Facts;
using policies::Verdict;

class Judge {
 public:
  explicit Judge(AgreedCall& agreed);
  // For a call that one replica makes by itself.
  Judge(World& run, Task& caller, Twin& maker, const broker::Capture& own_call);

  [[nodiscard]] const policies::Policy& policy() const { return world.options.policy; }
  [[nodiscard]] Verdict verdict(const Facts& facts) const;

  // Reports the verdict, and gives the errno if the call must not run. `path` is what was judged.
  [[nodiscard]] std::optional<int> enforce(const Verdict& verdict,
                                           const std::string& path = {}) const;
  // The same for a call whose verdict rests on no path. For any other, this gives null.
  [[nodiscard]] std::optional<int> enforce_by_arguments() const;
  // For an exec that turns out to have loaded a program which the policy refuses.
  void end_new_program(const Verdict& verdict, const std::string& path) const;

  World& world;
  Task& task;
  Twin& twin;
  const broker::Capture& call;

 private:
  void report(const Verdict& verdict, const std::string& path, bool has_stack) const;
  void kill_at_once() const;
  void kill_after_call() const;

  broker::FdKinds kinds_;
  bool is_agreed_ = false;
};

}  // namespace tandem::lockstep
