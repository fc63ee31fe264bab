#include "ghumvee/core/lockstep/resolver.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <charconv>
#include <climits>

#include "broker/results.h"
#include "ghumvee/platform/base/file_identity.h"
#include "ghumvee/platform/base/read_file.h"
#include "policies/path_names.h"

namespace tandem::lockstep {
namespace {

// Two paths, and then an open_how.
constexpr size_t kStagedPaths = 2;
using StagingRoom = std::array<char, kStagedPaths * PATH_MAX + sizeof(open_how)>;

bool is_in_procfs(const std::string& path) {
  struct statfs filesystem {};
  const UniqueFd file = try_to_open(path, O_PATH | O_NOFOLLOW);
  return fstatfs(file.get(), &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

// The folder, which is empty or ends with a slash, and the name in it. A path that can only mean a
// folder has the name ".".
std::pair<std::string, std::string> split(const Way& way) {
  const size_t last = way.names_entry ? way.path.find_last_not_of('/') : way.path.size() - 1;
  const size_t start = way.path.rfind('/', last) + 1;
  const std::string name = way.path.substr(start);
  const std::string bare = name.substr(0, name.find('/'));
  if (bare.empty() || bare == "." || bare == "..") return {way.path + '/', "."};
  return {way.path.substr(0, start), name};
}

// Takes `prefix` and a number off the start of the text. Gives 0 if it does not start so.
pid_t take_pid(std::string_view& text, std::string_view prefix) {
  pid_t pid = 0;
  if (!text.starts_with(prefix)) return 0;
  const char* end = std::from_chars(text.begin() + prefix.size(), text.end(), pid).ptr;
  if (pid != 0) text = {end, text.end()};
  return pid;
}

}  // namespace

Way Resolver::way_at(size_t position) const {
  const broker::Capture& call = judge_.call;
  const broker::Input* input = call.input_of(position);
  if (input == nullptr || input->faulted) throw Failure{EFAULT};
  const std::string_view text(reinterpret_cast<const char*>(input->data), input->size);
  if (!text.ends_with('\0')) throw Failure{ENAMETOOLONG};
  const bool has_start = position > 0 && call.row->args.at(position - 1).kind == broker::Kind::Fd;
  return {has_start ? static_cast<int>(call.compared.at(position - 1)) : AT_FDCWD,
          std::string(text.substr(0, text.find('\0')))};
}

// ghumvee follows the links at the end, since the kernel does not tell where a dangling one leads.
Place Resolver::find(Way way) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links <= kMostLinks; ++links) {
    if (way.path.empty()) throw Failure{ENOENT};
    const auto [folder_path, name] = split(way);
    const int folder =
        hold({.start = way.start, .path = folder_path + '.', .resolve = way.resolve});
    Place place = entry_in(folder, name);
    if (!way.follows || !place.status || !S_ISLNK(place.status->st_mode) || name.ends_with('/'))
      return place;
    if ((way.resolve & RESOLVE_NO_SYMLINKS) != 0) break;
    check_link(folder, *place.status);
    const std::string link = tracee_.descriptor_path(folder) + '/' + name;
    const bool is_kernels = is_in_procfs(link);
    const std::string target = read_link(link);
    close(folder);
    // The text of such a link does not say where it leads.
    if (is_kernels) {
      const std::optional<Place> held = place_of(hold(way));
      return held ? *held : throw Failure{EACCES};
    }
    // If it has no text, it has just been replaced, and so it is looked at again.
    if (!target.empty()) way.path = target.starts_with('/') ? target : folder_path + target;
  }
  throw Failure{ELOOP};
}

Place Resolver::entry_in(int folder, const std::string& name) const {
  const std::string link = tracee_.descriptor_path(folder);
  const std::string bare = name.substr(0, name.find('/'));
  std::string path = facts_behind(link).path;
  if (bare != ".") path += path == "/" ? bare : '/' + bare;
  Place place{folder, name, false, std::nullopt, facts_for(path)};
  const UniqueFd own_copy = try_to_open(link, O_PATH);
  if (fstatat(own_copy.get(), bare.c_str(), &place.status.emplace(), AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno != ENOENT) throw Failure{errno};
    place.status.reset();
  }
  return place;
}

// The kernel's own reasons not to follow a link.
void Resolver::check_link(int folder, const struct stat& link) const {
  constexpr int kMountedWithoutLinks = 0x2000;  // ST_NOSYMFOLLOW
  constexpr mode_t kOpenToAll = S_ISVTX | S_IWOTH;
  const std::string path = tracee_.descriptor_path(folder);
  struct statfs filesystem {};
  if (statfs(path.c_str(), &filesystem) == 0 && (filesystem.f_flags & kMountedWithoutLinks) != 0)
    throw Failure{ELOOP};
  const std::optional<struct stat> parent = status_at(path);
  if (!parent || (parent->st_mode & kOpenToAll) != kOpenToAll || parent->st_uid == link.st_uid)
    return;
  // No user has the id -1, so this only asks.
  if (tracee_.call(SYS_setfsuid, {UINT32_MAX}) != link.st_uid &&
      !read_file("/proc/sys/fs/protected_symlinks").starts_with('0'))
    throw Failure{EACCES};
}

int Resolver::hold(const Way& way, uint64_t flags) {
  // The arguments of an exec may reach this far.
  const auto before = tracee_.memory().load<StagingRoom>(room());
  const open_how how{flags | O_CLOEXEC | (way.follows ? 0 : O_NOFOLLOW), 0, way.resolve};
  const int64_t fd = tracee_.call(
      SYS_openat2, {static_cast<uint64_t>(way.start), stage(way.path), stage(how), sizeof how});
  tracee_.memory().store(room(), before);
  if (tracee_.is_known_gone()) throw Failure{ESRCH};
  if (broker::is_error(fd)) throw Failure{static_cast<int>(-fd)};
  return held_.emplace_back(fd);
}

int Resolver::make_way(int held) {
  const auto low = static_cast<uint64_t>(held);
  const int64_t high = tracee_.call(SYS_fcntl, {low, F_DUPFD_CLOEXEC, low + 1});
  if (broker::is_error(high)) throw Failure{EMFILE};
  close(held);
  return held_.emplace_back(high);
}

void Resolver::close(int held) {
  tracee_.call(SYS_close, {static_cast<uint64_t>(held)});
  std::erase(held_, held);
}

void Resolver::let_go() {
  while (!held_.empty()) close(held_.back());
}

std::optional<Place> Resolver::place_of(int fd) const {
  if (!is_in_procfs(tracee_.proc_path("root/proc"))) return std::nullopt;
  const std::string link = tracee_.descriptor_path(fd);
  return Place{fd, fmt::format("/proc/thread-self/fd/{}", fd), true, status_at(link),
               facts_behind(link)};
}

Facts Resolver::facts_behind(const std::string& link) const {
  std::string path = policies::name_behind(link);
  // The kernel gives no name that is longer than PATH_MAX, and such a file cannot be judged.
  if (path.empty()) throw Failure{status_at(link) ? ENAMETOOLONG : EBADF};
  return facts_for(std::move(path));
}

Facts Resolver::facts_for(std::string path) const {
  Facts facts{std::move(path)};
  std::string_view rest = facts.path;
  const std::optional<tasks::TwinRef> owner =
      judge_.world.find(tasks::RealPid{take_pid(rest, "/proc/")});
  if (!owner || owner->twin->process != judge_.twin.process) return facts;
  take_pid(rest, "/task/");
  facts.own_path = fmt::format("{}{}", policies::kOwnProcFolder, rest);
  return facts;
}

// IP-MON stages from the start of the scratch memory, and what faults at its end.
uint64_t Resolver::room() const {
  const Task& task = judge_.task;
  const broker::Span scratch = task.process.space->hidden.scratch(judge_.twin, task.slot);
  return scratch.start + broker::align_down(scratch.size / 2, broker::kPageBytes);
}

uint64_t Resolver::stage(const std::string& path, size_t ordinal) {
  if (path.size() >= PATH_MAX) throw Failure{ENAMETOOLONG};
  const uint64_t address = room() + ordinal * PATH_MAX;
  if (tracee_.memory().write(address, path.c_str(), path.size() + 1) <= path.size())
    throw Failure{EFAULT};
  return address;
}

uint64_t Resolver::stage(const open_how& how) {
  const uint64_t address = room() + kStagedPaths * PATH_MAX;
  if (!tracee_.memory().store(address, how)) throw Failure{EFAULT};
  return address;
}

}  // namespace tandem::lockstep
