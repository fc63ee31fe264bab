// The courier copies a parcel, compares the copy with every other voter's, and sends the copy.
// Each outbox is hostile: its head, its labels and its bytes may change at any moment.
#pragma once

#include <array>

#include "broker/courier/host.h"
#include "broker/post.h"

namespace tandem::courier {

class Courier {
 public:
  Courier(Host& host, const Settings& settings);

  [[noreturn]] void run();
  // Delivers the next parcel of each channel, if all voters have sent it. True if there was one.
  bool make_round();

 private:
  bool deliver_next(uint32_t channel);
  [[nodiscard]] bool have_all_sent(uint32_t voters, uint32_t channel, uint64_t position) const;
  // Copies the first voter's parcel. False if ghumvee had to be told about it.
  bool copy_agreed(uint32_t voters, uint32_t channel, uint64_t position);
  void announce(uint32_t channel, uint64_t position);
  void rest(broker::Rest how);

  Host& host_;
  Settings settings_;
  broker::Post post_;
  broker::Ledger& ledger_;
  bool has_lost_data_ = false;
  broker::Label label_;
  std::array<std::byte, broker::kMostCarriedBytes> body_;
};

}  // namespace tandem::courier
