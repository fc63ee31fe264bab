// IP-MON and its memory in the replicas of one address space.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "broker/task_state.h"
#include "broker/window.h"
#include "ghumvee/core/space/crew.h"
#include "ghumvee/core/space/regions.h"
#include "ghumvee/core/space/shared_file.h"
#include "ghumvee/platform/image/bytes.h"

namespace tandem::space {

using Slot = uint16_t;

class HiddenRegion {
 public:
  // Right after exec: maps IP-MON, and leaves the key open. `state` is what all replicas share.
  void install(const Crew& crew, const broker::ProcessState& state, bool wants_key);
  [[nodiscard]] bool has_key() const { return key_ > 0; }

  [[nodiscard]] uint64_t base(const Twin& twin) const { return bases_.at(twin.replica.index); }
  [[nodiscard]] uint64_t mailbox(const Twin& twin) const;
  [[nodiscard]] uint64_t task_state(const Twin& twin, Slot slot) const;
  [[nodiscard]] Span scratch(const Twin& twin, Slot slot) const;
  [[nodiscard]] static uint64_t cell(const Twin& twin, Slot slot);

  // Maps the start of the file behind the key, with no access to it yet.
  void map_shut(const Crew& crew, const SharedFile& file, Span offsets);
  void map_domain(const Crew& crew, const Loan& file, uint64_t ring_bytes);
  void let_write_ring(Twin& heir, uint64_t ring_bytes) const;

  // Each lane becomes accessible when it is first needed.
  void reserve_lanes(const Crew& crew, const SharedFile& file);
  void open_lanes_up_to(const Crew& crew, uint16_t task);

  [[nodiscard]] bool has_free_slot() const;
  Slot take_slot(const Crew& crew);
  void free_slot(Slot slot) { slots_.at(slot).is_taken = false; }
  // In the child of a fork, where the other threads are gone.
  void keep_only(Slot slot);
  // Also in the child: parallel threads may have changed their spills while the kernel copied them.
  void drop_spills(const Crew& crew);

  // Makes the twin begin in IP-MON, and go on to the program with `task.frame` once it has the
  // turn.
  void start_task(Twin& twin, Slot slot, broker::TaskState task);
  // Sets whether the twin's stubs tell IP-MON about locks and atomic instructions.
  static void set_ordering(Twin& twin, Slot slot, bool is_on);
  // Answers Request::Spill.
  void replace_spill(Twin& twin, Slot slot, uint64_t bytes);

 private:
  struct SlotUse {
    bool is_taken = false;
    std::array<Span, broker::kMaxReplicas> spills{};  // As offsets.
  };

  void call_on(const Crew& crew, Span offsets, uint64_t number, std::string_view purpose,
               uint64_t third = 0, uint64_t fourth = 0) const;
  void map_private(const Crew& crew, Span offsets);
  void map_file(const Crew& crew, const Loan& file, Span offsets, uint64_t file_offset);
  void protect(const Crew& crew, Span offsets, int leader_protection, int follower_protection);
  void map_code(const Crew& crew, bool wants_key);

  int64_t key_ = 0;
  uint32_t lane_count_ = 0;
  std::array<uint64_t, broker::kMaxReplicas> bases_{};
  std::vector<SlotUse> slots_;
  std::array<Regions, broker::kMaxReplicas> spills_;
};

// Offsets of the labels in ipmon/gate/entry.S.
struct IpmonLabels {
  uint64_t gate, start;
  uint64_t fast_test, fast_site, fast_abort;
  uint64_t lockstep_site, request_site, stop, stop_site;
  uint64_t relay, relay_end;
  uint64_t copy_access, probe_access, peek_access, copy_end;
  uint64_t words_access, words_end;
  uint64_t size;
  broker::Span code;  // The pages that must be executable.
};
const IpmonLabels& ipmon_labels();

// Ready to run at `base`. The code is the only place that holds the hidden region's address.
image::Bytes ipmon_code(uint64_t base, uint64_t hidden_base, bool uses_key);

}  // namespace tandem::space
