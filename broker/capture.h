// A call's arguments, copied out of the program as its row describes them.
//
// IP-MON executes from this copy, so what is compared is what runs, and results reach the program
// only when the task has the turn. ghumvee captures again from IP-MON's copy and trusts only that.
#pragma once

#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <span>

#include "broker/program_memory.h"
#include "broker/record.h"
#include "broker/row.h"

namespace tandem::broker {

// sendmmsg and recvmmsg may return short counts, so longer batches are cut.
inline constexpr size_t kMaxMessages = 32;
inline constexpr size_t kMaxOutputs = 6 * kMaxMessages + kMaxArgs;

// Input and Output have no initialisers, because a Capture is made for every call.
struct Input {
  const std::byte* data;
  uint32_t size;
  uint8_t arg;
  Part part;
  bool faulted;

  [[nodiscard]] PieceHeader header() const { return {size, arg, part, faulted}; }
};

struct Output {
  std::byte* data;
  uint64_t capacity;
  uint64_t filled;
  uint64_t address;        // Where it goes in the program,
  iovec* scatter;          // unless it goes to these.
  const uint32_t* length;  // If set, the kernel says here how much it wrote.
  uint16_t unit;
  uint16_t address_words;
  uint16_t least_result;  // A message of a batch is valid only if the call returns this many.
  Fill fill;
  Kind kind;
  uint8_t arg;
};

template <typename Element, size_t kCapacity>
class BoundedList {
 public:
  void clear() { size_ = 0; }
  Element& push(const Element& element) { return elements_[size_++] = element; }
  [[nodiscard]] size_t size() const { return size_; }
  Element& operator[](size_t index) { return elements_[index]; }
  const Element& operator[](size_t index) const { return elements_[index]; }
  Element* begin() { return elements_.data(); }
  Element* end() { return begin() + size_; }
  [[nodiscard]] const Element* begin() const { return elements_.data(); }
  [[nodiscard]] const Element* end() const { return begin() + size_; }

 private:
  size_t size_ = 0;
  std::array<Element, kCapacity> elements_;
};

struct Capture {
  const Row* row = nullptr;
  Arguments compared;          // Equal in all replicas.
  Arguments staged;            // For the kernel: they point into scratch memory.
  uint64_t cookie = 0;         // The program's own epoll data.
  bool names_monitor = false;  // An address is the monitor's, so the call must not run.
  bool has_wait_mask = false;
  bool reads_mapped_file = false;   // An input lies in kDataFileZone.
  iovec* merged = nullptr;          // A vector is staged as this one segment.
  std::span<const iovec> segments;  // How the program has cut it up, unless it is in a message.
  BoundedList<Input, 3 * kMaxMessages + kMaxArgs> inputs;
  BoundedList<Output, kMaxOutputs> outputs;

  // Hands the payload of the Enter record to `sink(data, size)`, part by part.
  template <typename Sink>
  void serialise(Sink&& sink) const {
    sink(compared.data(), row->arg_count * sizeof(uint64_t));
    for (const Input& input : inputs) {
      const PieceHeader header = input.header();
      sink(&header, sizeof header);
      sink(input.data, input.size);
    }
  }

  // The same for the Result record.
  template <typename Sink>
  void serialise_outputs(Sink&& sink) const {
    for (const Output& output : outputs) {
      sink(&output.filled, sizeof output.filled);
      sink(output.data, output.filled);
    }
  }

  // The bytes that an argument points to, or null.
  [[nodiscard]] const Input* input_of(size_t arg) const {
    for (const Input& input : inputs) {
      if (input.arg == arg && input.part == Part::Bytes) return &input;
    }
    return nullptr;
  }
  [[nodiscard]] std::span<const std::byte> bytes_of(size_t arg) const {
    const Input* input = input_of(arg);
    return input == nullptr ? std::span<const std::byte>() : std::span(input->data, input->size);
  }
};

// The key that stands for an epoll cookie where calls are compared. The leader adds a generation to
// the one that the kernel gets, and that is an output of the call.
constexpr uint64_t epoll_key(uint64_t epoll_fd, uint64_t fd) {
  return uint64_t{1} << 63U | epoll_fd << 32U | static_cast<uint32_t>(fd);
}

// A descriptor or an index is the same in all replicas. It needs no key, and so it also holds in an
// epoll set that is shared with another process.
constexpr bool is_plain_cookie(uint64_t cookie) { return cookie >> 32U == 0; }

// Some drivers take each segment of a vector as a call of its own.
inline constexpr FdKinds kHeedSegments =
    bit_of(FdKind::Device) | bit_of(FdKind::Event) | bit_of(FdKind::Proc);
// Has the kernel get the vector as the program has cut it up.
void stage_segments(Capture& capture);

// Fills `capture` and returns 0, or returns how large `scratch` should be for another try.
// Where the call will run from it, `scratch` must end at an unmapped page: a buffer that faults is
// laid against that page, so the kernel meets the fault just where it would have.
size_t capture_call(Capture& capture, const Row& row, const Arguments& arguments,
                    ProgramMemory& memory, Window window, std::span<std::byte> scratch);

}  // namespace tandem::broker
