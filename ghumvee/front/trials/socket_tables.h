// The sockets of this network namespace that wait for clients, from the tables of procfs.
#pragma once

#include <boost/asio/ip/address.hpp>
#include <cstdint>
#include <string>
#include <vector>

namespace tandem::trials {

struct IpListener {
  boost::asio::ip::address address;
  uint16_t port = 0;
  uint64_t inode = 0;
};

struct UnixListener {
  std::string path;  // As it was given to bind.
  int type = 0;
  uint64_t inode = 0;
};

// Of TCP for SOCK_STREAM, and else of UDP.
std::vector<IpListener> ip_listeners(int type);
std::vector<UnixListener> unix_listeners();

}  // namespace tandem::trials
