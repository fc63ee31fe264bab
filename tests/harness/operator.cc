#include "tests/harness/operator.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>

#include "ghumvee/platform/base/unix_address.h"

namespace tandem::test {

Command tandem_command(const Command& words) {
  Command command = words;
  command.insert(command.begin(), built_file("bin/tandem"));
  return command;
}

Outcome run_tandem(const Command& words) { return Tandem::native().run(tandem_command(words)); }

Tandem for_nginx() { return Tandem{}.config(source_file("configs/nginx.yaml")); }

std::string http_get(const Port& port, const std::string& path) {
  return port.ask(fmt::format("GET {} HTTP/1.0\r\n\r\n", path), "(read until it closes)");
}

double metric(const Port& port, const std::string& series) {
  const std::string page = http_get(port, "/metrics");
  const size_t at = page.find('\n' + series + ' ');
  if (at == std::string::npos) throw Error(fmt::format("no {} in: {}", series, page));
  return std::stod(page.substr(at + series.size() + 2));
}

bool is_healthy(const Port& metrics) {
  return http_get(metrics, "/healthz").starts_with("HTTP/1.1 200");
}

Mailbox::Mailbox() : socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const UnixAddress address(path());
  const int on = 1;
  checked(setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on), "ask for senders");
  checked(bind(socket_.get(), address.get(), address.size()), "bind a mailbox");
  checked(chmod(path().c_str(), 0666), "open a mailbox to all");
}

// There is no room for descriptors, so the kernel closes them, as a barrier requires.
const std::string& Mailbox::received() {
  for (;;) {
    std::array<char, 65536> text{};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> ancillary{};
    iovec room{text.data(), text.size()};
    msghdr header{nullptr, 0, &room, 1, ancillary.data(), ancillary.size(), 0};
    const ssize_t size = recvmsg(socket_.get(), &header, 0);
    if (size < 0) return received_;
    const auto* sender = reinterpret_cast<const ucred*>(CMSG_DATA(CMSG_FIRSTHDR(&header)));
    received_ += fmt::format("{} {}\n", sender->pid, std::string_view(text.data(), size));
  }
}

size_t count_of(std::string_view part, std::string_view text) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

}  // namespace tandem::test
