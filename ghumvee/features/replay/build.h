// An unlike build that follows a recording, and what is found out about it.
#pragma once

#include "ghumvee/features/replay/thread.h"
#include "ghumvee/formats/config/options.h"
#include "ghumvee/platform/image/code_file.h"
#include "policies/rules/rule.h"

namespace tandem::replay {

struct Finding {
  enum class Kind : uint8_t {
    Report,      // What it has written for a person, such as a sanitizer's report.
    Difference,  // It has made the recorded call with other arguments, and goes on.
    // After these the process follows no further.
    Parting,
    Crash,
    Hang,
    Dropped,  // By ghumvee.
  };
  Kind kind = Kind::Report;
  uint64_t record = 0;
  int32_t tid = 0;
  std::string text{};
  std::vector<std::string> backtrace{};
};

std::string_view name_of(Finding::Kind kind);

struct Build {
  // `command` is a program that gets the recorded arguments, or a whole command. Throws Error if it
  // cannot be run. The built-in rule sets follow `own_rules`.
  Build(std::vector<std::string> words, rules::RuleSet own_rules);

  // Stopped at the first instruction.
  [[nodiscard]] std::unique_ptr<Thread> start(Sandbox& sandbox, const space::Replica& recorded,
                                              const recording::ProgramNote& program) const;
  [[nodiscard]] std::string name() const;

  std::vector<std::string> command;
  std::string executable;
  rules::RuleSet rules;
  std::shared_ptr<image::CodeFiles> code_files =
      std::make_shared<image::CodeFiles>(config::default_detours());
  std::function<void(const Finding&)> tell;
  std::function<void(const std::string& rule)> count_rule = [](const std::string&) {};
};

}  // namespace tandem::replay
