// How tandem runs as a service.
#pragma once

#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string>

namespace tandem::config {

struct RestartOptions {
  bool is_on = false;
  std::chrono::milliseconds delay{100};
  uint64_t limit = 5;
  std::chrono::milliseconds window{60'000};
};

struct Endpoint {
  std::string host;
  uint16_t port = 0;
};

// When the program counts as ready.
enum class Ready : uint8_t { Notified, Listening, Started };

struct OperationOptions {
  RestartOptions restart;
  std::string control_socket;
  std::optional<Endpoint> metrics;
  std::string syslog_socket;
  bool shows_payloads = true;
  Ready ready = Ready::Notified;
  int reload_signal = SIGHUP;
};

}  // namespace tandem::config
