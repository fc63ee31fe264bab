// The calls that an unlike build makes for itself: its memory, its loader's files, its reports.
// None of them changes anything outside its process.
#pragma once

#include <ctime>

#include "broker/questions.h"
#include "ghumvee/features/replay/build.h"
#include "ghumvee/formats/recording/format.h"
#include "policies/rules/call.h"

namespace tandem::replay {

// What a build writes to a file whose path starts so is its report.
inline constexpr std::string_view kReportPath = "/tandem-report";

// One for each process. Every function is about the thread's pending call, and ends that.
class OwnCalls {
 public:
  OwnCalls(const recording::ProgramNote& program, const Build& build);

  // False, with nothing done, unless it is never the recording's business.
  bool serve(Thread& thread, const rules::Call& call, int32_t pid, int32_t tid);
  // For one that the recording lacks: the real answer if that is harmless, or else a made-up one.
  void run(Thread& thread, const rules::Call& call);
  // Gives it a file in memory.
  void open_scratch(Thread& thread, bool is_report);
  void report(Thread& thread, const rules::Call& call);

  // What has been reported since the last time.
  std::optional<Finding> take_report() { return std::exchange(report_, std::nullopt); }

 private:
  enum class Descriptors : uint8_t { None, Private, Recorded };

  [[nodiscard]] Descriptors descriptors_of(Thread& thread, const rules::Call& call) const;
  void serve_private(Thread& thread, const rules::Call& call);
  void open_privately(Thread& thread, const rules::Call& call);
  void map_privately(Thread& thread) const;
  void make_pipe(Thread& thread) const;
  int64_t out_of_the_way(Thread& thread, int64_t fd) const;

  const Build& build_;
  // Private descriptors have real numbers, above those that the recorded program is likely to use.
  uint64_t first_private_;
  std::set<uint64_t> report_fds_;
  std::optional<Finding> report_;
};

// The latest recorded time, for a build that reads a clock by another call or more often.
class RecordedTime {
 public:
  void note(const rules::Call& call, int64_t result, recording::ByteView outputs);
  // Null unless the call reads a clock whose kind the recording has shown.
  [[nodiscard]] std::optional<rules::Result> answer(const rules::Call& call) const;

 private:
  std::array<std::optional<timespec>, 2> latest_;  // The wall clock, and the steady one.
};

// How much it matters that an unlike build makes a call as the recorded one did.
using broker::Act;
using broker::Trait;

enum class Importance : uint8_t {
  Own,       // It concerns only the caller's memory or signal handling, and is never compared.
  Question,  // About the time or the process, or a wait. Either side may ask more.
  Lookup,    // About a file, or a setting that harms nobody. Likewise.
  Effect,    // Both must make it, in the same order.
};

// Reading and closing a file that was opened read-only is a lookup too, but a row cannot tell that.
Importance importance_of(const broker::Row& row);

}  // namespace tandem::replay
