// The `tandem redteam` command.
#pragma once

#include <string>
#include <vector>

namespace tandem::redteam {

// The flags, as they were written.
struct Request {
  std::vector<std::string> scenarios;
  std::vector<std::string> policies{"strict", "guarded", "socket-rw", "server", "fast"};
  std::vector<std::string> disabled_guards;
  std::string protection_keys = "on";
  std::string on_divergence = "stop";
  std::string threads = "serial";
  std::string time_limit = "20s";
  std::string json_file;
  std::string junit_file;
  bool lists = false;
};

struct Report {
  std::string text;
  int status = 0;
};

Report run(const Request& request);

}  // namespace tandem::redteam
