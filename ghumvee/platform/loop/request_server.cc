#include "ghumvee/platform/loop/request_server.h"

#include <utility>  // Asio 1.74 uses std::exchange without it.

// clang-format off
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
// clang-format on

namespace tandem::loop {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::posix::stream_descriptor;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

// A newcomer displaces the oldest, so idle connections lock nobody out.
constexpr size_t kMostConnections = 16;
constexpr auto kTimeForOneClient = 10s;
// Each step of work is followed by a rest this many times as long, and no shorter than the next.
constexpr int kRestPerWork = 20;
constexpr auto kShortestRest = 500us;
constexpr auto kRestAfterFailure = 200ms;

// On a busy machine, real time would count what other processes do.
Clock::duration cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Takes turns for the steps of all of a server's clients.
class Pace {
 public:
  explicit Pace(asio::io_context& context) : timer_(context) {}

  // Runs `step` once `socket` is ready, unless it is closed first.
  void when(stream_descriptor& socket, stream_descriptor::wait_type ready,
            std::function<void()> step) {
    socket.async_wait(ready, [this, step = std::move(step)](error_code closed) {
      if (closed) return;
      due_.push_back(step);
      if (due_.size() == 1) await_turn();
    });
  }

  void rest(Clock::duration duration) { rested_ = std::max(rested_, Clock::now() + duration); }

 private:
  void await_turn() {
    timer_.expires_at(rested_);
    timer_.async_wait([this](error_code cancelled) {
      if (!cancelled) take_turn();
    });
  }

  // A step may throw, so the next is arranged first.
  void take_turn() {
    if (Clock::now() < rested_) return await_turn();
    const Clock::duration start = cpu_time();
    const std::function<void()> step = std::move(due_.front());
    due_.pop_front();
    rest(kShortestRest);
    if (!due_.empty()) await_turn();
    step();
    rest(std::min<Clock::duration>((cpu_time() - start) * kRestPerWork, kRestAfterFailure));
  }

  asio::steady_timer timer_;
  Clock::time_point rested_;
  std::deque<std::function<void()>> due_;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(asio::io_context& context, Pace& pace, RequestServer::Responder responder,
             size_t most_bytes)
      : pace_(pace),
        socket_(context),
        deadline_(context, kTimeForOneClient),
        responder_(std::move(responder)),
        most_bytes_(most_bytes) {}

  void start(UniqueFd socket) {
    error_code error;
    socket_.assign(socket.get(), error);
    if (error) return;
    socket.release();
    deadline_.async_wait([weak = weak_from_this()](error_code /*cancelled*/) {
      if (const auto self = weak.lock()) self->close();
    });
    then(stream_descriptor::wait_read, &Connection::receive);
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  // The connection lives for as long as it waits for a step.
  void then(stream_descriptor::wait_type ready, void (Connection::*step)()) {
    pace_.when(socket_, ready, [self = shared_from_this(), step] {
      if (self->socket_.is_open()) (self.get()->*step)();
    });
  }

  void receive() {
    std::array<char, 65536> chunk;
    const size_t room = std::min(chunk.size(), most_bytes_ - received_.size());
    const ssize_t size = recv(socket_.native_handle(), chunk.data(), room, 0);
    if (size < 0 && errno == EAGAIN)
      return then(stream_descriptor::wait_read, &Connection::receive);
    if (size <= 0) return;
    received_.append(chunk.data(), size);
    if (std::optional<std::string> reply = responder_(received_)) {
      unsent_ = std::move(*reply);
      return reply_more();
    }
    if (received_.size() < most_bytes_) then(stream_descriptor::wait_read, &Connection::receive);
  }

  void reply_more() {
    const ssize_t size =
        send(socket_.native_handle(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) return;
    unsent_.erase(0, std::max<ssize_t>(size, 0));
    if (!unsent_.empty()) then(stream_descriptor::wait_write, &Connection::reply_more);
  }

  Pace& pace_;
  stream_descriptor socket_;
  asio::steady_timer deadline_;
  RequestServer::Responder responder_;
  size_t most_bytes_;
  std::string received_;
  std::string unsent_;
};

}  // namespace

struct RequestServer::State {
  void await_client() {
    pace.when(listener, stream_descriptor::wait_read, [this] {
      // Several, so that a crowd in the backlog does not keep a real client waiting for long.
      for (size_t left = kMostConnections / 4; left > 0; --left) accept_client();
      await_client();
    });
  }

  void accept_client() {
    UniqueFd socket(
        accept4(listener.native_handle(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      if (errno == EAGAIN || errno == ECONNABORTED) return;
      protocol.on_accept_failure(errno);
      return pace.rest(kRestAfterFailure);
    }
    Responder responder = protocol.admit(socket.get());
    if (!responder) return;
    std::erase_if(connections, [](const auto& connection) { return connection.expired(); });
    if (connections.size() == kMostConnections) {
      connections.front().lock()->close();
      connections.pop_front();
    }
    const auto connection =
        std::make_shared<Connection>(context, pace, std::move(responder), protocol.most_bytes);
    connections.push_back(connection);
    connection->start(std::move(socket));
  }

  asio::io_context& context;
  stream_descriptor listener;
  Protocol protocol;
  Pace pace{context};
  std::deque<std::weak_ptr<Connection>> connections{};
};

RequestServer::RequestServer(EventLoop& loop, UniqueFd listener, Protocol protocol)
    : state_(new State{loop.context(), {loop.context(), listener.release()}, std::move(protocol)}) {
  state_->await_client();
}

RequestServer::~RequestServer() = default;

}  // namespace tandem::loop
