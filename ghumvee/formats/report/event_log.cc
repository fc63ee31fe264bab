#include "ghumvee/formats/report/event_log.h"

#include <fmt/core.h>
#include <syslog.h>

#include <cerrno>

#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/unix_address.h"

namespace tandem::report {
namespace {

constexpr size_t kLatestEvents = 20;
constexpr size_t kLongestKeptEvent = 128U << 10U;

std::string kept_form(const std::string& line) {
  if (line.size() <= kLongestKeptEvent) return line;
  const std::string_view name = name_in(line);
  return std::string(line.data(), name.data() + name.size()) + R"(","too_large":true})";
}

int severity_of(std::string_view event) {
  if (event == "divergence" || event == "eviction" || event == "failover" || event == "containment")
    return LOG_ERR;
  return event == "start" || event == "exit" || event == "control" ? LOG_INFO : LOG_WARNING;
}

// Not syslog(3), which waits for a daemon that is stuck. Each message names the address, so a
// daemon that has been restarted gets it.
Backlog::Writer datagrams_to(const UnixAddress& address, int socket) {
  return [address, socket](std::string_view& message) {
    const bool is_sent = sendto(socket, message.data(), message.size(), MSG_NOSIGNAL, address.get(),
                                address.size()) >= 0;
    if (!is_sent && errno != EMSGSIZE) return errno;
    message = {};
    return 0;
  };
}

}  // namespace

EventLog::EventLog(const std::string& file, const std::string& syslog_socket)
    : file_("events", file, OutputFile::Mode::Append) {
  if (syslog_socket.empty()) return;
  const std::string name = "the syslog socket " + printable(syslog_socket);
  const UnixAddress address(syslog_socket);
  syslog_socket_ = UniqueFd(
      checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open " + name));
  checked(connect(syslog_socket_.get(), address.get(), address.size()), "open " + name);
  syslog_.emplace(name, datagrams_to(address, syslog_socket_.get()));
}

void EventLog::write_line(const std::string& line) {
  const std::string name(name_in(line));
  ++counts_[name];
  if (latest_.size() == kLatestEvents) latest_.pop_front();
  latest_.push_back(kept_form(line));
  file_.write_line(line);
  if (syslog_)
    syslog_->add(fmt::format("<{}>tandem[{}]: {}", LOG_DAEMON | severity_of(name), getpid(), line));
  if (on_event) on_event(name, line);
}

void EventLog::flush() {
  file_.backlog().flush();
  if (syslog_) syslog_->flush();
  const bool has_room = file_.backlog().is_empty() && (!syslog_ || syslog_->is_empty());
  if (!has_room || lost() == reported_losses_) return;
  const uint64_t count = lost() - std::exchange(reported_losses_, lost());
  write_line(warning_event("events-lost", fmt::format("{} events could not be written", count)));
}

uint64_t EventLog::lost() { return file_.backlog().lost() + (syslog_ ? syslog_->lost() : 0); }

}  // namespace tandem::report
