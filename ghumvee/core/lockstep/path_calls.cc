#include "ghumvee/core/lockstep/path_calls.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>

#include "broker/results.h"
#include "ghumvee/core/lockstep/guards.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/platform/base/file_identity.h"

namespace tandem::lockstep {
namespace {

constexpr uint64_t kMakesUnnamed = O_TMPFILE & ~O_DIRECTORY;

open_how how_in(const broker::Capture& call) {
  const broker::Row& row = *call.row;
  const uint64_t mode = row.word(Role::Mode, call.compared);
  if (row.has(Role::DescriptorFlags))
    return how_to_open(row.word(Role::DescriptorFlags, call.compared), mode);
  if (opens_plainly(row)) return how_to_open(O_CREAT | O_WRONLY | O_TRUNC, mode);

  const uint64_t size = call.compared[3];
  if (size < sizeof(open_how)) throw Failure{EINVAL};
  if (size > broker::kPageBytes) throw Failure{E2BIG};
  const std::optional<open_how> how = input_of<open_how>(call, 2);
  if (!how) throw Failure{EFAULT};
  const auto is_set = [](std::byte byte) { return byte != std::byte{0}; };
  if (std::ranges::any_of(call.bytes_of(2).subspan(sizeof *how), is_set)) throw Failure{E2BIG};
  return *how;
}

bool is_folder(const Place& place) { return place.status && S_ISDIR(place.status->st_mode); }

class PathCall {
 public:
  explicit PathCall(const Judge& judge) : judge_(judge), row_(*judge.call.row), resolver_(judge) {}

  // The call to make in place of the program's. Throws Failure.
  Substitute plan(const std::optional<open_how>& how = {}) {
    switch (row_.act) {
      case Act::OpenFile: return plan_open(how ? *how : how_in(judge_.call));
      case Act::TruncatePath: return plan_truncate();
      default: return plan_naming();
    }
  }

  // Gives what the program's call returns.
  int64_t finish(int64_t result) {
    if (row_.act == Act::OpenFile && result >= 0) result = check_opened(result);
    resolver_.let_go();
    return result;
  }

  // A link has taken the place of the file since that was judged.
  [[nodiscard]] bool has_met_new_link(int64_t result) const { return follows_ && result == -ELOOP; }
  [[nodiscard]] bool was_refused() const { return was_refused_; }

 private:
  void obey(const Verdict& verdict, const Facts& file) {
    const std::optional<int> error = judge_.enforce(verdict, file.path);
    was_refused_ = error.has_value();
    if (error) throw Failure{*error};
  }

  Substitute plan_open(open_how how) {
    const bool creates = (how.flags & O_CREAT) != 0;
    Way way = resolver_.way_at(row_.position_of(Role::Path));
    way.follows = (how.flags & O_NOFOLLOW) == 0 && !(creates && (how.flags & O_EXCL) != 0);
    way.names_entry = creates;
    way.resolve = how.resolve;
    Place place = resolver_.find(way);
    if (!place.status && !creates) throw Failure{ENOENT};
    // The kernel names such a file by its inode, in that folder.
    if ((how.flags & kMakesUnnamed) != 0)
      place.facts.path += place.facts.path == "/" ? "#0" : "/#0";
    obey(judge_.verdict(place.facts), place.facts);

    place.folder = resolver_.make_way(place.folder);
    if (place.is_held_file) place = resolver_.place_of(place.folder).value_or(Place{});
    follows_ = way.follows && !place.is_held_file && !place.name.ends_with('/');
    how.resolve = place.is_held_file ? 0 : (how.resolve & RESOLVE_NO_XDEV) | RESOLVE_NO_SYMLINKS;
    return {SYS_openat2,
            {static_cast<uint64_t>(place.folder), resolver_.stage(place.name), resolver_.stage(how),
             sizeof how}};
  }

  // Another thread may have put a descriptor of its own in the place of the folder's.
  int64_t check_opened(int64_t fd) {
    tracee::Tracee& tracee = judge_.twin.tracee;
    try {
      const Facts opened = resolver_.facts_behind(tracee.descriptor_path(fd));
      if (const Verdict verdict = judge_.verdict(opened); verdict.refuses()) obey(verdict, opened);
      return fd;
    } catch (const Failure& failure) {
      tracee.call(SYS_close, {static_cast<uint64_t>(fd)});
      return -failure.error;
    }
  }

  // Closing a descriptor that can write would cost the process its locks on the file, so that way
  // is only for a jail without procfs.
  Substitute plan_truncate() {
    const uint64_t length = judge_.call.compared[1];
    if (static_cast<int64_t>(length) < 0) throw Failure{EINVAL};
    const Place place = resolver_.find(resolver_.way_at(0));
    if (!place.status) throw Failure{ENOENT};
    obey(judge_.policy().verdict_on_truncating(place.facts), place.facts);
    if (!S_ISREG(place.status->st_mode)) throw Failure{is_folder(place) ? EISDIR : EINVAL};
    const Way way{place.folder, place.name, place.is_held_file};
    if (const std::optional<Place> held = resolver_.place_of(resolver_.hold(way)))
      return {SYS_truncate, {resolver_.stage(held->name), length}};
    const int file = resolver_.hold(way, O_WRONLY | O_NONBLOCK | O_NOCTTY);
    return {SYS_ftruncate, {static_cast<uint64_t>(file), length}};
  }

  Place source_of_link(Way way, uint64_t flags) {
    way.follows = (flags & AT_SYMLINK_FOLLOW) != 0;
    if ((flags & AT_EMPTY_PATH) == 0 || !way.path.empty()) return resolver_.find(way);
    if (way.start == AT_FDCWD) throw Failure{EPERM};  // It is a folder.
    const std::string link = judge_.twin.tracee.descriptor_path(way.start);
    return {way.start, "", false, status_at(link), resolver_.facts_behind(link)};
  }

  void obey_on_naming(const Place& from, const Place& to) {
    if (!from.status) throw Failure{ENOENT};
    obey(judge_.policy().verdict_on_naming(from.facts.path, to.facts.path, is_folder(from)),
         from.facts);
  }

  Substitute plan_naming() {
    const bool links = row_.act == Act::Link;
    const size_t first = row_.position_of(Role::Path);
    uint64_t flags = row_.arg_count > 4 ? static_cast<uint32_t>(judge_.call.compared[4]) : 0;
    const auto entry_at = [this](size_t position) {
      Way way = resolver_.way_at(position);
      way.follows = false;
      way.names_entry = true;
      return resolver_.find(way);
    };
    const Place from = links ? source_of_link(resolver_.way_at(first), flags) : entry_at(first);
    const Place to = entry_at(2 * first + 1);
    obey_on_naming(from, to);
    if (!links && (flags & RENAME_EXCHANGE) != 0) obey_on_naming(to, from);
    if (links && !from.is_held_file) flags &= ~uint64_t{AT_SYMLINK_FOLLOW};
    return {static_cast<uint64_t>(links ? SYS_linkat : SYS_renameat2),
            {static_cast<uint64_t>(from.folder), resolver_.stage(from.name),
             static_cast<uint64_t>(to.folder), resolver_.stage(to.name, 1), flags}};
  }

  const Judge& judge_;
  const broker::Row& row_;
  Resolver resolver_;
  bool follows_ = false;
  bool was_refused_ = false;
};

// The call was counted before its files were known.
void count_as_denied(AgreedCall& call) {
  auto& counts = call.world.stats.at(index_of(call.row())).by_route;
  --counts.at(static_cast<size_t>(broker::Route::Lockstep)).calls;
  ++counts.at(static_cast<size_t>(broker::Route::Deny)).calls;
}

Co<Outcome> exec_by_paths(AgreedCall& call) {
  const Judge judge(call);
  Resolver resolver(judge);
  std::optional<int> error;
  try {
    error = refusal_of_program(judge, resolver);
    if (error) count_as_denied(call);
  } catch (const Failure& failure) {
    error = failure.error;
  }
  resolver.let_go();
  if (judge.twin.tracee.is_known_gone()) co_return co_await leave_to_heir(call);
  if (error) co_return -*error;
  co_return co_await handle_exec(call, [&judge] { return keeps_new_program(judge); });
}

}  // namespace

open_how how_to_open(uint64_t flags, uint64_t mode) {
  constexpr uint64_t kKnownFlags = O_ACCMODE | (2 * kMakesUnnamed - O_CREAT);
  constexpr uint64_t kFlagsOfPaths = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  flags &= (flags & O_PATH) != 0 ? kFlagsOfPaths : kKnownFlags;
  return {flags, (flags & (O_CREAT | kMakesUnnamed)) != 0 ? mode & ALLPERMS : 0, 0};
}

Co<Outcome> run_by_paths(AgreedCall& call) {
  if (call.does(Act::Exec)) co_return co_await exec_by_paths(call);
  const Judge judge(call);
  PathCall judged(judge);
  std::optional<Substitute> substitute;
  int64_t result = 0;
  try {
    substitute = judged.plan();
  } catch (const Failure& failure) {
    result = -failure.error;
  }
  if (judge.twin.tracee.is_known_gone()) co_return co_await leave_to_heir(call);
  // No other call of the program may come between the verdict on a new name and its making.
  const bool gives_name = call.does(Act::Rename) || call.does(Act::Link);
  if (substitute && gives_name) {
    result = co_await run_at_once_instead(call, *substitute);
  } else if (substitute) {
    result = co_await run_instead(call, *substitute);
    if (judged.has_met_new_link(result)) result = broker::kRestartAlways;
  }
  result = judged.finish(result);
  if (judged.was_refused()) count_as_denied(call);
  co_return call.does(Act::OpenFile) && result >= 0
      ? judge_opened_file(call.world, judge.twin, result)
      : result;
}

int64_t run_alone_by_paths(const Judge& judge, const std::optional<open_how>& how) {
  PathCall judged(judge);
  try {
    const Substitute substitute = judged.plan(how);
    return judged.finish(judge.twin.tracee.call(substitute.number, substitute.arguments));
  } catch (const Failure& failure) {
    return judged.finish(-failure.error);
  }
}

}  // namespace tandem::lockstep
