// Promised bytes that a socket has not taken. ghumvee keeps them, with its own copy of the socket,
// so they outlast a close, an exec, the process and its leader, and the courier never has to wait.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "broker/courier/host.h"
#include "broker/post.h"
#include "ghumvee/core/space/companion.h"
#include "ghumvee/core/tasks/task.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/loop/event_loop.h"

namespace tandem::delivery {

class Backlogs {
 public:
  using Clock = std::chrono::steady_clock;
  using Socket = ino_t;

  static constexpr uint64_t kMostBytesOfOne = 16 * broker::kMiB;
  static constexpr uint64_t kMostBytes = 512 * broker::kMiB;

  struct Hooks {
    std::function<void()> on_change;                  // A backlog has come or gone.
    std::function<void(const std::string&)> on_loss;  // Its connection has been cut, and why.
  };

  Backlogs(loop::EventLoop& loop, Hooks hooks) : loop_(loop), hooks_(std::move(hooks)) {}

  [[nodiscard]] bool empty() const { return backlogs_.empty(); }
  [[nodiscard]] bool has(Socket socket) const { return backlogs_.contains(socket); }
  [[nodiscard]] int descriptor_of(Socket socket) const { return backlogs_.at(socket).socket.get(); }
  void publish(broker::Ledger& ledger) const;

  // With `is_cut_short`, the rest of the promise cannot be had, so the connection ends after these.
  void keep(UniqueFd socket, std::string_view bytes, bool is_cut_short);
  // Each tries to send the socket's backlog first, and is true if some of it is left.
  bool is_behind(Socket socket);
  bool put_off_end(Socket socket);
  // The program closes the socket, so its peer now has only so long to take the rest.
  bool note_close(Socket socket);
  void cut(Socket socket, const std::string& why);

  // Cuts the connections that the program has closed, and whose peers have long taken nothing.
  void expire(Clock::time_point now);
  // The same as `note_close` for all sockets but those that `is_held`.
  void note_closes(const std::function<bool(Socket)>& is_held);
  // Before tandem ends. It waits only while some peer takes bytes.
  void finish();

 private:
  struct Backlog {
    UniqueFd socket;
    std::string bytes{};
    std::optional<int> shutdown{};  // How, after the last byte.
    bool is_cut_short = false;
    bool is_closed = false;
    Clock::time_point moved_at = Clock::now();
  };

  void prepare();
  [[nodiscard]] bool has_room_for(const Backlog& backlog, size_t size) const;
  // False if none came in time.
  bool send_ready(int timeout_ms);
  void remove(Socket socket);

  loop::EventLoop& loop_;
  Hooks hooks_;
  std::map<Socket, Backlog> backlogs_;
  uint64_t bytes_ = 0;
  rlimit descriptor_limit_{};
  UniqueFd epoll_;  // Made with the first backlog.
  std::optional<loop::ReadableWatch> watch_;
};

// The inode behind a link of /proc/PID/fd, or 0 if it is no socket.
Backlogs::Socket socket_behind(const std::string& link);

// For a courier that has stopped with a report about a backlog.
int64_t answer_report(Backlogs& backlogs, space::Companion& courier, courier::Report report,
                      const broker::Arguments& arguments);

// Keeps a lockstep call from overtaking a backlog. An answer takes the place of the call.
loop::Co<std::optional<int64_t>> respect_backlogs(Backlogs& backlogs, tasks::Task& task,
                                                  const broker::Capture& call);

}  // namespace tandem::delivery
