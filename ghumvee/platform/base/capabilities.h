// This process's capabilities, and those that tandem needs beyond the program's.
#pragma once

#include <linux/capability.h>

#include <array>
#include <optional>
#include <span>
#include <string>

namespace tandem {

// To follow a replica that becomes another user: to reach its memory and descriptors, to signal it,
// and to open its files in procfs.
inline constexpr std::array kForFollowingUsers{CAP_SYS_PTRACE, CAP_KILL, CAP_DAC_OVERRIDE};

// Names are as in capabilities(7), and either case is read.
std::optional<int> capability_named(const std::string& name);
std::string capability_name(int capability);

bool has_capability(int capability);
// Takes them from every set, so that no exec brings them back. False, with errno, if it fails.
bool give_up_capabilities(std::span<const int> capabilities);

// Whether a setuid bit can take effect in a replica.
bool can_honour_setuid();
// What tandem lacks to follow a replica that becomes another user, and how to grant it.
std::string advice_on_following_users();

}  // namespace tandem
