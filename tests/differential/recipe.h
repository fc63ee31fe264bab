// A row says what kind each argument is. A recipe adds which values make sense, which are safe, and
// what differs from run to run.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "broker/row.h"
#include "tests/differential/arena.h"
#include "tests/differential/dice.h"
#include "tests/differential/scene.h"

namespace tandem::differential {

// A call while it is being made up.
struct Draft {
  Dice& dice;
  Arena& arena;
  const Scene& scene;
  broker::Arguments arguments{};  // The numbers so far.
};

struct Hint {
  // What the kernel writes here differs from run to run.
  [[nodiscard]] Hint tidied(const Tidy& how) const {
    return broker::changed(*this, &Hint::tidy, how);
  }

  std::function<uint64_t(Draft&)> number{};
  bool admits_others = true;  // Otherwise any other number could do harm, or wait for ever.
  std::function<std::string(Draft&)> content{};
  Tidy tidy{};
  bool admits_junk = true;  // If the row says that the kernel ignores the argument.
};

struct Recipe {
  // Names of calls, of operations, or of both with a slash between. Where several recipes apply,
  // later ones win.
  std::string rows;
  std::array<Hint, broker::kMaxArgs> hints{};
  // After a success: undoes it if need be, and gives what is steady about the result.
  std::function<int64_t(const Draft&, int64_t)> settle{};
};

// Kept in recipes_*.cc, by topic.
std::vector<Recipe> file_recipes();
std::vector<Recipe> socket_recipes();
std::vector<Recipe> process_recipes();

Recipe recipe_for(const broker::Row& row);
// Null if the row is tested.
const char* reason_to_skip(const broker::Row& row);
std::string name_of(const broker::Row& row);

// The words that recipes use.

inline const Hint kAny{};

Hint usually(std::vector<int64_t> numbers);
Hint only(std::vector<int64_t> numbers);
Hint drawn(std::function<uint64_t(Draft&)> number);
Hint strings(std::vector<std::string> texts);
// Each word of this size varies.
Hint varying(size_t word_bytes = sizeof(uint64_t));
Hint varying_at(std::vector<std::pair<size_t, size_t>> fields);
// The kernel may have written here when it fails; see docs/compatibility.md.
void forget_if_failed(const Written& output);
// A timespec or a timeval that has run out, or is invalid.
Hint no_time();
// The caller, as 0 or by its pid, or a process that does not exist.
Hint own_pid();
inline int64_t any_success(const Draft& /*draft*/, int64_t /*result*/) { return 0; }

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// A structure as programs leave it: junk, but for the fields that `set` assigns.
template <typename T, typename Set>
std::string over_junk(Set set) {
  T value;
  junk(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  set(value);
  return bytes_of(value);
}

template <typename T>
Hint fields(std::function<void(Draft&, T&)> set) {
  return {.content = [set](Draft& draft) {
    return over_junk<T>([&](T& value) { set(draft, value); });
  }};
}

template <typename T>
Hint one_of(const std::vector<T>& values) {
  return {.content = [values](Draft& draft) { return bytes_of(draft.dice.pick(values)); }};
}

// Up to `most` of them in a row.
Hint several(Hint element, size_t most);

// These go with a message too.
std::string some_sockaddr(Draft& draft);
void tidy_sockaddr(const Written& address);
std::string some_control_data(Draft& draft);
void tidy_control_data(const Written& control);

}  // namespace tandem::differential
