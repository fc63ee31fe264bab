// One unlike build on its way through a recording.
#pragma once

#include "ghumvee/features/replay/rerun.h"
#include "ghumvee/formats/report/reporter.h"

namespace tandem::replay {

class UnlikeRun {
 public:
  using Listener = std::function<void(const Finding&)>;
  // Only the first few differences and reports reach the listener.
  UnlikeRun(Sandbox& sandbox, const recording::RunNote& run, Build build, Listener listener);
  UnlikeRun(const UnlikeRun&) = delete;
  UnlikeRun& operator=(const UnlikeRun&) = delete;

  void follow(const Record& record);

  [[nodiscard]] const Build& build() const { return build_; }
  [[nodiscard]] bool is_over() const { return rerun_.is_over(); }
  [[nodiscard]] uint64_t count(Finding::Kind kind) const {
    return counts_.at(static_cast<size_t>(kind));
  }

 private:
  void note(const Finding& finding);
  void note_death(const Record& record);

  Build build_;
  Listener listener_;
  Rerun rerun_;
  std::array<uint64_t, 5> counts_{};
  bool has_said_why_ = false;
};

// Whether a process that this signal ends has crashed.
bool is_crash(int signal);

// Escapes all but printable ASCII and line breaks.
std::string printable_text(const std::string& text);

std::vector<std::string> finding_lines(const std::string& who, const Finding& finding);
// As an event, and to standard error.
void report_finding(report::Reporter& reporter, size_t observer, const std::string& name,
                    Finding finding);

}  // namespace tandem::replay
