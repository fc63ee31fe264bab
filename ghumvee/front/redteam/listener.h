// Reaches a server that this process has started, and no other. Everything here throws Error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ghumvee/front/redteam/target.h"
#include "ghumvee/front/trials/channel.h"

namespace tandem::redteam {

// The endpoint's own port, on which nobody may listen yet, or else a free one.
uint16_t vacant_port(const Endpoint& endpoint);

// Null until a descendant of this process listens there. Of IP addresses only loopback counts.
std::optional<trials::Channel> try_to_connect(const Endpoint& endpoint,
                                              const std::filesystem::path& scratch);

// Such as "loopback TCP port 8080".
std::string name_of(const Endpoint& endpoint);

}  // namespace tandem::redteam
