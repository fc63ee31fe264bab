// What the kernel knows about a socket.
#pragma once

#include <optional>
#include <string>

#include "ghumvee/platform/base/ip_address.h"

namespace tandem {

// An option of SOL_SOCKET, such as SO_TYPE. It is 0 for anything but a socket.
int socket_option(int socket, int name);
// The bytes of its own sockaddr.
std::string local_name_of(int socket);
// This is still known after the peer has reset the connection.
std::optional<IpEndpoint> peer_of(int socket);
// It listens, or takes datagrams of IP from anyone.
bool serves_clients(int socket);

}  // namespace tandem
