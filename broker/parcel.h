// A call as the courier gets it: a label, and then its bytes. It holds no pointer.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "broker/capture.h"
#include "broker/window.h"

namespace tandem::broker {

// A call with more bytes goes to lockstep. No more than this is promised for a sendfile either.
inline constexpr uint64_t kMostCarriedBytes = 256 << 10;

// The words are those of the label.
enum class Action : uint8_t {
  Send,         // Flags. The data goes to a socket.
  WriteFile,    // The offset, or kOwnOffset.
  WriteStream,  // The data goes to a pipe or an eventfd.
  SendFile,     // The source, the offset or kOwnOffset, and the count.
  SetOption,    // The level and the option.
  Shutdown,     // How.
  Close,        //
  Socket,       // The family, the type and the protocol. There is no descriptor.
  Connect,      // The name is the peer's.
  Abstain,      // It only takes the place of a tentative parcel, and has no bytes of its own.
};
inline constexpr int64_t kOwnOffset = -1;

enum class Terms : uint8_t {
  Awaited,    // The leader waits for the result.
  Promised,   // The program already has `full_result()`.
  Tentative,  // It is awaited too. If the replicas differ in it, that is for lockstep to judge.
};

struct Label {
  [[nodiscard]] constexpr bool is_promised() const { return terms == Terms::Promised; }
  [[nodiscard]] constexpr uint64_t body_bytes() const {
    return uint64_t{data_bytes} + name_bytes + control_bytes;
  }
  // From this parcel to the next.
  [[nodiscard]] constexpr uint64_t stride() const {
    return align_up(sizeof(Label) + body_bytes(), kParcelAlignment);
  }
  // What the call returns if all goes well.
  [[nodiscard]] constexpr int64_t full_result() const {
    if (action == Action::SendFile) return words[2];
    return action <= Action::WriteStream ? data_bytes : 0;
  }
  [[nodiscard]] constexpr bool can_be_promised() const {
    if (action == Action::SendFile) {
      return words[1] >= 0 && words[2] > 0 && static_cast<uint64_t>(words[2]) <= kMostCarriedBytes;
    }
    if (action == Action::Send) return name_bytes == 0 && control_bytes == 0;
    if (action == Action::WriteFile) return words[0] == kOwnOffset;
    return action == Action::SetOption || action == Action::Shutdown || action == Action::Close;
  }

  Action action = Action::Close;
  Terms terms = Terms::Awaited;
  uint16_t task = 0;
  int32_t fd = -1;
  uint32_t data_bytes = 0;
  uint16_t name_bytes = 0;
  uint16_t control_bytes = 0;
  std::array<int64_t, 3> words{};
};
static_assert(std::has_unique_object_representations_v<Label>, "labels are compared as bytes");

inline constexpr uint64_t kMostParcelBytes = sizeof(Label) + kMostCarriedBytes;

struct Parcel {
  void write_to(std::byte* to) const;

  Label label;
  const std::byte* data = nullptr;
  const std::byte* name = nullptr;
  const std::byte* control = nullptr;
};

// For a follower whose call does not give a parcel as long as the leader's tentative one.
Parcel abstention(const RecordHeader& enter);

// Every replica that has made the same call gets the same parcel. Null if the call has a form that
// the courier cannot make, or that the kernel would refuse before it looks at the descriptor.
// `enter` gives the task, the terms and the kinds of the descriptors.
std::optional<Parcel> wrap(const Row& row, const Arguments& compared, std::span<const Input> inputs,
                           const RecordHeader& enter);

}  // namespace tandem::broker
