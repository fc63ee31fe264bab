// The calls that meet a backlog: the courier's, and those in lockstep.
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <future>
#include <vector>

#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/features/delivery/backlogs.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/descriptors.h"
#include "ghumvee/platform/tracee/stop.h"

namespace tandem::delivery {
namespace {

using courier::Report;
using tracee::RealPid;

// The kernel keeps a closed descriptor in its epoll sets for as long as any copy of it is open.
// This takes the thread's descriptor `fd`, of which `copy` is ghumvee's copy, out of all of them.
// False if it could not.
bool remove_from_epoll_sets(tracee::RealPid process, tracee::RealPid thread, int fd, int copy) {
  std::vector<UniqueFd> sets;
  const std::string folder = fmt::format("/proc/{}/fd/", raw(thread));
  for (const int set : descriptors_in(folder)) {
    if (read_link(folder + std::to_string(set)) == "anon_inode:[eventpoll]")
      sets.push_back(tracee::copy_descriptor(process, thread, set));
  }
  if (sets.empty()) return true;

  // A set knows an entry by its file and its number. So a thread with a table of its own gives the
  // copy the number that the program has for it.
  const auto remove = [&] {
    if (unshare(CLONE_FILES) != 0) return false;
    std::vector<int> numbers;
    numbers.reserve(sets.size());
    for (const UniqueFd& set : sets) numbers.push_back(set.get() == fd ? dup(fd) : set.get());
    return dup2(copy, fd) == fd && std::ranges::all_of(numbers, [fd](int set) {
             return epoll_ctl(set, EPOLL_CTL_DEL, fd, nullptr) == 0 || errno == ENOENT;
           });
  };
  return std::async(std::launch::async, remove).get();
}

Backlogs::Socket socket_of(const tracee::Tracee& holder, uint64_t fd) {
  return socket_behind(holder.descriptor_path(fd));
}

void before_close(Backlogs& backlogs, RealPid process, const tracee::Tracee& holder, uint64_t fd) {
  const Backlogs::Socket socket = socket_of(holder, fd);
  if (backlogs.note_close(socket) &&
      !remove_from_epoll_sets(process, holder.tid(), static_cast<int>(fd),
                              backlogs.descriptor_of(socket))) {
    backlogs.cut(socket, "the program has closed it, and it could not be taken out of epoll");
  }
}

void before_close_of_range(Backlogs& backlogs, const space::Twin& leader, uint32_t first,
                           uint32_t last) {
  for (const uint32_t fd : descriptors_in(leader.tracee.proc_path("fd"))) {
    if (first <= fd && fd <= last) before_close(backlogs, leader.process, leader.tracee, fd);
  }
}

UniqueFd copy_from(const space::Companion& courier, uint64_t fd) {
  UniqueFd copy = courier.copy_descriptor(static_cast<int>(fd));
  if (!copy) throw_if_exhausted("keep output that a socket has not taken");
  return copy;
}

std::string read_part(const UniqueFd& file, uint64_t offset, uint64_t size) {
  std::string bytes(size, '\0');
  bytes.resize(
      std::max<ssize_t>(pread(file.get(), bytes.data(), size, static_cast<off_t>(offset)), 0));
  return bytes;
}

bool would_wait(const Backlogs& backlogs, Backlogs::Socket socket, const broker::Capture& call) {
  return (fcntl(backlogs.descriptor_of(socket), F_GETFL) & O_NONBLOCK) == 0 &&
         (call.row->word(broker::Role::MessageFlags, call.compared) & MSG_DONTWAIT) == 0;
}

}  // namespace

int64_t answer_report(Backlogs& backlogs, space::Companion& courier, Report report,
                      const broker::Arguments& arguments) {
  const uint64_t fd = arguments[0];
  switch (report) {
    case Report::KeepBytes: {
      std::string bytes(arguments[2], '\0');
      bytes.resize(courier.tracee.memory().read(arguments[1], bytes.data(), bytes.size()));
      backlogs.keep(copy_from(courier, fd), bytes, bytes.size() < arguments[2]);
      return 0;
    }
    case Report::KeepFilePart: {
      // If the file has shrunk, the connection ends, as the program would have had it end.
      const std::string bytes =
          read_part(copy_from(courier, arguments[1]), arguments[2], arguments[3]);
      backlogs.keep(copy_from(courier, fd), bytes, bytes.size() < arguments[3]);
      return 0;
    }
    case Report::IsBehind: return backlogs.is_behind(socket_of(courier.tracee, fd)) ? 1 : 0;
    case Report::PutOffEnd: return backlogs.put_off_end(socket_of(courier.tracee, fd)) ? 1 : 0;
    default: before_close(backlogs, courier.pid(), courier.tracee, fd); return 0;
  }
}

loop::Co<std::optional<int64_t>> respect_backlogs(Backlogs& backlogs, tasks::Task& task,
                                                  const broker::Capture& call) {
  const space::Twin& leader = task.leader();
  const broker::Row& row = *call.row;
  const broker::Arguments& arguments = call.compared;
  if (row.call_class == broker::Class::Write) {
    const Backlogs::Socket socket =
        socket_of(leader.tracee, row.word(broker::Role::Target, arguments));
    if (!backlogs.is_behind(socket)) co_return std::nullopt;
    if (!would_wait(backlogs, socket, call)) co_return -EAGAIN;
    co_return co_await lockstep::start_over(task, [&] { return !backlogs.has(socket); });
  }
  if (row.carried == broker::Carried::Shutdown &&
      (arguments[1] == SHUT_WR || arguments[1] == SHUT_RDWR)) {
    const Backlogs::Socket socket = socket_of(leader.tracee, arguments[0]);
    if (!backlogs.put_off_end(socket)) co_return std::nullopt;
    if (arguments[1] == SHUT_RDWR) shutdown(backlogs.descriptor_of(socket), SHUT_RD);
    co_return 0;
  }
  if (row.effect == broker::Effect::Closes)
    before_close(backlogs, leader.process, leader.tracee, arguments[0]);
  if (row.effect == broker::Effect::Replaces && arguments[0] != arguments[1])
    before_close(backlogs, leader.process, leader.tracee, arguments[1]);
  if (row.effect == broker::Effect::ClosesRange)
    before_close_of_range(backlogs, leader, arguments[0], arguments[1]);
  co_return std::nullopt;
}

}  // namespace tandem::delivery
