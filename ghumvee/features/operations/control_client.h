// The operator's side of the control socket.
#pragma once

#include <chrono>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::operations {

// For one request. Everything here throws Error.
class ControlClient {
 public:
  explicit ControlClient(const std::string& path);

  // A reply that tells of an error is thrown.
  nlohmann::ordered_json ask(nlohmann::ordered_json request);
  void await_exit(std::chrono::milliseconds limit) const;

 private:
  std::string name_;
  UniqueFd socket_;
  UniqueFd monitor_;  // A pidfd, unless it is in another pid namespace.
};

// The reply to a status request, for people, in plain ASCII.
std::string status_text(const nlohmann::ordered_json& status);
std::string bans_text(const nlohmann::ordered_json& bans);

}  // namespace tandem::operations
