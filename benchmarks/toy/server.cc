// toy_server PORT plain|unchecked|courier
//
// An epoll server that answers every read with a 4 KB page. The last two modes build in a monitor
// that does nothing but copy and compare, and so show the most that any can reach on this machine.
// With `unchecked` the leader sends. With `courier` a third process sends what both have written.
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include <csignal>
#include <span>

#include "benchmarks/toy/pipe.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::toy {
namespace {

// Null members are not in use.
struct Pipes {
  Pipe* stream = nullptr;
  Pipe* leaders_outbox = nullptr;
  Pipe* followers_outbox = nullptr;
};

// No bytes mean that the connection is to be closed.
void deliver(int fd, std::string_view bytes) {
  if (bytes.empty()) {
    close(fd);
  } else {
    send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
}

class Leader {
 public:
  Leader(Pipes pipes, int listener) : pipes_(pipes), listener_(listener) { watch(listener); }

  // New connections are none of the follower's business.
  size_t wait(std::span<int> ready) {
    if (pipes_.leaders_outbox != nullptr) pipes_.stream->ring();
    std::array<epoll_event, 64> events{};
    const int count = epoll_wait(epoll_, events.data(), events.size(), -1);
    size_t size = 0;
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      if (event.data.fd == listener_) {
        watch(accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK));
      } else {
        ready[size++] = event.data.fd;
      }
    }
    publish({0, {reinterpret_cast<const char*>(ready.data()), size * sizeof(int)}});
    return size;
  }

  size_t receive(int fd, std::span<char> room) {
    const size_t size = std::max<ssize_t>(read(fd, room.data(), room.size()), 0);
    publish({fd, {room.data(), size}});
    return size;
  }

  void answer(int fd, std::string_view bytes) {
    if (bytes.empty()) epoll_ctl(epoll_, EPOLL_CTL_DEL, fd, nullptr);
    if (pipes_.leaders_outbox != nullptr) return pipes_.leaders_outbox->push({fd, bytes});
    publish({fd, bytes});
    deliver(fd, bytes);
  }

 private:
  void watch(int fd) const {
    epoll_event event{EPOLLIN, {.fd = fd}};
    epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event);
  }

  void publish(Pipe::Message message) const {
    if (pipes_.stream != nullptr) pipes_.stream->push(message);
  }

  Pipes pipes_;
  int listener_;
  int epoll_ = epoll_create1(0);
};

class Follower {
 public:
  explicit Follower(Pipes pipes) : pipes_(pipes) {}

  size_t wait(std::span<int> ready) {
    if (pipes_.followers_outbox != nullptr) pipes_.followers_outbox->ring();
    return receive(0, {reinterpret_cast<char*>(ready.data()), ready.size_bytes()}) / sizeof(int);
  }

  size_t receive(int /*fd*/, std::span<char> room) const {  // NOLINT(*-nodiscard)
    const size_t size = pipes_.stream->front().bytes.copy(room.data(), room.size());
    pipes_.stream->pop();
    return size;
  }

  void answer(int fd, std::string_view bytes) const {
    if (pipes_.followers_outbox != nullptr) return pipes_.followers_outbox->push({fd, bytes});
    if (pipes_.stream->front().bytes != bytes) throw Error("the replicas differ");
    pipes_.stream->pop();
  }

 private:
  Pipes pipes_;
};

template <typename Replica>
[[noreturn]] void serve(Replica replica) {
  const std::string reply =
      "HTTP/1.1 200 OK\r\nContent-Length: 4096\r\n\r\n" + std::string(4096, 'x');
  std::array<int, 64> ready{};
  for (std::array<char, 4096> request{};;) {
    for (const int fd : std::span(ready).first(replica.wait(ready)))
      replica.answer(fd, replica.receive(fd, request) == 0 ? "" : std::string_view(reply));
  }
}

[[noreturn]] void carry(Pipes pipes) {
  for (std::string copy;;) {
    const Pipe::Message followers = pipes.followers_outbox->front();
    const Pipe::Message leaders = pipes.leaders_outbox->front();
    copy = leaders.bytes;
    if (copy != followers.bytes || leaders.number != followers.number)
      throw Error("the replicas differ");
    deliver(leaders.number, copy);
    pipes.leaders_outbox->pop();
    pipes.followers_outbox->pop();
  }
}

// True in the child, which ends with its parent.
bool is_new_child(int flags) {
  if (checked(syscall(SYS_clone, flags | SIGCHLD, 0), "start a process") != 0) return false;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return true;
}

int listen_at(uint16_t port) {
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "make a socket");
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  checked(listen(listener, SOMAXCONN), "listen");
  return listener;
}

[[noreturn]] void run(std::span<char*> words) {
  const std::string_view mode = words.size() == 3 ? words[2] : "";
  if (mode != "plain" && mode != "unchecked" && mode != "courier")
    throw Error("usage: toy_server PORT plain|unchecked|courier");
  Pipes pipes;
  if (mode != "plain") pipes.stream = &Pipe::make();
  if (mode == "courier") pipes = {pipes.stream, &Pipe::make(), &Pipe::make()};
  if (mode != "plain" && is_new_child(0)) serve(Follower(pipes));
  if (mode == "courier" && is_new_child(CLONE_FILES)) carry(pipes);
  serve(Leader(pipes, listen_at(std::strtoul(words[1], nullptr, 10))));
}

}  // namespace
}  // namespace tandem::toy

int main(int argc, char** argv) try {
  tandem::toy::run({argv, static_cast<size_t>(argc)});
} catch (const tandem::Error& error) {
  fmt::print(stderr, "toy_server: {}\n", error.what());
  return 1;
}
