#include "ghumvee/formats/recording/diff.h"

#include <sys/stat.h>

#include "broker/call_table.h"
#include "broker/results.h"
#include "ghumvee/formats/recording/call_text.h"
#include "ghumvee/formats/report/output.h"

namespace tandem::recording {
namespace {

constexpr size_t kMostHunks = 200;
constexpr uint64_t kMostCallsInSide = 100;
constexpr uint64_t kContextCalls = 2;

// Which child of which child it is. Pids differ between runs, but this order does not.
using Lineage = std::vector<uint32_t>;

struct Caller {
  Lineage lineage{1};
  uint32_t children = 0;
  uint64_t calls = 0;
  broker::Span loader;
};

using CallVisitor = std::function<void(const Caller& caller, const Record& enter)>;

// What follows from timing alone is left out: `pause`, and the rest of an interrupted call.
std::string for_each_call(const std::string& path, const TraceFilter& filter,
                          const CallVisitor& visit) {
  constexpr size_t kDeepest = 4096;
  Reader reader(path);
  std::map<int32_t, Caller> callers;
  std::set<int32_t> repeating;
  while (const Record* record = reader.next()) {
    if (record->tid == 0) continue;
    Caller& caller = callers[record->tid];
    if (record->type == Type::Program) {
      const auto objects = record->note<ProgramNote>().objects;
      caller.loader = objects.size() > 1 ? objects[1].span : broker::Span{};
    } else if (record->type == Type::Clone) {
      if (caller.lineage.size() > kDeepest)
        throw Error(path + " has too many generations of tasks");
      Caller child{.lineage = caller.lineage, .loader = caller.loader};
      child.lineage.push_back(++caller.children);
      callers[record->note<CloneNote>().tid] = child;
    } else if (record->type == Type::Result) {
      if (record->has(broker::kCallContinues) ||
          (broker::is_restart(record->value) && !record->has(broker::kSignalFollows))) {
        repeating.insert(record->tid);
      }
    } else if (record->type == Type::Enter && repeating.erase(record->tid) == 0 &&
               record->row->act != broker::Act::Spin && filter.shows_call(*record->row)) {
      visit(caller, *record);
      ++caller.calls;
    }
  }
  return reader.shortfall();
}

uint64_t hash_of(const Record& enter) {
  const rules::Call call = without_addresses(call_in(enter));
  std::string bytes(reinterpret_cast<const char*>(call.arguments.data()), sizeof call.arguments);
  for (const rules::Piece& piece : call.inputs)
    bytes += std::to_string(piece.bytes.size()) + ':' + piece.bytes;
  return std::hash<std::string>{}(bytes) + index_of(*call.row);
}

std::string name_of(const Lineage& lineage) {
  std::string name;
  for (const uint32_t child : lineage) name += (name.empty() ? "" : ".") + std::to_string(child);
  return name;
}

// Where the second reading puts a call, by task and position.
using Places = std::map<std::pair<Lineage, uint64_t>, std::pair<size_t, bool>>;

void add_hunk(Diff& result, const Lineage& task, const Gap& gap, uint64_t equal_before,
              std::array<Places, 2>& places) {
  const size_t index = result.hunks.size();
  result.hunks.push_back({name_of(task), {}, {}, {gap.left.size, gap.right.size}});
  for (uint64_t back = 1; back <= std::min(equal_before, kContextCalls); ++back)
    places[0][{task, gap.left.start - back}] = {index, true};
  for (const size_t side : {0, 1}) {
    const broker::Span calls = side == 0 ? gap.left : gap.right;
    for (uint64_t at = 0; at < std::min(calls.size, kMostCallsInSide); ++at)
      places.at(side)[{task, calls.start + at}] = {index, false};
  }
}

}  // namespace

Diff diff(const std::array<std::string, 2>& paths, const TraceOptions& options) {
  std::map<Lineage, std::array<std::vector<uint64_t>, 2>> hashes;
  for (const size_t side : {0, 1}) {
    struct stat status {};
    if (paths.at(side) == "-" ||
        (stat(paths.at(side).c_str(), &status) == 0 && S_ISFIFO(status.st_mode)))
      throw Error("--diff reads each recording twice, so it cannot take one from a pipe");
    const std::string shortfall = for_each_call(
        paths.at(side), options.filter, [&](const Caller& caller, const Record& enter) {
          hashes[caller.lineage].at(side).push_back(hash_of(enter));
        });
    if (!shortfall.empty()) report::say({shortfall});
  }

  Diff result{.hunks = {}, .tasks = hashes.size()};
  std::array<Places, 2> places;
  for (const auto& [task, calls] : hashes) {
    uint64_t last_end = 0;
    result.equal_calls += calls[0].size();
    for (const Gap& gap : align(calls[0], calls[1])) {
      if (++result.hunk_count <= kMostHunks)
        add_hunk(result, task, gap, gap.left.start - last_end, places);
      result.equal_calls -= gap.left.size;
      last_end = gap.left.end();
    }
  }

  for (const size_t side : {0, 1}) {
    if (places.at(side).empty()) continue;
    for_each_call(paths.at(side), options.filter, [&](const Caller& caller, const Record& enter) {
      const auto place = places.at(side).find({caller.lineage, caller.calls});
      if (place == places.at(side).end()) return;
      const auto [index, is_context] = place->second;
      Hunk& hunk = result.hunks[index];
      (is_context ? hunk.context : hunk.sides.at(side))
          .push_back({enter.number, call_in(enter),
                      call_text(*enter.row, enter.payload, {}, options.width),
                      caller.loader.contains(enter.value)});
    });
  }
  return result;
}

}  // namespace tandem::recording
