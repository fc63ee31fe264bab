// A coroutine that starts when it is awaited, so that lockstep logic reads top to bottom.
// Destroying one cancels it and all that it awaits, which is how a task's death ends its logic.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace tandem::loop {

template <typename T>
struct PromisedValue {
  void return_value(T result) { value = std::move(result); }
  T take() { return std::move(*value); }
  std::optional<T> value;
};

template <>
struct PromisedValue<void> {
  void return_void() {}
  void take() {}
};

template <typename T = void>
class [[nodiscard]] Co {
 public:
  struct promise_type : PromisedValue<T> {  // NOLINT(readability-identifier-naming)
    struct Return : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Co get_return_object() { return Co(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    Return final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;
  };

  Co() = default;
  Co(Co&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Co& operator=(Co&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Co() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) noexcept {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() {
    rethrow();
    return handle_.promise().take();
  }

  // For the outermost one.
  void start() { handle_.resume(); }
  void rethrow() const {
    if (handle_ && handle_.promise().error) std::rethrow_exception(handle_.promise().error);
  }

 private:
  explicit Co(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace tandem::loop
