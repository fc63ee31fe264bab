// What a follower does before and after each function of the program's allocator.
//
// That allocator may call its own public functions, and so come here again. It then gets one of
// this heap's blocks, which it passes on as its result.
#include <cstring>

#include "broker/gate.h"
#include "broker/heap/blocks.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start;
extern "C" [[gnu::visibility("hidden")]] const char heap_return;

namespace tandem::broker::heap {

// As entry.S has them on its stack.
struct Registers {
  std::array<uint64_t, 4> args;
  uint64_t rax, r8, r9, r10, r11;
  uint64_t* stack;  // It points to the return address.
};
static_assert(kStackTop == 2 << 20);

// What entry.S does with the function: call it and come back, jump to it, or leave it for ghumvee.
enum class Next : uint8_t { Call, GoOn, Request };

namespace {

// A function that has not returned yet. Other tasks may come here while it waits.
struct OpenCall {
  const uint64_t* stack;
  uint64_t return_address;
  uint64_t usable_size;
  uint64_t pointer;  // The program's block, or where posix_memalign stores the new one.
  Wish wish;
  Function function;
};

class OpenCalls {
 public:
  // A longjmp out of a signal handler leaves an entry behind, which the next at its depth replaces.
  OpenCall& add(const uint64_t* stack) {
    const size_t at = find(stack);
    if (at == calls_.size()) return calls_.front();
    if (at == count_) ++count_;
    return calls_[at];
  }

  OpenCall take(const uint64_t* stack) {
    const size_t at = find(stack);
    if (at == count_) __builtin_trap();
    const OpenCall call = calls_[at];
    if (at != --count_) calls_[at] = calls_[count_];
    return call;
  }

 private:
  [[nodiscard]] size_t find(const uint64_t* stack) const {
    size_t at = 0;
    while (at < count_ && calls_[at].stack != stack) ++at;
    return at;
  }

  size_t count_;
  std::array<OpenCall, 8192> calls_;
};
static_assert(kOpenCalls + sizeof(OpenCalls) + 128 * kKiB <= kStackTop);

uint64_t base() { return reinterpret_cast<uint64_t>(&__ehdr_start); }
OpenCalls& open_calls() { return *reinterpret_cast<OpenCalls*>(base() + kOpenCalls); }

Wish wish_by_flags(uint64_t size, uint64_t flags) {
  constexpr uint64_t kLogOfAlignment = 0x3f;
  constexpr uint64_t kZero = 0x40;
  return {size, uint64_t{1} << (flags & kLogOfAlignment), (flags & kZero) != 0};
}

Wish wish_of(Function function, const std::array<uint64_t, 4>& args) {
  uint64_t product = 0;
  switch (function) {
    case Function::Malloc: return {args[0]};
    case Function::Calloc:
      if (__builtin_mul_overflow(args[0], args[1], &product)) product = UINT64_MAX;
      return {.size = product, .is_zeroed = true};
    case Function::Memalign: return {args[1], args[0]};
    case Function::PosixMemalign: return {args[2], args[1]};
    case Function::Valloc: return {args[0], kPageBytes};
    case Function::Pvalloc: return {std::max(args[0], align_up(args[0], kPageBytes)), kPageBytes};
    case Function::AlignedNew: return {args[0], args[1]};
    case Function::Mallocx: return wish_by_flags(args[0], args[1]);
    case Function::Realloc: return {args[1]};
    case Function::Rallocx: return wish_by_flags(args[1], args[2]);
    case Function::Xallocx: return wish_by_flags(0, args[3]);
    default: return {};
  }
}

Next before_call(Registers& registers) {
  const uint64_t return_address = *registers.stack;
  // One function has ended with a jump to another, and the first one's result is awaited already.
  if (return_address == reinterpret_cast<uint64_t>(&heap_return)) return Next::GoOn;
  auto function = static_cast<Function>(registers.r10);
  const Wish wish = wish_of(function, registers.args);
  const uint64_t pointer = registers.args[0];
  if (function == Function::Realloc && pointer == 0) function = Function::Malloc;

  Blocks blocks(base(), return_address);
  if (takes_block(function)) {
    const Place place = blocks.find(pointer);
    if (!place) return Next::GoOn;
    const auto misuse =
        function == Function::UsableSize ? std::nullopt : blocks.check(place, pointer);
    if (misuse) {
      registers.args = {static_cast<uint64_t>(Request::Fail), pointer,
                        static_cast<uint64_t>(*misuse)};
      return Next::Request;
    }
    // Even a question goes on to the allocator: jemalloc sets up a thread at its first call.
    registers.args[0] = blocks.in(place).stock();
    if (function == Function::Free) {
      blocks.free(place);
      return Next::GoOn;
    }
    blocks.open_up(place);
  } else if (!Blocks::can_serve(wish)) {
    return Next::GoOn;  // A huge `new` may throw, and no unwinder gets past `heap_return`.
  }
  open_calls().add(registers.stack) = {registers.stack, return_address, registers.rax,
                                       pointer,         wish,           function};
  return Next::Call;
}

// Turns what the program's allocator has returned into what the program gets.
class Completion {
 public:
  explicit Completion(const OpenCall& call) : call_(call), blocks_(base(), call.return_address) {}

  uint64_t result_for(uint64_t result) {
    if (call_.function == Function::PosixMemalign) {
      auto* block = reinterpret_cast<uint64_t*>(call_.pointer);
      if (static_cast<uint32_t>(result) == 0) *block = block_for(*block);
      return result;
    }
    const auto place = takes_block(call_.function) ? blocks_.find(call_.pointer) : Place{};
    if (!place) return block_for(result);
    if (call_.function == Function::Realloc || call_.function == Function::Rallocx)
      return reallocate(place, result);
    // A block that must not move may have to stay smaller than its stock block.
    if (call_.function == Function::Xallocx)
      blocks_.resize(place, {.size = result, .is_zeroed = call_.wish.is_zeroed}, result);
    return std::min<uint64_t>(result, blocks_.in(place).usable);
  }

 private:
  // That function is detoured too, and this stack is in use.
  [[nodiscard]] uint64_t usable_size(uint64_t stock) const {
    uint64_t entry = 0;
    asm volatile("mov %%gs:%c1, %0; movq $0, %%gs:%c1" : "=r"(entry) : "i"(CELL_ALLOCATOR));
    const uint64_t size = reinterpret_cast<uint64_t (*)(uint64_t)>(call_.usable_size)(stock);
    asm volatile("mov %0, %%gs:%c1" : : "r"(entry), "i"(CELL_ALLOCATOR));
    return size;
  }

  [[nodiscard]] bool needs_block(uint64_t stock) const {
    return stock != 0 && Blocks::can_serve(call_.wish) && !blocks_.find(stock);
  }

  uint64_t block_for(uint64_t stock) {
    return needs_block(stock) ? blocks_.make(call_.wish, {stock, usable_size(stock)}) : stock;
  }

  uint64_t reallocate(Place place, uint64_t stock) {
    if (stock == 0 && call_.wish.size != 0) return 0;
    if (stock == blocks_.in(place).stock() && needs_block(stock) &&
        blocks_.resize(place, call_.wish, usable_size(stock)))
      return call_.pointer;
    const uint64_t moved = block_for(stock);
    if (moved != 0) {
      std::memcpy(reinterpret_cast<void*>(moved), reinterpret_cast<void*>(call_.pointer),
                  std::min<uint64_t>(call_.wish.size, blocks_.in(place).usable));
    }
    blocks_.free(place);
    return moved;
  }

  OpenCall call_;
  Blocks blocks_;
};

}  // namespace

extern "C" [[gnu::used, gnu::flatten]] Next heap_before_call(Registers* registers) {
  return before_call(*registers);
}

extern "C" [[gnu::used, gnu::flatten]] void heap_after_call(Registers* registers) {
  const OpenCall call = open_calls().take(registers->stack);
  *registers->stack = call.return_address;
  registers->rax = Completion(call).result_for(registers->rax);
}

}  // namespace tandem::broker::heap
