// The requests of ioctl for sockets, network interfaces and tunnels.
#pragma once

#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "broker/calls/ioctl.h"

namespace tandem::broker::calls {

// A name, and a union of which the kernel reads this many bytes.
constexpr Arg interface(Arg request, size_t read_bytes) {
  return request.named(IFNAMSIZ).junk_at(IFNAMSIZ + read_bytes,
                                         sizeof(ifreq) - IFNAMSIZ - read_bytes);
}
constexpr Row interface_query(uint32_t request, const char* name, size_t answer_bytes) {
  return ioctl_row(request, name, Query,
                   interface(in_out<ifreq>(), 0).answered_up_to(IFNAMSIZ + answer_bytes));
}
constexpr Row interface_setting(uint32_t request, const char* name, size_t read_bytes) {
  return ioctl_row(request, name, System, interface(in<ifreq>(), read_bytes));
}
constexpr Arg by_interface_index() {
  return interface(in_out<ifreq>(), sizeof(int)).junk_at(0, IFNAMSIZ).answered_up_to(IFNAMSIZ);
}

// Of each of its two addresses the kernel reads this much, and of the netmask nothing that matters.
inline constexpr size_t kAddressBytes = 8;
constexpr Arg neighbour() {
  return in<arpreq>()
      .junk_at(offsetof(arpreq, arp_pa) + kAddressBytes, sizeof(sockaddr) - kAddressBytes)
      .junk_at(offsetof(arpreq, arp_ha) + kAddressBytes, sizeof(sockaddr) - kAddressBytes)
      .junk_at(offsetof(arpreq, arp_netmask), sizeof(sockaddr));
}

// The header of tunnels clashes with glibc's.
constexpr uint32_t tunnel_request(uint32_t number) { return _IOW('T', number, int); }

inline constexpr auto kInterfaces = std::to_array({
    ioctl_row(NAMED(SIOCATMARK), Query, out<int>()),
    ioctl_row(NAMED(SIOCOUTQNSD), Query, out<int>()),
    ioctl_row(SIOCGSTAMP_OLD, "SIOCGSTAMP", Query, out<timeval>()),
    ioctl_row(SIOCGSTAMPNS_OLD, "SIOCGSTAMPNS", Query, out<timespec>()),
    ioctl_row(NAMED(SIOCGPGRP), Query, out<pid_t>().pid_at(0)),
    ioctl_row(NAMED(SIOCSPGRP), Signal, in<pid_t>().pid_at(0)),
    ioctl_row(NAMED(FIOGETOWN), Query, out<pid_t>().pid_at(0)),
    ioctl_row(NAMED(FIOSETOWN), Signal, in<pid_t>().pid_at(0)),

    ioctl_row(NAMED(SIOCGIFNAME), Query, by_interface_index()),
    interface_query(NAMED(SIOCGIFINDEX), sizeof(int)),
    interface_query(NAMED(SIOCGIFFLAGS), sizeof(short)),
    interface_query(NAMED(SIOCGIFADDR), sizeof(sockaddr)),
    interface_query(NAMED(SIOCGIFDSTADDR), sizeof(sockaddr)),
    interface_query(NAMED(SIOCGIFBRDADDR), sizeof(sockaddr)),
    interface_query(NAMED(SIOCGIFNETMASK), sizeof(sockaddr)),
    interface_query(NAMED(SIOCGIFHWADDR), sizeof(sockaddr)),
    interface_query(NAMED(SIOCGIFMETRIC), sizeof(int)),
    interface_query(NAMED(SIOCGIFMTU), sizeof(int)),
    interface_query(NAMED(SIOCGIFMAP), offsetof(ifmap, port) + 1),
    interface_query(NAMED(SIOCGIFTXQLEN), sizeof(int)),
    ioctl_row(NAMED(SIOCGIFCONF), Query, interface_list()),

    interface_setting(NAMED(SIOCSIFFLAGS), sizeof(int)),
    interface_setting(NAMED(SIOCSIFADDR), kAddressBytes),
    interface_setting(NAMED(SIOCSIFDSTADDR), kAddressBytes),
    interface_setting(NAMED(SIOCSIFBRDADDR), kAddressBytes),
    interface_setting(NAMED(SIOCSIFNETMASK), kAddressBytes),
    interface_setting(NAMED(SIOCSIFMTU), sizeof(int)),
    interface_setting(NAMED(SIOCSIFTXQLEN), sizeof(int)),
    ioctl_row(NAMED(SIOCSARP), System, neighbour()),
    ioctl_row(NAMED(SIOCDARP), System, neighbour()),

    ioctl_row(tunnel_request(202), "TUNSETIFF", System, interface(in_out<ifreq>(), sizeof(int))),
    ioctl_row(tunnel_request(203), "TUNSETPERSIST", System, value()),
    ioctl_row(tunnel_request(204), "TUNSETOWNER", System, integer()),
    ioctl_row(tunnel_request(206), "TUNSETGROUP", System, integer()),
    ioctl_row(tunnel_request(208), "TUNSETOFFLOAD", System, value(Format::Hex)),

    ioctl_row(NAMED(SIOCETHTOOL), System).refused(EOPNOTSUPP, kNestedPointers),
    call(NAMED(SYS_ioctl), Control, {fd(), flags()})
        .with(Act::DeviceControl)
        .refused(ENOTTY, kUnknownOperation),
});

}  // namespace tandem::broker::calls
