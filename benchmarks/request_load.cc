// request_load redis|memcached|beanstalkd PORT CONNECTIONS SECONDS [PAUSE_MS]
//
// What wrk is for HTTP: keeps one request in flight on each loopback connection, checks every
// reply, and prints one line of JSON. Timing starts at the line "connected", when each connection
// has had a first reply. With PAUSE_MS, a connection waits that long before its next request.
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <span>
#include <vector>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kSilenceLimit{10};

// A request, and the right reply. A '#' in the reply stands for a number that the server chooses.
struct Exchange {
  std::string request;
  std::string reply;
};

struct Progress {
  size_t client = 0;
  size_t step = 0;
  std::string number;  // What the last '#' stood for.
};

using Protocol = Exchange (*)(const Progress&);

Exchange redis(const Progress& at) {
  const std::string value = fmt::format("{:032}", at.step / 2);
  if (at.step % 2 == 0) return {fmt::format("SET key{} {}\r\n", at.client, value), "+OK\r\n"};
  return {fmt::format("GET key{}\r\n", at.client), fmt::format("$32\r\n{}\r\n", value)};
}

Exchange memcached(const Progress& at) {
  const std::string value = fmt::format("{:032}", at.step / 2);
  if (at.step % 2 == 0) {
    return {fmt::format("set key{} 0 0 32\r\n{}\r\n", at.client, value), "STORED\r\n"};
  }
  return {fmt::format("get key{}\r\n", at.client),
          fmt::format("VALUE key{} 0 32\r\n{}\r\nEND\r\n", at.client, value)};
}

// A client may reserve the job of another, so all jobs have the same body.
Exchange beanstalkd(const Progress& at) {
  switch (at.step % 3) {
    case 0: return {"put 0 0 60 8\r\njob body\r\n", "INSERTED #\r\n"};
    case 1: return {"reserve\r\n", "RESERVED # 8\r\njob body\r\n"};
    default: return {fmt::format("delete {}\r\n", at.number), "DELETED\r\n"};
  }
}

Protocol protocol_named(std::string_view name) {
  if (name == "redis") return redis;
  if (name == "memcached") return memcached;
  if (name == "beanstalkd") return beanstalkd;
  throw Error(fmt::format("unknown protocol {}", name));
}

class Client {
 public:
  Client(Protocol protocol, uint16_t port, size_t index)
      : protocol_(protocol),
        socket_(checked(socket(AF_INET, SOCK_STREAM, 0), "make a socket")),
        progress_{index, 0, {}} {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    checked(connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  }

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] Clock::time_point asked_at() const { return asked_at_; }

  void ask() {
    exchange_ = protocol_(progress_);
    ++progress_.step;
    received_.clear();
    asked_at_ = Clock::now();
    checked(send(fd(), exchange_.request.data(), exchange_.request.size(), MSG_NOSIGNAL), "send");
  }

  // Whether the reply is complete.
  bool receive() {
    std::array<char, 256> buffer{};
    const ssize_t count = checked(read(fd(), buffer.data(), buffer.size()), "receive");
    if (count == 0) throw Error("the server closed a connection");
    received_.append(buffer.data(), count);
    return lines_in(received_) >= lines_in(exchange_.reply);
  }

  bool reply_is_right() {
    if (const size_t at = exchange_.reply.find('#'); at < received_.size()) {
      progress_.number = received_.substr(at, received_.find_first_not_of("0123456789", at) - at);
      exchange_.reply.replace(at, 1, progress_.number);
    }
    return received_ == exchange_.reply;
  }

 private:
  static long lines_in(std::string_view text) { return std::count(text.begin(), text.end(), '\n'); }

  Protocol protocol_;
  UniqueFd socket_;
  Progress progress_;
  Exchange exchange_;
  std::string received_;
  Clock::time_point asked_at_;
};

struct Tally {
  std::vector<Clock::duration> latencies;
  size_t failed = 0;

  double percentile_us(size_t percent) {
    const auto nth = latencies.begin() + static_cast<long>(latencies.size() * percent / 100);
    std::nth_element(latencies.begin(), nth, latencies.end());
    return std::chrono::duration<double, std::micro>(*nth).count();
  }
};

class Driver {
 public:
  Driver(std::span<Client> clients, Clock::duration pause) : clients_(clients), pause_(pause) {
    for (Client& client : clients) {
      epoll_event interest{EPOLLIN, {.ptr = &client}};
      checked(epoll_ctl(poller_.get(), EPOLL_CTL_ADD, client.fd(), &interest), "watch a client");
    }
  }

  // Every request gets its reply, also those that are in flight at the deadline.
  void drive(Clock::time_point deadline, Tally& tally) {
    for (Client& client : clients_) client.ask();
    for (size_t active = clients_.size(); active > 0;) {
      for (const epoll_event& event : await_replies()) {
        Client& client = *static_cast<Client*>(event.data.ptr);
        if (!client.receive()) continue;
        const auto now = Clock::now();
        tally.latencies.push_back(now - client.asked_at());
        if (!client.reply_is_right()) ++tally.failed;
        if (now < deadline) {
          pausing_.push_back({&client, now + pause_});
        } else {
          --active;
        }
        resume_due(now);
      }
      resume_due(Clock::now());
    }
  }

 private:
  struct Pause {
    Client* client;
    Clock::time_point until;
  };

  std::span<epoll_event> await_replies() {
    const Clock::duration limit =
        pausing_.empty() ? kSilenceLimit : std::max(pausing_.front().until - Clock::now(), {});
    const timespec timeout{limit / 1s, limit % 1s / 1ns};
    const int count = checked(
        epoll_pwait2(poller_.get(), events_.data(), events_.size(), &timeout, nullptr), "wait");
    if (count == 0 && pausing_.empty()) throw Error("the server does not reply");
    return std::span(events_).first(count);
  }

  void resume_due(Clock::time_point now) {
    for (; !pausing_.empty() && pausing_.front().until <= now; pausing_.pop_front()) {
      pausing_.front().client->ask();
    }
  }

  std::span<Client> clients_;
  Clock::duration pause_;
  UniqueFd poller_{checked(epoll_create1(0), "make an epoll set")};
  std::array<epoll_event, 64> events_{};
  std::deque<Pause> pausing_;
};

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 4 || arguments.size() > 5 || std::stoi(arguments[2]) < 1) {
    throw Error(
        "usage: request_load redis|memcached|beanstalkd PORT CONNECTIONS SECONDS [PAUSE_MS]");
  }
  std::vector<Client> clients;
  while (clients.size() < std::stoul(arguments[2])) {
    clients.emplace_back(protocol_named(arguments[0]), std::stoi(arguments[1]), clients.size());
  }
  Driver driver(clients, arguments.size() == 5 ? std::stoi(arguments[4]) * 1ms : 0ms);
  Tally tally;
  driver.drive(Clock::now(), tally);
  tally.latencies.clear();
  fmt::print("connected\n");
  std::fflush(stdout);

  const auto start = Clock::now();
  driver.drive(start + std::chrono::seconds(std::stoi(arguments[3])), tally);
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  fmt::print(R"({{"requests": {}, "failed": {}, "seconds": {}, "p50_us": {}, "p99_us": {}}})"
             "\n",
             tally.latencies.size(), tally.failed, elapsed.count(), tally.percentile_us(50),
             tally.percentile_us(99));
}

}  // namespace
}  // namespace tandem

int main(int argc, char** argv) {
  try {
    tandem::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "request_load: {}\n", error.what());
    return 1;
  }
}
