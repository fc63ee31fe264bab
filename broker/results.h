// What the kernel wrote for a captured call, and how it gets to the program.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>

#include "broker/capture.h"
#include "broker/heap_aliases.h"

namespace tandem::broker {

// The kernel's own results for an interrupted call. Tracers see them; programs never do.
inline constexpr int64_t kRestartIfAsked = -512;      // ERESTARTSYS: EINTR without SA_RESTART.
inline constexpr int64_t kRestartAlways = -513;       // ERESTARTNOINTR
inline constexpr int64_t kRestartIfUnhandled = -514;  // ERESTARTNOHAND
inline constexpr int64_t kResumeIfUnhandled = -516;   // ERESTART_RESTARTBLOCK

constexpr bool is_restart(int64_t result) {
  return result <= kRestartIfAsked && result >= kResumeIfUnhandled;
}
constexpr bool is_error(int64_t result) { return result < 0 && result >= -4095; }

// Memory calls return addresses. Any other result is a number, even if it looks like one.
constexpr int64_t portable_result(const Row& row, int64_t result, Window window) {
  return row.call_class == Class::Memory ? static_cast<int64_t>(window.to_portable(result))
                                         : result;
}

// Works out how much of each output a call with this result has filled.
void settle_outputs(Capture& capture, int64_t result);
// After that, for a call that has counted bytes and not written them.
void discard_received_bytes(Capture& capture);

// The output whose elements the result counts, or null.
const Output* counted_output(const Capture& capture);
// After a part of a read has been delivered: the rest goes behind it.
void skip_received_bytes(Capture& capture);
// The key that an epoll_ctl has given the kernel, which is not for the program. Null if the call
// has failed or has a plain cookie.
std::optional<uint64_t> take_epoll_key(Capture& capture);

// As `settle_outputs`, for a call that wrote to `memory` and not to the capture's own buffers.
void fetch_outputs(Capture& capture, int64_t result, ProgramMemory& memory);

template <typename Translate>
void translate_addresses(Capture& capture, Translate translate) {
  for (Output& output : capture.outputs) {
    for (const size_t index : Bits{output.address_words}) {
      const size_t offset = sizeof(uint64_t) * index;
      uint64_t word = 0;
      if (offset + sizeof word > output.filled) break;
      std::memcpy(&word, output.data + offset, sizeof word);
      word = translate(word);
      std::memcpy(output.data + offset, &word, sizeof word);
    }
  }
}

inline void make_outputs_portable(Capture& capture, Window window, ProgramMemory& memory) {
  translate_addresses(capture, [&](uint64_t word) { return to_portable(window, memory, word); });
}
inline void make_outputs_local(Capture& capture, Window window, ProgramMemory& memory) {
  translate_addresses(capture, [&](uint64_t word) { return to_local(window, memory, word); });
}

// Gives `result`, or what the kernel returns in its place if the program's memory is missing.
int64_t deliver_outputs(const Capture& capture, ProgramMemory& memory, int64_t result = 0);

}  // namespace tandem::broker
