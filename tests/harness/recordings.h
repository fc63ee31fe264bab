// What the tests of recordings and observers share.
#pragma once

#include "tests/harness/operator.h"

namespace tandem::test {

// A file to record to, and the commands that read it.
class Recording {
 public:
  [[nodiscard]] std::string path() const { return folder_ / "run.rec"; }
  [[nodiscard]] const Scratch& folder() const { return folder_; }
  [[nodiscard]] Tandem recorder() const { return Tandem{}.option("--record", path()); }

  [[nodiscard]] Outcome replay(Command options = {}) const {
    options.insert(options.begin(), {"replay", "--quiet", path()});
    Outcome outcome = Tandem::native().time_limit(600s).run(tandem_command(options));
    outcome.event_lines = folder_.read("events");
    return outcome;
  }
  [[nodiscard]] Outcome replay_with_events(Command options = {}) const {
    options.insert(options.end(), {"--events", folder_ / "events"});
    return replay(options);
  }
  [[nodiscard]] Outcome trace(Command options = {}) const {
    options.insert(options.begin(), {"trace", path()});
    return run_tandem(options);
  }

 private:
  Scratch folder_;
};

}  // namespace tandem::test
