#include "broker/results.h"

#include <poll.h>

#include <algorithm>

#include "broker/scratch.h"

namespace tandem::broker {
namespace {

uint64_t filled_bytes(const Output& output, int64_t result) {
  if (result == kRestartAlways) return 0;  // The call has not run.
  if (output.fill == Fill::Always) return output.capacity;
  if (output.fill == Fill::Interrupted) {
    return result == -EINTR || is_restart(result) ? output.capacity : 0;
  }
  if (is_error(result) || static_cast<uint64_t>(result) < output.least_result) return 0;
  if (output.fill == Fill::IfPositive && result == 0) return 0;
  if (output.fill == Fill::AfterType)
    return std::min<uint64_t>(output.capacity, sizeof(long) + result);
  if (output.fill == Fill::ByResult) {
    return std::min(output.capacity, std::min<uint64_t>(result, output.capacity) * output.unit);
  }
  if (output.length != nullptr) return std::min<uint64_t>(output.capacity, *output.length);
  return output.capacity;
}

// Calls `move(address, data, size)` for each stretch of the program's memory that it covers.
template <typename Move>
bool for_each_stretch(const Output& output, Move move) {
  if (output.scatter == nullptr) {
    return output.filled == 0 || move(output.address, output.data, output.filled) == output.filled;
  }
  uint64_t done = 0;
  for (const iovec* segment = output.scatter; done < output.filled; ++segment) {
    const size_t size = std::min(segment->iov_len, output.filled - done);
    if (move(address_of(segment->iov_base), output.data + done, size) != size) return false;
    done += size;
  }
  return true;
}

// Another thread may have changed the other fields during the call, and the copy is canonical.
bool deliver_poll_events(const Output& output, ProgramMemory& memory) {
  std::array<pollfd, 64> entries;
  for (uint64_t done = 0; done < output.filled; done += sizeof entries) {
    const size_t size = memory.read(output.address + done, entries.data(),
                                    std::min(sizeof entries, output.filled - done));
    for (size_t at = 0; at < size / sizeof(pollfd); ++at) {
      __builtin_memcpy(&entries[at].revents,
                       output.data + done + at * sizeof(pollfd) + offsetof(pollfd, revents),
                       sizeof(short));
    }
    if (memory.write(output.address + done, entries.data(), size) != size) return false;
  }
  return true;
}

}  // namespace

void settle_outputs(Capture& capture, int64_t result) {
  for (Output& output : capture.outputs) output.filled = filled_bytes(output, result);
}

void discard_received_bytes(Capture& capture) {
  for (Output& output : capture.outputs) {
    if (output.fill == Fill::ByResult) output.filled = 0;
  }
}

void fetch_outputs(Capture& capture, int64_t result, ProgramMemory& memory) {
  for (Output& output : capture.outputs) {
    output.filled = filled_bytes(output, result);
    const bool is_whole =
        for_each_stretch(output, [&](uint64_t address, std::byte* to, size_t size) {
          return memory.read(address, to, size);
        });
    if (!is_whole) output.filled = 0;
  }
}

bool deliver_outputs(const Capture& capture, ProgramMemory& memory) {
  bool is_whole = true;
  for (const Output& output : capture.outputs) {
    const bool arrived =
        output.kind == Kind::PollFds
            ? deliver_poll_events(output, memory)
            : for_each_stretch(output, [&](uint64_t address, std::byte* from, size_t size) {
                return memory.write(address, from, size);
              });
    // The kernel too ignores a failure to write back a timeout.
    is_whole = is_whole && (arrived || output.fill == Fill::Always);
  }
  return is_whole;
}

}  // namespace tandem::broker
