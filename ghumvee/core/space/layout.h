// ghumvee places every mapping, at the same offset in each replica's window.
#pragma once

#include "ghumvee/core/space/regions.h"

namespace tandem::space {

// Addresses that are the same in every replica. They lie above Go's heap, and below the hidden
// zone.
inline constexpr Span kCommonZone{0x0200'0000'0000, 0x4100'0000'0000};

struct Layout {
  Layout();  // Draws new offsets, as the kernel does at exec.

  void make_data_common();
  void use_extra_room(uint64_t bytes);  // That which a window has beyond the usual size.
  void keep_free(Span span);            // The executable moves up to make room.
  void start_heap_after(uint64_t program_end);
  [[nodiscard]] uint64_t heap_limit() const { return has_common_data ? common_top : mappings_top; }

  // For data. What is too large for the window goes to the common zone.
  [[nodiscard]] std::optional<uint64_t> place_data(uint64_t size,
                                                   uint64_t alignment = broker::kPageBytes) const;
  // For a file of data, in its own zone if that has room.
  [[nodiscard]] std::optional<uint64_t> place_file(uint64_t size, uint64_t alignment) const;
  // Anywhere in the window.
  [[nodiscard]] std::optional<uint64_t> place(uint64_t size,
                                              uint64_t alignment = broker::kPageBytes) const;
  // In a free slot of the code zone, where each replica has it at another page.
  [[nodiscard]] std::optional<uint64_t> place_shuffled(uint64_t size) const;
  [[nodiscard]] std::optional<uint64_t> place_stubs(Span code, uint64_t size) const;
  // Whether a mapping may go where the program would like it.
  [[nodiscard]] bool honours(Span hint, bool is_executable) const;
  [[nodiscard]] bool has_shared_memory() const;

  Regions regions;
  bool is_shuffled = false;
  bool has_common_data = false;
  bool is_kernels = false;  // The kernel places the program's mappings, and ghumvee only its own.
  uint64_t executable_start;
  uint64_t stack_top;
  uint64_t mappings_top;
  uint64_t common_top;
  uint64_t files_top;
  Span extra_room;
  uint64_t heap_start = 0;
  uint64_t heap_end = 0;  // The program break.
};

// Where stubs can lie: a 32-bit jump reaches them, by the same distance in every replica.
Span reach_of(Span code);

}  // namespace tandem::space
