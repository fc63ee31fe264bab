// What to change in an ELF file's code so that its calls and hidden inputs go through IP-MON.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "broker/window.h"
#include "ghumvee/platform/image/bytes.h"
#include "ghumvee/platform/image/detour.h"

namespace tandem::image {

struct Patch {
  uint64_t address = 0;
  Bytes bytes;
};

// An `int3` that stands for an instruction with no room for a jump, or for one that ghumvee
// answers.
struct Trap {
  enum class Action : uint8_t { Jump, Cpuid };

  uint64_t address = 0;
  Action action = Action::Jump;
  uint64_t resume = 0;  // The stub, or the instruction after `cpuid`.
};

// Its bytes hold relative addresses only, so one Rewrite serves every replica.
struct Rewrite {
  Bytes stubs;                // To be placed at the `stub_address` that was asked for.
  uint64_t stub_address = 0;  // Once they are placed.
  std::vector<Patch> patches;
  std::vector<Trap> traps;
  std::vector<uint64_t> gadgets;  // The key gadgets that remain in `analysed` and in the stubs.
  std::vector<uint64_t> removed_gadgets;
  broker::Span analysed;  // The part of the placement that holds the file's code.
};

// A loop's way to the gate. Its stub counts rounds, and yields as that of a `pause` does.
struct YieldPoint {
  uint64_t address = 0;
  Rewrite rewrite;
};

// The top of the stack while that stub makes its call.
struct SpinFrame {
  uint64_t r11, rcx, rax, flags;
  std::array<uint8_t, 128> red_zone;
};

enum class Gadgets : uint8_t { Remove, Keep };

// What some modes rewrite too.
struct ExtraSites {
  bool orders_threads = false;
  bool detours_allocator = false;
};

// Where a part of a file is mapped.
struct Placement {
  broker::Span span;
  uint64_t file_offset = 0;
};

class Planner;

// Turns the sites that are planned for a file into bytes for the place where it is mapped.
class CodeFile {
 public:
  explicit CodeFile(std::unique_ptr<Planner> planner);
  ~CodeFile();

  [[nodiscard]] bool has_detoured_allocator() const;

  // The hidden inputs, detoured functions and key gadgets inside `placement`. These must be
  // rewritten before the code runs. `stub_address` must be within 1 GiB. It changes the size of the
  // stubs only by a little padding.
  [[nodiscard]] Rewrite rewrite_inputs(Placement placement, uint64_t stub_address, Gadgets gadgets);

  // Sends the `syscall` instruction at `site` through the gate, if that can be done safely. The
  // instruction itself stays, and no patch overlaps another one of this file.
  [[nodiscard]] std::optional<Rewrite> rewrite_syscall(Placement placement, uint64_t site,
                                                       uint64_t stub_address);

  // At one of the instructions that `loop` has the addresses of, if any has room.
  [[nodiscard]] std::optional<YieldPoint> yield_point_in(Placement placement,
                                                         std::span<const uint64_t> loop,
                                                         uint64_t stub_address);

 private:
  std::unique_ptr<Planner> planner_;
};
inline constexpr size_t kMaxSyscallStubBytes = 96;
inline constexpr size_t kMaxYieldStubBytes = 192;

// Analyses each file once, however often it is mapped.
class CodeFiles {
 public:
  explicit CodeFiles(std::vector<Detour> detours, ExtraSites extras = {});

  // Null unless it is an x86-64 ELF file with all of its code, up to 512 MiB. The descriptor is not
  // kept, and its offset is not moved.
  std::shared_ptr<CodeFile> analyse(int fd);

 private:
  struct Entry {
    std::array<int64_t, 7> version;  // The file's device, inode, size and times.
    std::shared_ptr<CodeFile> file;
    size_t bytes;
  };

  std::vector<Detour> detours_;
  ExtraSites extras_;
  std::list<Entry> cache_;  // The most recently used comes first.
  size_t cached_bytes_ = 0;
};

}  // namespace tandem::image
