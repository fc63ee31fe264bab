#include "broker/results.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/timex.h>

#include <algorithm>
#include <utility>

#include "broker/scratch.h"

namespace tandem::broker {
namespace {

uint64_t filled_bytes(const Output& output, int64_t result) {
  if (result == kRestartAlways) return 0;  // The call has not run.
  if (output.fill == Fill::Always) return output.capacity;
  const bool is_interrupted = result == -EINTR || is_restart(result);
  if (output.fill == Fill::Interrupted) return is_interrupted ? output.capacity : 0;
  if (output.kind == Kind::PollFds && is_interrupted) return output.capacity;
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

// Such a byte is junk that the capture has zeroed, and the kernel has handed back as it got it.
bool is_left_alone(const Arg& arg, const std::byte* structure, size_t at) {
  if (at + 1 < arg.name_bytes)
    return std::find(structure, structure + at, std::byte{0}) != structure + at;
  if (arg.role == Role::Lock && at - arg.pid_offset < sizeof(pid_t))
    return structure[offsetof(flock, l_type)] == std::byte{F_UNLCK};
  if (arg.role == Role::ClockTuning && at >= offsetof(timex, tai) + sizeof(timex::tai)) return true;
  return at >= arg.answer_end && (uint64_t{arg.junk_words} >> at / 4 & 1U) != 0;
}

bool deliver_beside_junk(const Arg& arg, const Output& output, ProgramMemory& memory) {
  std::array<std::byte, sizeof(timex)> merged;
  const size_t size =
      memory.read(output.address, merged.data(), std::min(merged.size(), output.filled));
  for (size_t at = 0; at < size; ++at) {
    if (!is_left_alone(arg, output.data, at)) merged[at] = output.data[at];
  }
  return memory.write(output.address, merged.data(), size) == output.filled;
}

bool deliver(const Arg& arg, const Output& output, ProgramMemory& memory) {
  if (output.kind == Kind::PollFds) return deliver_poll_events(output, memory);
  if (output.kind == Kind::InOut && arg.junk_words != 0)
    return deliver_beside_junk(arg, output, memory);
  return for_each_stretch(output, [&](uint64_t address, std::byte* from, size_t size) {
    return memory.write(address, from, size);
  });
}

}  // namespace

void settle_outputs(Capture& capture, int64_t result) {
  for (Output& output : capture.outputs) output.filled = filled_bytes(output, result);
}

void discard_received_bytes(Capture& capture) {
  for (Output& output : capture.outputs) {
    if (output.fill == Fill::ByResult || output.scatter != nullptr) output.filled = 0;
  }
}

const Output* counted_output(const Capture& capture) {
  const Output* output = std::ranges::find(capture.outputs, Fill::ByResult, &Output::fill);
  return output == capture.outputs.end() ? nullptr : output;
}

void skip_received_bytes(Capture& capture) {
  for (Output& output : capture.outputs) {
    if (output.fill != Fill::ByResult) continue;
    output.data += output.filled;
    output.address += output.filled;
    output.capacity -= output.filled;
    for (iovec* segment = output.scatter; segment != nullptr && output.filled != 0; ++segment) {
      const size_t size = std::min(segment->iov_len, output.filled);
      *segment = {static_cast<std::byte*>(segment->iov_base) + size, segment->iov_len - size};
      output.filled -= size;
    }
  }
}

std::optional<uint64_t> take_epoll_key(Capture& capture) {
  uint64_t key = 0;
  for (Output& output : capture.outputs) {
    if (std::exchange(output.filled, 0) == sizeof key) std::memcpy(&key, output.data, sizeof key);
  }
  return is_plain_cookie(key) ? std::nullopt : std::optional(key);
}

void fetch_outputs(Capture& capture, int64_t result, ProgramMemory& memory) {
  for (Output& output : capture.outputs) {
    output.filled = filled_bytes(output, result);
    // The result may count padding that the kernel has not written, and that is not even mapped.
    uint64_t fetched = 0;
    for_each_stretch(output, [&](uint64_t address, std::byte* to, size_t size) {
      const size_t got = memory.read(address, to, size);
      fetched += got;
      return got;
    });
    output.filled = fetched;
  }
}

int64_t deliver_outputs(const Capture& capture, ProgramMemory& memory, int64_t result) {
  const Output* missed = nullptr;
  for (const Output& output : capture.outputs) {
    const bool arrived = deliver(capture.row->args[output.arg], output, memory);
    // The kernel too ignores a failure to write back a timeout.
    if (missed == nullptr && !arrived && output.fill != Fill::Always) missed = &output;
  }
  if (missed == nullptr) return result;
  // A batch counts the messages before the one that fails.
  return missed->least_result > 1 ? missed->least_result - 1 : -EFAULT;
}

}  // namespace tandem::broker
