// Messages from one process to another through shared memory, with no check that a monitor needs.
#pragma once

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <string_view>

namespace tandem::toy {

class Pipe {
 public:
  struct Message {
    int number;
    std::string_view bytes;  // Valid until `pop`.
  };

  static Pipe& make() {
    return *static_cast<Pipe*>(
        mmap(nullptr, sizeof(Pipe), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  }

  void push(Message message) {
    while (head_ - tail_.load(std::memory_order_acquire) > kCapacity / 2) {
      ring();
      sched_yield();
    }
    const Header header{message.number, static_cast<uint32_t>(message.bytes.size())};
    char* place = &bytes_.at(head_ % kCapacity);
    std::memcpy(place, &header, sizeof header);
    message.bytes.copy(place + sizeof header, header.size);
    head_.store(head_ + stride_of(header), std::memory_order_release);
  }

  [[nodiscard]] bool is_empty() const { return head_.load(std::memory_order_acquire) == tail_; }

  // Without a ring, the reader looks again each millisecond.
  Message front() {
    constexpr timespec kNap{0, 1'000'000};
    while (is_empty()) {
      is_asleep_ = 1;
      if (is_empty()) syscall(SYS_futex, &is_asleep_, FUTEX_WAIT, 1, &kNap);
      is_asleep_ = 0;
    }
    const Header header = front_header();
    return {header.number, {&bytes_.at(tail_ % kCapacity + sizeof header), header.size}};
  }

  void pop() { tail_.store(tail_ + stride_of(front_header()), std::memory_order_release); }

  void ring() {
    if (!is_empty() && is_asleep_.exchange(0) != 0) syscall(SYS_futex, &is_asleep_, FUTEX_WAKE, 1);
  }

 private:
  struct Header {
    int number;
    uint32_t size;
  };
  static constexpr size_t kCapacity = 2 << 20;
  static constexpr size_t kOverhang = 64 << 10;

  static size_t stride_of(Header header) { return (sizeof header + header.size + 63) / 64 * 64; }

  [[nodiscard]] Header front_header() const {
    Header header{};
    std::memcpy(&header, &bytes_.at(tail_ % kCapacity), sizeof header);
    return header;
  }

  alignas(64) std::atomic<size_t> head_;
  alignas(64) std::atomic<size_t> tail_;
  alignas(64) std::atomic<uint32_t> is_asleep_;
  alignas(64) std::array<char, kCapacity + kOverhang> bytes_;
};

}  // namespace tandem::toy
