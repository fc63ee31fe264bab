// The walk over a row's arguments that `capture_call` makes.
#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <span>

#include "broker/argument.h"
#include "broker/capture.h"
#include "broker/scratch.h"

namespace tandem::broker {

// The kernel's MAX_RW_COUNT: no call moves more.
inline constexpr uint64_t kMaxTransfer = 0x7ffff000;

class Capturer {
 public:
  Capturer(Capture& capture, ProgramMemory& memory, Window window, std::span<std::byte> scratch)
      : capture_(capture), memory_(memory), window_(window), scratch_(scratch) {}

  size_t walk(const Row& row, const Arguments& arguments);

 private:
  using Bytes = std::span<std::byte>;
  struct Vector {
    iovec* segments;
    size_t count;
    bool is_merged = false;
  };

  void stage_unused(const Row& row);
  void bare_address(const Arg& arg, uint64_t address);
  std::byte* pointer(const Arg& arg, uint64_t address);
  [[nodiscard]] uint64_t count(const Arg& arg) const;
  uint64_t portable(Span span);

  // Each returns the copy that the kernel gets.
  std::byte* structure(const Arg& arg, uint64_t address);
  std::byte* with_key_for_cookie(Bytes event, uint64_t address);
  std::byte* sized_output(const Arg& arg, uint64_t address);
  std::byte* string(uint64_t address, size_t limit);
  std::byte* string_list(uint64_t address);
  std::byte* wait_mask_pair(uint64_t address);
  std::byte* list(const Arg& arg, uint64_t address);
  std::byte* vector(const Arg& arg, uint64_t address);
  std::byte* messages(const Arg& arg, uint64_t address);

  Vector gather(uint64_t address, size_t count, bool is_input, size_t spare_segments = 0);
  void in_message(msghdr& message);
  void out_message(msghdr& message, uint64_t address);

  size_t read_input(uint64_t address, std::byte* to, size_t size) {
    capture_.reads_mapped_file |= kDataFileZone.contains(address - window_.base);
    return memory_.read(address, to, size);
  }
  Bytes copy_in(uint64_t address, uint64_t size, Part part);
  Bytes add_input(std::byte* data, size_t size, bool faulted, Part part);
  Bytes against_hole(const std::byte* data, size_t size);
  size_t read_string(uint64_t address, Bytes room, bool& ended);
  Output& make_room(uint64_t address, uint64_t size, bool zeroed);
  Output& add_output(void* data, uint64_t size, uint64_t address);
  void add_capacity(uint64_t size);
  [[nodiscard]] bool kernel_fills_all_it_counts() const;

  Capture& capture_;
  ProgramMemory& memory_;
  Window window_;
  Scratch scratch_;
  const Arguments* arguments_ = nullptr;
  uint8_t position_ = 0;       // Of the argument in hand.
  uint16_t least_result_ = 0;  // Of the message in hand.
};

// Zeroes the bytes that the kernel ignores. Programs leave them uninitialised, so they hold
// leftovers of pointers, which differ between replicas. The zeroed copy is also what runs.
void canonicalise(const Arg& arg, uint64_t count, std::span<std::byte> bytes);
void canonicalise_option(uint64_t level, uint64_t name, std::span<std::byte> bytes);
void canonicalise_sockaddr(std::span<std::byte> bytes);
void canonicalise_control(std::span<std::byte> bytes);

}  // namespace tandem::broker
