#include "ghumvee/platform/base/capabilities.h"

#include <fmt/format.h>
#include <sys/capability.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace tandem {
namespace {

using CapabilitySets = std::unique_ptr<_cap_struct, decltype(&cap_free)>;

CapabilitySets own_capabilities() { return {cap_get_proc(), cap_free}; }

}  // namespace

// libcap also takes a number, and stops reading at a comma.
std::optional<int> capability_named(const std::string& name) {
  cap_value_t capability = 0;
  const bool is_known = cap_from_name(name.c_str(), &capability) == 0 &&
                        strcasecmp(name.c_str(), capability_name(capability).c_str()) == 0 &&
                        capability < cap_max_bits();
  return is_known ? std::optional(capability) : std::nullopt;
}

std::string capability_name(int capability) {
  const std::unique_ptr<char, decltype(&cap_free)> lower(cap_to_name(capability), cap_free);
  std::string name = lower ? lower.get() : "";
  std::ranges::transform(name, name.begin(), [](char letter) { return std::toupper(letter); });
  return name;
}

bool has_capability(int capability) {
  cap_flag_value_t value = CAP_CLEAR;
  cap_get_flag(own_capabilities().get(), capability, CAP_EFFECTIVE, &value);
  return value == CAP_SET;
}

bool give_up_capabilities(std::span<const int> capabilities) {
  if (capabilities.empty()) return true;
  const CapabilitySets sets = own_capabilities();
  for (const int& capability : capabilities) {
    if (cap_drop_bound(capability) != 0) return false;
    for (const cap_flag_t set : {CAP_EFFECTIVE, CAP_PERMITTED, CAP_INHERITABLE})
      cap_set_flag(sets.get(), set, 1, &capability, CAP_CLEAR);
  }
  return cap_set_proc(sets.get()) == 0;
}

// The first is for a seccomp filter without no_new_privs. Under a tracer that lacks the second, the
// kernel ignores the bit.
bool can_honour_setuid() { return has_capability(CAP_SYS_ADMIN) && has_capability(CAP_SYS_PTRACE); }

std::string advice_on_following_users() {
  std::vector<std::string> lacking;
  std::string for_docker;
  for (const int capability : kForFollowingUsers) {
    if (has_capability(capability)) continue;
    lacking.push_back(capability_name(capability));
    for_docker += " --cap-add " + lacking.back().substr(std::string_view("CAP_").size());
  }
  if (lacking.empty()) return "Have the host's security module let tandem trace its children.";
  return fmt::format(
      "To follow another user, tandem needs {}. Add `CapabilityBoundingSet={}` to its unit, or use "
      "`docker run{}`, or start tandem as the program's user.",
      fmt::join(lacking, " and "), fmt::join(lacking, " "), for_docker);
}

}  // namespace tandem
