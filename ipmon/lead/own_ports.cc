#include "ipmon/lead/own_ports.h"

#include <netinet/in.h>

#include "broker/scratch.h"
#include "ipmon/base/bytes.h"

namespace tandem::ipmon {
namespace {

// An IPv4 address has its port at the same place, and its host where `sin6_flowinfo` is.
using Address = sockaddr_in6;

Address address_by(const Context& context, uint32_t number, uint64_t fd) {
  Address address{};
  socklen_t size = sizeof address;
  context.own_call(number, {fd, broker::address_of(&address), broker::address_of(&size)});
  return address;
}

}  // namespace

void OwnPorts::before(const broker::Capture& call) {
  const broker::Input* peer = call.input_of(1);
  if (call.row->carried != broker::Carried::Connect || peer == nullptr ||
      peer->size < sizeof(sockaddr_in)) {
    return;
  }
  const auto* address = reinterpret_cast<const sockaddr_in*>(peer->data);
  if (address->sin_family != AF_UNIX && state_.listening.has(address->sin_port))
    state_.has_called_itself = context_.domain.hand_overs.are_off = true;
}

void OwnPorts::after(const broker::Capture& call) {
  if (call.row->act != Act::Listen) return;
  state_.listening.add(address_by(context_, SYS_getsockname, call.compared[0]).sin6_port);
  // The other processes of the domain do not know this port, and could send to it.
  if (context_.domain.has_several_processes) context_.domain.hand_overs.are_off = true;
}

bool OwnPorts::may_lead_back(uint64_t fd) const {
  if (!state_.has_called_itself) return false;
  const Address own = address_by(context_, SYS_getsockname, fd);
  Address peer = address_by(context_, SYS_getpeername, fd);
  // It has no peer until it has connected, and all of 127.0.0.0/8 is this host.
  if (peer.sin6_family == AF_UNSPEC) return true;
  if (peer.sin6_family == AF_INET && static_cast<uint8_t>(peer.sin6_flowinfo) == IN_LOOPBACKNET)
    return true;
  peer.sin6_port = own.sin6_port;
  return equal_bytes(reinterpret_cast<const std::byte*>(&own),
                     reinterpret_cast<const std::byte*>(&peer), sizeof own);
}

}  // namespace tandem::ipmon
