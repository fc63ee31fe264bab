#include "ghumvee/features/recovery/descriptors.h"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <set>
#include <sstream>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/descriptors.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::recovery {
namespace {

using Numbers = std::set<int>;

// "lock: 1: POSIX  ADVISORY  WRITE 1234 fd:01:5678 0 EOF"
std::optional<struct flock> lock_on(std::string_view line) {
  std::istringstream text{std::string(line)};
  const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
  if (words.size() != 9 || words[0] != "lock:" || words[2] != "POSIX") return std::nullopt;
  struct flock range {};
  range.l_type = words[4] == "WRITE" ? F_WRLCK : F_RDLCK;
  range.l_start = std::stoll(words[7]);
  range.l_len = words[8] == "EOF" ? 0 : std::stoll(words[8]) - range.l_start + 1;
  return range;
}

// "tfd: 5 events: 19 data: 5 pos:0 ..."
std::optional<Claims::Watch> watch_on(int epoll_fd, std::string_view line) {
  if (!line.starts_with("tfd:")) return std::nullopt;
  std::istringstream text{std::string(line)};
  std::string label;
  int fd = -1;
  uint32_t events = 0;
  uint64_t data = 0;
  text >> label >> fd >> label >> std::hex >> events >> label >> data;
  return Claims::Watch{epoll_fd, fd, {events, {.u64 = data}}};
}

// A new descriptor gets the lowest free number. So they are sent in order, with a filler for each
// gap, which costs far fewer calls than moving each one.
class Transfer {
 public:
  Transfer(const space::Companion& keeper, tracee::RealPid former_process,
           const tasks::PidAliases& former_pids, const Heir& heir)
      : keeper_(keeper), former_process_(former_process), former_pids_(former_pids), heir_(heir) {
    while (numbers_.contains(socket_)) ++socket_;
  }

  Claims run() {
    // The program may have lowered its limit below descriptors that it holds.
    const pid_t pid = raw(heir_.twin.process);
    rlimit own{};
    prlimit(pid, RLIMIT_NOFILE, nullptr, &own);
    const rlimit raised{own.rlim_max, own.rlim_max};
    prlimit(pid, RLIMIT_NOFILE, &raised, nullptr);

    if (socket_ != tracee::kBorrowingFd) {
      heir_.require(SYS_dup2, {tracee::kBorrowingFd, uint64_t(socket_)},
                    "make room for descriptors");
      heir_.call(SYS_close, {tracee::kBorrowingFd});
    }
    for (int fd = 0; !numbers_.empty() && fd <= *numbers_.rbegin(); ++fd) {
      if (fd != socket_) add(fd);
    }
    send();
    close_gaps();

    prlimit(pid, RLIMIT_NOFILE, &own, nullptr);
    std::erase_if(claims_.signal_watches,
                  [this](const Claims::Watch& watch) { return !signalfds_.contains(watch.fd); });
    return std::move(claims_);
  }

 private:
  void add(int fd) {
    if (batch_.size() == tracee::kMostLentAtOnce) send();
    if (!numbers_.contains(fd)) return batch_.push_back(filler_.get());
    UniqueFd file = keeper_.copy_descriptor(fd);
    if (!file) throw_errno("take a descriptor from the former leader");
    const int flags = inspect(fd, file);
    if (((flags & O_CLOEXEC) != 0) != closes_on_exec_) {
      send();
      closes_on_exec_ = !closes_on_exec_;
    }
    batch_.push_back(files_.emplace_back(reopened_if_own(std::move(file), flags)).get());
  }

  // Returns its flags.
  int inspect(int fd, const UniqueFd& file) {
    int flags = 0;
    const std::string info = read_file(keeper_.tracee.proc_path(fmt::format("fdinfo/{}", fd)));
    for (const std::string_view line : tracee::lines_of(info)) {
      if (line.starts_with("flags:")) flags = std::stoi(std::string(line.substr(6)), nullptr, 8);
      if (line.starts_with("sigmask:")) signalfds_.insert(fd);
      if (const auto range = lock_on(line)) claims_.locks.push_back({fd, *range});
      if (const auto watch = watch_on(fd, line)) claims_.signal_watches.push_back(*watch);
    }
    if (f_owner_ex owner{}; fcntl(file.get(), F_GETOWN_EX, &owner) == 0 && owner.pid != 0) {
      owner.pid = former_pids_.to_visible(owner.pid);
      claims_.owners.push_back({fd, owner});
    }
    return flags;
  }

  // A file of /proc/self would stand for a dead process.
  [[nodiscard]] UniqueFd reopened_if_own(UniqueFd file, int flags) const {
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size != 0)
      return file;
    const std::string folder = fmt::format("/proc/{}/", raw(former_process_));
    const std::string path = read_link(link_to(file.get()));
    if (!path.starts_with(folder) || (flags & O_ACCMODE) != O_RDONLY) return file;
    const std::string heirs =
        fmt::format("/proc/{}/{}", raw(heir_.twin.process), path.substr(folder.size()));
    UniqueFd own(open(heirs.c_str(), O_RDONLY | O_CLOEXEC));
    if (own) lseek(own.get(), lseek(file.get(), 0, SEEK_CUR), SEEK_SET);
    return own ? std::move(own) : std::move(file);
  }

  void send() {
    if (!batch_.empty() && !heir_.twin.tracee.is_known_gone()) {
      space::require(
          heir_.twin,
          tracee::lend_descriptors(heir_.twin.replica.lending_socket.get(), batch_,
                                   heir_.twin.tracee, socket_, heir_.page, closes_on_exec_),
          "receive the former leader's descriptors");
    }
    batch_.clear();
    files_.clear();
  }

  void close_gaps() const {
    uint64_t next = 0;
    for (const uint64_t fd : numbers_) {
      if (fd > next) heir_.call(SYS_close_range, {next, fd - 1});
      next = fd + 1;
    }
    heir_.call(SYS_close_range, {next, ~0U});
  }

  const space::Companion& keeper_;
  tracee::RealPid former_process_;
  const tasks::PidAliases& former_pids_;
  const Heir& heir_;
  Numbers numbers_ = descriptors_in(keeper_.tracee.proc_path("fd"));
  Numbers signalfds_;
  int socket_ = 0;  // Where the heir receives: the first number that the program does not use.
  UniqueFd filler_{checked(eventfd(0, EFD_CLOEXEC), "create a descriptor")};
  std::vector<int> batch_;
  std::vector<UniqueFd> files_;
  bool closes_on_exec_ = false;
  Claims claims_;
};

}  // namespace

Claims copy_descriptors(const space::Companion& keeper, tracee::RealPid former_process,
                        const tasks::PidAliases& former_pids, const Heir& heir) {
  return Transfer(keeper, former_process, former_pids, heir).run();
}

void move_claims(const Claims& claims, space::Companion& keeper, const tasks::PidAliases& pids,
                 const Heir& heir) {
  keeper.tracee.call(SYS_close_range, {0, ~0U});
  for (const auto& [fd, range] : claims.locks)
    heir.require(SYS_fcntl, {uint64_t(fd), F_SETLK, heir.put(range)}, "take over a file lock");
  for (auto [fd, owner] : claims.owners) {
    owner.pid = pids.to_real(owner.pid);
    heir.call(SYS_fcntl, {uint64_t(fd), F_SETOWN_EX, heir.put(owner)});
  }
  for (const auto& [epoll_fd, fd, event] : claims.signal_watches) {
    for (const uint64_t operation : {EPOLL_CTL_DEL, EPOLL_CTL_ADD})
      heir.call(SYS_epoll_ctl, {uint64_t(epoll_fd), operation, uint64_t(fd), heir.put(event)});
  }
}

}  // namespace tandem::recovery
