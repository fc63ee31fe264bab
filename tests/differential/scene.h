// All that the calls of one episode can touch. It lies in the working folder and on loopback.
#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <span>
#include <string>

namespace tandem::differential {

// Calls get these descriptors. Those that they make have lower numbers.
enum Descriptor : int {
  kFile = 10,
  kReadOnly,
  kLog,
  kFolder,
  kPathOnly,
  kMemory,
  kPipeIn,
  kPipeOut,
  kStream,
  kDatagrams,
  kFreshUnix,
  kTcp,
  kUdp,
  kListener,
  kFreshTcp,
  kEvent,
  kTimer,
  kEpoll,
  kSignals,
  kNotify,
  kClosed,
  // These are only for calls that ask for them, since they are shared or answer in their own time.
  kNull,
  kZero,
  kRandom,
  kMaster,
  kTerminal,
  kProcess,
  kQueue,
  kRuleset,
  kEndOfDescriptors,
};

// What outlasts a process, so that its parent must make and remove it.
struct Belongings {
  Belongings();
  ~Belongings();
  Belongings(const Belongings&) = delete;
  Belongings& operator=(const Belongings&) = delete;

  std::string folder;
  std::string queue_name;
  std::string free_queue_name;
  int semaphores;
  int messages;
  int segment;
};

class Scene {
 public:
  static constexpr size_t kPages = 8;

  explicit Scene(const Belongings& given);

  // Closes the descriptors that a call has made, and describes them.
  static std::string take_new_descriptors();
  // What the calls have done to the files, the peers and the pages.
  [[nodiscard]] std::string describe() const;

  const Belongings& belongings;
  sockaddr_in peer{};     // The listener and the peer of kUdp both have this address.
  std::span<char> pages;  // For calls on the address space.

 private:
  void open_sockets();
  [[nodiscard]] std::string describe_pages() const;
};

}  // namespace tandem::differential
