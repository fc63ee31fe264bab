#include "tests/harness/attacks.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/harness/procfs.h"

namespace tandem::test {
namespace {

std::string faulty_module() { return built_file("libexec/tandem/redteam/faulty_module.so"); }

}  // namespace

pid_t latest_leader(const Background& run) {
  return run.so_far().events("start").back().at("replicas").at(0);
}

uint64_t address_in(pid_t pid, const std::string& file, const std::string& symbol) {
  static std::map<std::string, uint64_t> offsets;
  uint64_t& offset = offsets[file + symbol];
  if (offset == 0) {
    const Outcome listing =
        Tandem::native().run(shell(fmt::format("nm {} | grep -w {}", file, symbol)));
    offset = std::stoull(listing.out, nullptr, 16);
  }
  for (const Mapping& mapping : mappings_of(pid)) {
    if (mapping.name == file) return mapping.start + offset;
  }
  return 0;
}

std::string as_bytes(uint64_t word) { return {reinterpret_cast<const char*>(&word), sizeof word}; }

FaultyRedis::FaultyRedis(const Tandem& tandem)
    : run(tandem.start({"redis-server", "--bind", "127.0.0.1", "--port", port.text(), "--save", "",
                        "--protected-mode", "no", "--loadmodule", faulty_module()})) {
  await_service();
}

void FaultyRedis::await_service() {
  run.await("Redis", [this] { return port.ask("PING\r\n") == "+PONG\r\n"; });
}

std::string FaultyRedis::hijack() const {
  return "*2\r\n$5\r\nGREET\r\n$40\r\n" + std::string(32, 'A') +
         as_bytes(address_in(latest_leader(run), faulty_module(), "send_private_key")) + "\r\n";
}

Crowd::Crowd(const Port& port, size_t count, const std::string& request,
             const std::string& ending) {
  while (threads_.size() < count) {
    threads_.emplace_back([=, this, &port](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const Connection connection(port);
        ++(!connection.is_open()                               ? refused
           : connection.ask(request, ending).ends_with(ending) ? served
                                                               : cut_off);
      }
    });
  }
}

double Crowd::share_served() const {
  return static_cast<double>(served) / (served + refused + cut_off);
}

}  // namespace tandem::test
