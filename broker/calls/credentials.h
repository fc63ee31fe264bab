// Identity, capabilities and limits.
#pragma once

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

using CapabilityHeader = __user_cap_header_struct;
using Capabilities = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

// An unknown version is replaced with the kernel's, and the call fails.
constexpr Arg capability_header() {
  return in_out<CapabilityHeader>().filled(Fill::Always).pid_at(offsetof(CapabilityHeader, pid));
}

inline constexpr const char* kNoKeys = "keyrings would differ between replicas";

constexpr Row landlock_rule(Arg rule) {
  return call(NAMED(SYS_landlock_add_rule), Credentials, {fd(), integer(), rule, flags()});
}

inline constexpr auto kCredentials = std::to_array({
    call(NAMED(SYS_getuid), Info, {}, Never),
    call(NAMED(SYS_geteuid), Info, {}, Never),
    call(NAMED(SYS_getgid), Info, {}, Never),
    call(NAMED(SYS_getegid), Info, {}, Never),
    call(NAMED(SYS_getresuid), Info, {out<uid_t>(), out<uid_t>(), out<uid_t>()}, Never),
    call(NAMED(SYS_getresgid), Info, {out<gid_t>(), out<gid_t>(), out<gid_t>()}, Never),
    call(NAMED(SYS_getgroups), Info, {integer(), out<gid_t>(0)}, Never),
    call(NAMED(SYS_capget), Info, {capability_header(), out<Capabilities>().as(Role::Capabilities)},
         Never),

    call(NAMED(SYS_setuid), Credentials, {integer()}).everywhere(),
    call(NAMED(SYS_setgid), Credentials, {integer()}).everywhere(),
    call(NAMED(SYS_setreuid), Credentials, {integer(), integer()}).everywhere(),
    call(NAMED(SYS_setregid), Credentials, {integer(), integer()}).everywhere(),
    call(NAMED(SYS_setresuid), Credentials, {integer(), integer(), integer()}).everywhere(),
    call(NAMED(SYS_setresgid), Credentials, {integer(), integer(), integer()}).everywhere(),
    call(NAMED(SYS_setfsuid), Credentials, {integer()}).everywhere(),
    call(NAMED(SYS_setfsgid), Credentials, {integer()}).everywhere(),
    call(NAMED(SYS_setgroups), Credentials, {integer(), in<gid_t>(0)}).everywhere(),
    call(NAMED(SYS_capset), Credentials,
         {capability_header(), in<Capabilities>().as(Role::Capabilities)})
        .everywhere(),

    refuse(NAMED(SYS_add_key), Credentials, ENOSYS, kNoKeys),
    refuse(NAMED(SYS_request_key), Credentials, ENOSYS, kNoKeys),
    refuse(NAMED(SYS_keyctl), Credentials, ENOSYS, kNoKeys),
    call(NAMED(SYS_landlock_create_ruleset), Credentials, {in_bytes(1), size(), flags()}),
    landlock_rule(in<Opaque<12>>()).when(1, 1, "LANDLOCK_RULE_PATH_BENEATH"),
    landlock_rule(in<Opaque<16>>()).when(1, 2, "LANDLOCK_RULE_NET_PORT"),
    refuse(NAMED(SYS_landlock_add_rule), Credentials, EINVAL, kUnknownOperation),
    call(NAMED(SYS_landlock_restrict_self), Credentials, {fd(), flags()})
        .with(Act::ConfineThread)
        .everywhere(),
    refuse(459, "lsm_get_self_attr", Info, ENOSYS, kHasOlderForm),
    refuse(460, "lsm_set_self_attr", Credentials, ENOSYS, kHasOlderForm),
    refuse(461, "lsm_list_modules", Info, ENOSYS, kHasOlderForm),
});

inline constexpr Row kSetrlimit =
    call(NAMED(SYS_setrlimit), Credentials, {integer(), in<rlimit>()}, Never)
        .with(Setting)
        .with(Act::SetLimit);
inline constexpr Row kPrlimit =
    call(NAMED(SYS_prlimit64), Credentials, {pid(), integer(), in<rlimit>(), out<rlimit>()}, Never)
        .with(Setting)
        .with(Act::SetLimit);

// Limits on descriptors, processes and CPU time bind the leader only: a follower that reached one
// would fail or be signalled alone. "get" stays sensitive, as a selector sees half of a pointer.
inline constexpr auto kLimits = std::to_array({
    call(NAMED(SYS_getrlimit), Info, {integer(), out<rlimit>()}, Never),
    kSetrlimit.when(0, NAMED(RLIMIT_NOFILE)),
    kSetrlimit.when(0, NAMED(RLIMIT_NPROC)),
    kSetrlimit.when(0, NAMED(RLIMIT_CPU)),
    kSetrlimit.everywhere(),
    kPrlimit.when(2, 0, "get"),
    kPrlimit.when(1, NAMED(RLIMIT_NOFILE)),
    kPrlimit.when(1, NAMED(RLIMIT_NPROC)),
    kPrlimit.when(1, NAMED(RLIMIT_CPU)),
    kPrlimit.everywhere(),
});

}  // namespace tandem::broker::calls
