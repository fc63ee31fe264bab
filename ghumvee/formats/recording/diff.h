// Aligns two recordings task by task, and finds the calls in which they differ.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "broker/window.h"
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

// A rule file under which the second recording's program would follow the first's.
std::string proposed_rules(const Diff& diff);

// Stretches of the two sequences that stand for each other. One may be empty.
struct Gap {
  broker::Span left;
  broker::Span right;
};

// All that lies between the gaps is equal. After many differences the search starts afresh from
// where it has got furthest, which keeps time and memory linear but may miss the shortest way.
std::vector<Gap> align(std::span<const uint64_t> left, std::span<const uint64_t> right);

}  // namespace tandem::recording
