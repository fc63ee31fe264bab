// What the courier needs from outside: the kernel, and ghumvee.
#pragma once

#include <cstdint>

#include "broker/row.h"

namespace tandem::courier {

using broker::Arguments;

// The courier stops until ghumvee has answered. The comments give the arguments.
enum class Report : uint8_t {
  Dissent,     // The replicas whose parcel differs from the first voter's, one bit each.
  Nonsense,    // None. All voters have sent a parcel that no IP-MON makes.
  LostAppend,  // The descriptor and the errno. A promise is broken, so nothing more may leave.

  // The rest are about backlogs: promised bytes that a socket has not taken, which ghumvee keeps.
  KeepBytes,     // The socket, and the address and size of the bytes.
  KeepFilePart,  // The socket, the file, the offset and the size.
  IsBehind,      // The socket. The answer is 1 if it still has a backlog after another try.
  PutOffEnd,     // The socket. The answer is 1 if it will be shut down after its backlog.
  Closing,       // The socket.
};

// ghumvee writes these into the courier's memory before it starts.
struct Settings {
  uint64_t token = 0;
  uint64_t post = 0;
  uint64_t hand_overs = 0;
  uint32_t channels = 0;
  uint32_t spins = 0;
  bool sends_from_copy = true;  // Only the red team switches this off.
};

class Host {
 public:
  // Returns the result or a negated errno.
  virtual int64_t call(uint32_t number, const Arguments& arguments) = 0;
  virtual int64_t report(Report what, const Arguments& arguments) = 0;

 protected:
  ~Host() = default;
};

}  // namespace tandem::courier
