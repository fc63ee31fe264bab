#include "ghumvee/features/operations/refused_accept.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>

#include "broker/call_table.h"
#include "broker/codec.h"
#include "broker/results.h"
#include "ghumvee/core/tasks/sockets.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::operations {
namespace {

using tasks::Task;

struct Refusals {
  uint32_t count = 0;
  std::map<int, bool> is_edge_triggered;  // By listener, since a large epoll set is slow to read.
};

// What an epoll set holds is not in its call, so any such wait counts.
bool waits_for(const broker::EnteredCall& call, int fd) {
  for (size_t position = 0; position < call.row->arg_count; ++position) {
    const broker::Kind kind = call.row->args.at(position).kind;
    if (kind == broker::Kind::EpollEvents) return true;
    for (const broker::Piece& piece : call.arguments.at(position).pieces) {
      if (kind == broker::Kind::FdSet &&
          (broker::read_as<uint8_t>(piece.bytes, fd / 8) >> fd % 8 & 1U) != 0)
        return true;
      for (size_t at = 0; kind == broker::Kind::PollFds && at < piece.bytes.size();
           at += sizeof(pollfd)) {
        if (broker::read_as<pollfd>(piece.bytes, at).fd == fd) return true;
      }
    }
  }
  return false;
}

bool has_polled(const Task& task, int listener) {
  const tasks::Domain& stream = *task.stream();
  const std::vector<tasks::RecordView> records = stream.history(stream.head(), broker::kMiB / 4);
  return std::any_of(records.rbegin(), records.rend(), [&](const tasks::RecordView& record) {
    const broker::RecordHeader& header = record.header;
    const broker::Row& row = broker::rows()[header.row % broker::rows().size()];
    return header.task == task.id && header.type == broker::RecordType::Enter &&
           row.call_class == broker::Class::Poll &&
           waits_for(broker::parse_enter(row, record.payload), listener);
  });
}

bool is_edge_triggered(const Task& task, int listener) {
  const tracee::Tracee& leader = task.leader().tracee;
  const std::string entry = fmt::format("tfd: {:8} events:", listener);
  return std::ranges::any_of(descriptors_in(leader.proc_path("fd")), [&](int fd) {
    if (read_link(leader.descriptor_path(fd)) != "anon_inode:[eventpoll]") return false;
    const std::string set = read_file(leader.proc_path(fmt::format("fdinfo/{}", fd)));
    const size_t at = set.find(entry);
    return at != std::string::npos &&
           (std::strtoul(&set[at + entry.size()], nullptr, 16) & EPOLLET) != 0;
  });
}

}  // namespace

int64_t result_of_refused_accept(Task& task, int listener) {
  // One that was told of a waiting connection must not be left to block.
  if ((fcntl(tasks::copy_socket(task, listener).get(), F_GETFL) & O_NONBLOCK) == 0)
    return has_polled(task, listener) ? -ECONNABORTED : broker::kRestartAlways;

  // A flood must not keep the program from its other clients, and only EAGAIN is sure to end its
  // loop. But after that no edge would come for the connections that still wait.
  constexpr uint32_t kRefusalsForOneTurn = 4;
  Refusals& refusals = task.attached.of<Refusals>();
  if (++refusals.count % kRefusalsForOneTurn != 0) return broker::kRestartAlways;
  const auto [entry, is_new] = refusals.is_edge_triggered.try_emplace(listener);
  if (is_new) entry->second = is_edge_triggered(task, listener);
  return entry->second ? -ECONNABORTED : -EAGAIN;
}

}  // namespace tandem::operations
