// What an operator does around a run.
#pragma once

#include <string>

#include "tests/harness/servers.h"

namespace tandem::test {

// `tandem WORDS...`, for the commands other than run.
Command tandem_command(const Command& words);
Outcome run_tandem(const Command& words);

// With the config that is shipped for nginx.
Tandem for_nginx();

// The whole response to a GET.
std::string http_get(const Port& port, const std::string& path);
// The value of one series, such as `tandem_replicas`. Throws if there is none.
double metric(const Port& port, const std::string& series);
bool is_healthy(const Port& metrics);

// A datagram socket in the place of syslog's or systemd's.
class Mailbox {
 public:
  Mailbox();

  [[nodiscard]] std::string path() const { return folder_ / "socket"; }
  // All messages so far, each as "<sender's pid> <text>\n".
  const std::string& received();

 private:
  Scratch folder_;
  UniqueFd socket_;
  std::string received_;
};

size_t count_of(std::string_view part, std::string_view text);

}  // namespace tandem::test
