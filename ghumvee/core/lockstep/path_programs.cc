// The files that an exec runs, as conditions on paths judge them.
#include <unistd.h>

#include "ghumvee/core/lockstep/path_calls.h"
#include "ghumvee/platform/base/file_identity.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::lockstep {
namespace {

// Empty unless the file is a script.
std::string interpreter_of(const std::string& link) {
  constexpr size_t kLongestFirstLine = 256;
  const std::optional<struct stat> status = status_at(link);
  if (!status || !S_ISREG(status->st_mode)) return {};
  std::string line(kLongestFirstLine, '\0');
  const UniqueFd file = try_to_open(link, O_RDONLY | O_NONBLOCK);
  if (pread(file.get(), line.data(), line.size(), 0) <= 0 || !line.starts_with("#!")) return {};
  line.erase(0, line.find_first_not_of(" \t", 2));
  return line.substr(0, line.find_first_of(std::string_view(" \t\n\0", 4)));
}

int hold_program(const Judge& judge, Resolver& resolver) {
  const broker::Row& row = *judge.call.row;
  const uint64_t flags = row.arg_count > 4 ? judge.call.compared[4] : 0;
  Way way = resolver.way_at(row.position_of(Role::Path));
  way.follows = (flags & AT_SYMLINK_NOFOLLOW) == 0;
  if ((flags & AT_EMPTY_PATH) == 0 || !way.path.empty()) return resolver.hold(way);
  return way.start != AT_FDCWD ? way.start : throw Failure{EACCES};
}

}  // namespace

std::optional<int> refusal_of_program(const Judge& judge, Resolver& resolver) {
  constexpr int kMostInterpreters = 5;
  std::string link = judge.twin.tracee.descriptor_path(hold_program(judge, resolver));
  Facts judged = resolver.facts_behind(link);
  Verdict strictest = judge.verdict(judged);
  for (int depth = 0; depth < kMostInterpreters && !strictest.refuses(); ++depth) {
    const std::string interpreter = interpreter_of(link);
    if (interpreter.empty()) break;
    link = judge.twin.tracee.descriptor_path(resolver.hold({.path = interpreter}));
    const Facts facts = resolver.facts_behind(link);
    if (const Verdict verdict = judge.verdict(facts); verdict.action > strictest.action)
      std::tie(strictest, judged) = std::tie(verdict, facts);
  }
  return judge.enforce(strictest, judged.path);
}

bool keeps_new_program(const Judge& judge) {
  Facts program;
  Verdict verdict{policies::Action::Kill};
  try {
    program = Resolver(judge).facts_behind(judge.twin.tracee.proc_path("exe"));
    verdict = judge.verdict(program);
  } catch (const Failure&) {
    if (judge.twin.tracee.is_gone()) return true;  // Its death decides what comes next.
  }
  if (verdict.refuses()) judge.end_new_program(verdict, program.path);
  return !verdict.refuses();
}

}  // namespace tandem::lockstep
