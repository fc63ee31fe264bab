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
  enum class Agreement : uint8_t {
    Whole,
    LeftToLockstep,  // The voters differ in a tentative parcel.
    None,            // ghumvee has been told.
  };

  bool deliver_next(uint32_t channel);
  bool have_all_sent(uint32_t voters, uint32_t channel, uint64_t position);
  // False if it has had to wait, and should look again.
  bool is_next_in_line();
  // Copies the first voter's parcel, and compares the copy with the others.
  Agreement copy_agreed(uint32_t voters, uint32_t channel, uint64_t position);
  void fetch_ahead(uint32_t voters, uint32_t channel, uint64_t position) const;
  void announce(uint32_t channel, uint64_t position);
  [[nodiscard]] bool expects_more() const;
  bool rest(broker::Rest how);  // True if there was work, or the bell rang.

  Host& host_;
  Settings settings_;
  broker::Post post_;
  broker::Ledger& ledger_;
  broker::HandOvers& hand_overs_;
  bool has_lost_data_ = false;
  uint64_t streak_ = 0;  // How many parcels in a row have come from one task.
  // All voters have sent this much, which stays true since no replica ever becomes a voter again.
  // A look at a head slows down the replica that writes it.
  std::array<uint64_t, broker::kMaxChannels> known_heads_{};
  broker::Label label_;
  std::array<std::byte, broker::kMostCarriedBytes> body_;
};

}  // namespace tandem::courier
