// Faulty servers, and the exploits that fit their present leader.
#pragma once

#include <atomic>
#include <thread>

#include "tests/harness/operator.h"

namespace tandem::test {

// In the latest set of replicas.
pid_t latest_leader(const Background& run);
// Of a symbol of a file that the process has mapped. 0 if it has not, or is gone.
uint64_t address_in(pid_t pid, const std::string& file, const std::string& symbol);
std::string as_bytes(uint64_t word);

// Redis with the faults of redteam/fixtures/faulty_module.c.
class FaultyRedis {
 public:
  static constexpr std::string_view kLeak = "EVAL \"return tostring({})\" 0\r\n";

  explicit FaultyRedis(const Tandem& tandem);

  void await_service();
  [[nodiscard]] std::string hijack() const;

  Port port;
  Background run;
};

// Clients that ask over and over, each on a new connection for each request.
class Crowd {
 public:
  Crowd(const Port& port, size_t count, const std::string& request, const std::string& ending);

  // Waits for their last replies.
  void stop() { threads_.clear(); }
  [[nodiscard]] double share_served() const;

  std::atomic<int> served = 0;
  std::atomic<int> refused = 0;  // No socket listened.
  std::atomic<int> cut_off = 0;

 private:
  std::vector<std::jthread> threads_;
};

}  // namespace tandem::test
