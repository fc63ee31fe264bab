// Puts a service of systemd's under tandem, and takes it back. All of these throw Error.
#pragma once

#include <optional>
#include <string>

namespace tandem::units {

struct ProtectRequest {
  std::string unit;
  std::optional<std::string> config;
};

// The drop-in that `protect` would write.
std::string planned_drop_in(const ProtectRequest& request);

// These restart the service if it runs, and return what they have done, in lines.
// If it does not come up under tandem, it is started again as it was.
std::string protect(const ProtectRequest& request);
std::string unprotect(const std::string& unit_name);

}  // namespace tandem::units
