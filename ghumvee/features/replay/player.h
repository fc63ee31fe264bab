// Reads a recording into a sandbox, and shows how far it has come.
#pragma once

#include "ghumvee/features/replay/sandbox.h"
#include "ghumvee/formats/recording/reader.h"

namespace tandem::replay {

class Player {
 public:
  Player(recording::Reader& reader, bool shows_progress);
  ~Player();

  // Files and cpuid's answers are in the sandbox by the time that it returns their notes.
  const recording::Record* next();

  [[nodiscard]] Sandbox& sandbox() { return sandbox_; }

 private:
  void show_progress();

  recording::Reader& reader_;
  Sandbox sandbox_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::optional<Clock::time_point> next_progress_;
  bool has_shown_progress_ = false;
  uint32_t time_ms_ = 0;
};

}  // namespace tandem::replay
