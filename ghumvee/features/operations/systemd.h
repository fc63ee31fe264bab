// systemd's protocols, which name the process that it started: tandem, not the program.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/base/unix_address.h"

namespace tandem::operations {

// Those of systemd's variables that name this process, such as LISTEN_PID.
std::vector<std::string> pid_variables();
// Makes them name this process, which is a child of that one.
void claim_pid_variables(const std::vector<std::string>& names);
bool is_socket_activated();

// Stands between the program and NOTIFY_SOCKET, so that tandem stays the service's main process
// when the leader changes or the replicas are restarted. Without that variable it does nothing.
class Notifier {
 public:
  // Changes NOTIFY_SOCKET in the environment. Throws Error.
  Notifier();

  [[nodiscard]] bool is_active() const { return manager_.has_value(); }
  [[nodiscard]] int descriptor() const { return socket_.get(); }  // Of what `relay` reads.
  [[nodiscard]] bool has_unsent() const { return !unsent_.empty(); }
  [[nodiscard]] bool has_heard_ready() const { return has_heard_ready_; }

  void send(std::string text, std::vector<UniqueFd> descriptors = {});
  // Sends what systemd had no room for.
  void flush();
  // Passes on what the program has sent, and drops what others have.
  void relay(const std::function<bool(pid_t sender)>& is_program);
  // Feeds the watchdog, until the program takes that over.
  void look();
  void forget_program() { has_heard_ready_ = has_heard_watchdog_ = false; }

 private:
  struct Message {
    std::string text;
    std::vector<UniqueFd> descriptors;
    pid_t sender = 0;
  };

  [[nodiscard]] std::optional<Message> receive() const;
  [[nodiscard]] bool try_to_send(const Message& message) const;
  void pass_on(Message message);

  std::optional<UnixAddress> manager_;
  UniqueFd socket_;
  std::deque<Message> unsent_;
  std::chrono::microseconds watchdog_interval_{};
  std::chrono::steady_clock::time_point next_feed_;
  bool has_heard_ready_ = false;
  bool has_heard_watchdog_ = false;
};

}  // namespace tandem::operations
