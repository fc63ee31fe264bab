// Makes the call of one agreed parcel. It never waits for a peer.
#pragma once

#include "broker/courier/host.h"
#include "broker/post.h"
#include "broker/results.h"

namespace tandem::courier {

// An answer at which the leader makes its call again, in lockstep.
inline constexpr int64_t kLeftToLockstep = broker::kRestartAlways;

class Sender {
 public:
  Sender(Host& host, broker::Ledger& ledger, const broker::Label& label, const std::byte* body)
      : host_(host), ledger_(ledger), label_(label), body_(body), fd_(label.fd) {}

  // What the program gets. It is kRestartAlways if the call has not run because it would wait or
  // raise a signal; the leader then makes it in lockstep.
  int64_t run();
  // After `run`: a promised append has failed.
  [[nodiscard]] bool has_lost_data() const { return has_lost_data_; }

 private:
  int64_t send();
  int64_t send_file();
  int64_t write_file();
  int64_t write_stream();
  int64_t shut_down();
  int64_t close();

  [[nodiscard]] uint64_t word(size_t index) const { return label_.words[index]; }
  bool is_blocking();
  bool may_have_backlog();
  bool is_behind_backlog();
  // How much of a promise is left to ghumvee after this result.
  uint64_t unsent_after(int64_t result);

  Host& host_;
  broker::Ledger& ledger_;
  const broker::Label& label_;
  const std::byte* body_;
  uint64_t fd_;
  bool has_lost_data_ = false;
};

}  // namespace tandem::courier
