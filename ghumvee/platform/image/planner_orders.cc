// The sites that `--threads parallel` adds.
#include <initializer_list>
#include <string_view>
#include <unordered_map>

#include "ghumvee/platform/image/encoding.h"
#include "ghumvee/platform/image/planner.h"

namespace tandem::image {
namespace {

using broker::Order;

// These are ordered as a whole, because they read what other threads write without an atomic
// instruction, and then act on it. An alias has the same address, so one name for each is enough.
std::unordered_map<std::string_view, Order> ordered_functions() {
  std::unordered_map<std::string_view, Order> table;
  const auto add = [&table](Order order, std::initializer_list<std::string_view> symbols) {
    for (const std::string_view symbol : symbols) table.emplace(symbol, order);
  };
  add(Order::Acquire, {"pthread_mutex_lock", "pthread_mutex_trylock", "pthread_mutex_timedlock",
                       "pthread_mutex_clocklock"});
  add(Order::Release, {"pthread_mutex_unlock"});
  add(Order::Mutex, {"pthread_mutex_destroy", "pthread_mutex_consistent"});
  add(Order::Lock, {"pthread_rwlock_rdlock",
                    "pthread_rwlock_tryrdlock",
                    "pthread_rwlock_timedrdlock",
                    "pthread_rwlock_clockrdlock",
                    "pthread_rwlock_wrlock",
                    "pthread_rwlock_trywrlock",
                    "pthread_rwlock_timedwrlock",
                    "pthread_rwlock_clockwrlock",
                    "pthread_rwlock_unlock",
                    "pthread_spin_lock",
                    "pthread_spin_trylock",
                    "pthread_spin_unlock",
                    "pthread_cond_signal",
                    "pthread_cond_broadcast",
                    "pthread_cond_destroy",
                    "pthread_barrier_wait",
                    "pthread_barrier_destroy",
                    "sem_post",
                    "sem_trywait",
                    "sem_getvalue",
                    "__cxa_guard_acquire",
                    "__cxa_guard_release",
                    "__cxa_guard_abort"});
  add(Order::Callout, {"sem_wait", "sem_timedwait", "sem_clockwait", "pthread_once"});
  add(Order::Condition, {"pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait"});
  add(Order::Allocator,
      {"malloc", "free", "calloc", "realloc", "memalign", "aligned_alloc", "posix_memalign",
       "valloc", "pvalloc", "malloc_trim", "mallopt", "mallinfo", "mallinfo2"});
  add(Order::Runtime,
      {"pthread_create", "pthread_join", "pthread_tryjoin_np", "pthread_timedjoin_np",
       "pthread_clockjoin_np", "pthread_detach", "pthread_cancel", "pthread_testcancel",
       "pthread_kill", "__libc_unwind_link_get", "pthread_key_create", "pthread_key_delete", "fork",
       "malloc_stats", "malloc_info"});
  // The code that ends a thread has no name, but it calls this first.
  add(Order::Retirement, {"__call_tls_dtors"});
  add(Order::InnerLock, {"__lll_lock_wait_private"});
  return table;
}

std::optional<Instruction> as_atomic(const Code& code, const Instruction& instruction) {
  return Encoding(code.from(instruction.address).first(instruction.size))
      .as_atomic(instruction.address);
}

}  // namespace

std::optional<Site> Planner::entry_site(ControlFlow& flow, uint64_t entry) const {
  Site site;
  site.window.start = entry;
  while (site.window.size < kWrapperEntryBytes) {
    const Instruction* found = flow.instruction_at(site.window.end());
    if (found == nullptr) break;
    // No jump table leads into a prologue.
    if (site.window.size != 0 && flow.is_jump_target(found->address)) break;
    const Instruction instruction = as_atomic(code_, *found).value_or(*found);
    const bool is_landing = Encoding(code_.from(instruction.address)).is_landing_mark();
    const bool is_call = instruction.kind == Instruction::Kind::Call;
    if (!instruction.is_movable() && !is_landing && !is_call) break;
    if (!is_landing) site.instructions.push_back(instruction);
    site.window.size += instruction.size;
    if (is_call || !instruction.falls_through()) break;
  }
  if (site.instructions.empty()) return std::nullopt;
  return site;
}

bool Planner::plan_wrappers(ControlFlow& flow, const ElfFile& file) {
  static const auto kOrders = ordered_functions();
  bool is_libc = false;
  file.for_each_symbol([&](std::string_view name, const Elf64_Sym& symbol) {
    const auto found = kOrders.find(name);
    if (found == kOrders.end() || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
    const Order order = found->second;
    is_libc = is_libc || order == Order::InnerLock;
    std::optional<Site> site = entry_site(flow, symbol.st_value);
    if (!site || is_claimed(site->window)) return;
    find_hop(flow, *site);
    site->order = order;
    add_input(std::move(*site));
  });
  return is_libc;
}

// Neither a jump table nor the unwinder leads to the test of an atomic instruction's result. That
// makes room in the functions of stdio, which would otherwise need a trap.
void Planner::plan_atomic(ControlFlow& flow, const Instruction& atomic) {
  Site site = site_of(atomic);
  if (is_claimed(site.window)) return;
  while (!site.has_room() && !flow.is_jump_target(site.window.end())) {
    const Instruction* next = flow.instruction_at(site.window.end());
    if (!can_displace(next)) break;
    const bool is_branch = next->kind == Instruction::Kind::Branch;
    if (!is_branch && !Encoding(code_.from(next->address)).is_test()) break;
    site.instructions.push_back(*next);
    site.window.size += next->size;
  }
  add_input(site.has_room() ? site : site_around(flow, atomic));
}

// Call sites cannot wait until they are hot, since other threads may then be running them.
void Planner::plan_atomics_and_calls(ControlFlow& flow) {
  for (const uint64_t address : code_.possible_atomics_and_calls()) {
    const Instruction* instruction = flow.instruction_over(address);
    if (instruction == nullptr) continue;
    if (instruction->kind == Instruction::Kind::Syscall && instruction->address == address) {
      if (std::optional<Site> site = plan_syscall(flow, address)) add_input(std::move(*site));
    } else if (const std::optional<Instruction> atomic = as_atomic(code_, *instruction)) {
      plan_atomic(flow, *atomic);
    }
  }
  // An atomic instruction that has moved to a stub as another's neighbour must be ordered too.
  for (Site& site : inputs_) {
    for (Instruction& instruction : site.instructions) {
      if (instruction.kind != Instruction::Kind::Movable) continue;
      instruction = as_atomic(code_, instruction).value_or(instruction);
    }
  }
}

}  // namespace tandem::image
