// Aligns two recordings task by task, and finds the calls in which they differ.
#pragma once

#include "ghumvee/formats/recording/trace.h"
#include "policies/rules/call.h"

namespace tandem::recording {

struct DiffCall {
  uint64_t record = 0;
  rules::Call call;
  std::string text;
  bool is_loaders = false;  // ld.so has made it.
};

struct Hunk {
  // "1" is the first task, and "1.2" the second one that it has made.
  std::string task;
  // The calls that both have just before, and then those of each side alone.
  std::vector<DiffCall> context;
  std::array<std::vector<DiffCall>, 2> sides;
  std::array<uint64_t, 2> sizes{};  // A long side is cut.
};

struct Diff {
  std::vector<Hunk> hunks;  // The first ones.
  uint64_t hunk_count = 0;
  uint64_t tasks = 0;
  uint64_t equal_calls = 0;
};

// Reads each file twice, and keeps 8 bytes for each call. Throws Error.
Diff diff(const std::array<std::string, 2>& paths, const TraceOptions& options);

std::string diff_text(const Diff& diff, const std::array<std::string, 2>& paths);
std::string diff_json(const Diff& diff);

}  // namespace tandem::recording
