#include "ghumvee/platform/image/ordered_functions.h"

#include <initializer_list>
#include <unordered_map>

namespace tandem::image {
namespace {

using broker::Order;

// An alias has the same address, so one name for each function is enough.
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

}  // namespace

std::optional<Order> order_of_function(std::string_view symbol) {
  static const auto table = ordered_functions();
  const auto found = table.find(symbol);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace tandem::image
