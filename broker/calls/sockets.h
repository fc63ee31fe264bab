// Sockets and their options.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <ctime>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Arg message_flags() { return flags().as(Role::MessageFlags); }

inline constexpr auto kSockets = std::to_array({
    call(NAMED(SYS_socket), Descriptor, {integer(), descriptor_flags(), integer()}, Never)
        .with(MakesSocket)
        .carried_as(Carried::Socket),
    call(NAMED(SYS_socketpair), Descriptor, {integer(), flags(), integer(), out<int[2]>()}, Never)
        .with(Act::MakeSocketPair),
    call(NAMED(SYS_bind), Network, {fd(), in_sockaddr(2), integer()}),
    call(NAMED(SYS_listen), Network, {fd(), integer()}, Never).with(Act::Listen),
    call(NAMED(SYS_connect), Network, {fd(), in_sockaddr(2), integer()}, ByDescriptor)
        .carried_as(Carried::Connect),
    call(NAMED(SYS_accept), Accept, {fd(), optional_sockaddr(2), size_word()}, ByDescriptor)
        .with(MakesSocket),
    call(NAMED(SYS_accept4), Accept, {fd(), optional_sockaddr(2), size_word(), descriptor_flags()},
         ByDescriptor)
        .with(MakesSocket),
    call(NAMED(SYS_shutdown), Control, {fd(), integer()}, Never).carried_as(Carried::Shutdown),
    call(NAMED(SYS_getsockname), Query, {fd(), out_sockaddr(2), size_word()}, Never),
    call(NAMED(SYS_getpeername), Query, {fd(), out_sockaddr(2), size_word()}, Never),

    call(NAMED(SYS_recvfrom), Read,
         {fd(), out_bytes(2), size(), message_flags(), optional_sockaddr(5), size_word()},
         ByDescriptor),
    call(NAMED(SYS_recvmsg), Read, {fd(), out_message(), message_flags()}, ByDescriptor),
    call(NAMED(SYS_recvmmsg), Read,
         {fd(), out_message(2), integer(), message_flags(), in_out<timespec>()}, ByDescriptor),
    call(NAMED(SYS_sendto), Write,
         {target(), in_bytes(2), size(), message_flags(), in_sockaddr(5), integer()}, ByDescriptor)
        .carried_as(Carried::SendTo),
    call(NAMED(SYS_sendmsg), Write, {target(), in_message(), message_flags()}, ByDescriptor)
        .carried_as(Carried::SendMessage),
    call(NAMED(SYS_sendmmsg), Write, {target(), in_message(2), integer(), message_flags()},
         ByDescriptor),
});

inline constexpr Row kSetOption =
    call(NAMED(SYS_setsockopt), Control,
         {fd(), integer(), integer(), in_bytes(4).as(Role::OptionValue), integer()}, Never);
inline constexpr Row kGetOption = call(
    NAMED(SYS_getsockopt), Query, {fd(), integer(), integer(), out_sized(4), size_word()}, Never);

constexpr Row refuse_level(Row row, uint32_t level, const char* name, const char* reason) {
  return row.when(1, level, name).refused(ENOPROTOOPT, reason);
}
constexpr Row refuse_option(Row row, uint32_t level, uint32_t option, const char* name,
                            const char* reason, uint32_t mask = ~0U) {
  return refuse_level(row, level, name, reason).when(2, option, name, mask);
}

constexpr Row filter_option(uint32_t option, const char* name) {
  return call(NAMED(SYS_setsockopt), Control,
              {fd(), integer(), integer(), filter_program(), integer()}, Never)
      .carried_as(Carried::SetOption)
      .when(1, SOL_SOCKET, name)
      .when(2, option, name);
}

inline constexpr const char* kAlsoAnInput = "the kernel also reads the buffer that it fills";

// The firewalls own blocks of four options each. Their headers clash with glibc's.
inline constexpr uint32_t kFirewallBlock = ~3U;

// Any option is plain bytes, except for these.
inline constexpr auto kSocketOptions = std::to_array({
    filter_option(NAMED(SO_ATTACH_FILTER)),
    filter_option(NAMED(SO_ATTACH_REUSEPORT_CBPF)),
    refuse_option(kSetOption, SOL_SOCKET, NAMED(SO_ZEROCOPY),
                  "the bytes could change after they were compared"),
    refuse_option(kSetOption, SOL_PACKET, 22, "PACKET_FANOUT_DATA", kNestedPointers),
    refuse_option(kSetOption, SOL_IP, 64, "iptables", kNestedPointers, kFirewallBlock),
    refuse_option(kSetOption, SOL_IP, 96, "arptables", kNestedPointers, kFirewallBlock),
    refuse_option(kSetOption, SOL_IP, 128, "ebtables", kNestedPointers, kFirewallBlock),
    refuse_option(kSetOption, SOL_IPV6, 64, "IP6T_SO_SET_REPLACE", kNestedPointers),
    refuse_level(kSetOption, NAMED(SOL_RDS), kNestedPointers),
    refuse_level(kSetOption, NAMED(SOL_XDP), kNestedPointers),
    kSetOption.carried_as(Carried::SetOption),

    refuse_option(kGetOption, SOL_SOCKET, NAMED(SO_GET_FILTER),
                  "its length counts instructions, not bytes"),
    refuse_option(kGetOption, SOL_TCP, NAMED(TCP_ZEROCOPY_RECEIVE), kNestedPointers),
    refuse_option(kGetOption, SOL_IP, NAMED(IP_MSFILTER), kAlsoAnInput),
    refuse_option(kGetOption, SOL_IP, NAMED(MCAST_MSFILTER), kAlsoAnInput),
    refuse_option(kGetOption, SOL_IPV6, NAMED(MCAST_MSFILTER), kAlsoAnInput),
    refuse_option(kGetOption, SOL_IP, 64, "iptables", kAlsoAnInput, kFirewallBlock),
    refuse_option(kGetOption, SOL_IP, 96, "arptables", kAlsoAnInput, kFirewallBlock),
    refuse_option(kGetOption, SOL_IP, 128, "ebtables", kNestedPointers, kFirewallBlock),
    refuse_option(kGetOption, SOL_IPV6, 64, "IP6T_SO_GET_INFO", kAlsoAnInput),
    refuse_option(kGetOption, SOL_IPV6, 65, "IP6T_SO_GET_ENTRIES", kAlsoAnInput),
    refuse_level(kGetOption, NAMED(IPPROTO_SCTP), kNestedPointers),
    refuse_level(kGetOption, 284, "SOL_MPTCP", kNestedPointers),
    kGetOption,
});

}  // namespace tandem::broker::calls
