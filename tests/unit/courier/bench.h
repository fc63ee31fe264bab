// A courier on a post in the test's own memory, with a kernel and a ghumvee that only take notes.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker/courier/courier.h"
#include "broker/scratch.h"

namespace tandem::courier {

inline std::string text_at(uint64_t address, uint64_t size) {
  return {reinterpret_cast<const char*>(address), size};
}

class Bench final : public Host {
 public:
  static constexpr uint32_t kReplicas = 3;
  static constexpr uint32_t kChannels = 2;
  static constexpr uint64_t kBytes = broker::Post::bytes_for(kReplicas, kChannels);
  static constexpr ino_t kInode = 4711;

  Bench() {
    ledger().voters = (1U << kReplicas) - 1;
    ledger().is_open = true;
  }
  ~Bench() { munmap(memory_, kBytes); }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  [[nodiscard]] broker::Ledger& ledger() const { return post.ledger(); }

  void put(uint32_t replica, broker::Label label, std::string_view data,
           uint32_t channel = 0) const {
    label.data_bytes = data.size();
    post.put(replica, channel, {label, reinterpret_cast<const std::byte*>(data.data())});
  }
  void put_in_all(const broker::Label& label, std::string_view data = {}) const {
    for (uint32_t replica = 0; replica < kReplicas; ++replica) put(replica, label, data);
  }
  bool make_round() { return courier_->make_round(); }
  // Returns the answer.
  int64_t deliver(const broker::Label& label, std::string_view data = {}) {
    put_in_all(label, data);
    make_round();
    return ledger().answers.at(label.task);
  }

  int64_t call(uint32_t number, const Arguments& arguments) override {
    if (number == SYS_fcntl) return is_blocking ? 0 : O_NONBLOCK;
    if (number == SYS_futex) return 0;
    if (number == SYS_fstat) {
      reinterpret_cast<struct stat*>(arguments[1])->st_ino = kInode;
      return 0;
    }
    calls.push_back(number);
    if (during_call) during_call();
    const std::string bytes = bytes_of(number, arguments);
    auto result = static_cast<int64_t>(number == SYS_sendfile ? arguments[3] : bytes.size());
    if (!results.empty()) {
      result = results.front();
      results.pop_front();
    }
    if (result > 0) sent[arguments[0]] += bytes.substr(0, result);
    return result;
  }

  int64_t report(Report what, const Arguments& arguments) override {
    reports.emplace_back(what, arguments);
    if (what == Report::KeepBytes) kept += text_at(arguments[1], arguments[2]);
    return answer_to_reports;
  }

 private:
  static std::string bytes_of(uint32_t number, const Arguments& arguments) {
    if (number == SYS_write || number == SYS_pwrite64) return text_at(arguments[1], arguments[2]);
    if (number != SYS_sendmsg && number != SYS_pwritev2) return {};
    const iovec* data = number == SYS_sendmsg ? reinterpret_cast<msghdr*>(arguments[1])->msg_iov
                                              : reinterpret_cast<iovec*>(arguments[1]);
    return text_at(broker::address_of(data->iov_base), data->iov_len);
  }

  void* memory_ = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::unique_ptr<Courier> courier_ =
      std::make_unique<Courier>(*this, Settings{.post = broker::address_of(memory_),
                                                .hand_overs = broker::address_of(&hand_overs),
                                                .channels = kChannels});

 public:
  broker::Post post{static_cast<std::byte*>(memory_), kChannels};

  broker::HandOvers hand_overs{};

  std::deque<int64_t> results;  // Of the next calls. After these, all succeed.
  bool is_blocking = false;
  int64_t answer_to_reports = 0;
  std::function<void()> during_call;

  std::vector<uint32_t> calls;  // Those that have an effect.
  std::map<uint64_t, std::string> sent;
  std::vector<std::pair<Report, Arguments>> reports;
  std::string kept;
};

}  // namespace tandem::courier
