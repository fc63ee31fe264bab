#include "ghumvee/core/space/hidden_region.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstddef>

#include "broker/gate.h"
#include "ghumvee/core/space/code_memory.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/random.h"
#include "ghumvee/platform/image/gadgets.h"

namespace tandem::space {
namespace {

namespace hidden = broker::hidden;
using broker::kPageBytes;

constexpr uint64_t kUnreservedMemory =
    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_NORESERVE;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;

uint64_t slot_offset(Slot slot) { return hidden::kSlots + slot * hidden::kSlotBytes; }

// The first task's address becomes part of IP-MON's code, where it must not read as a key gadget.
uint64_t draw_base() {
  for (image::Bytes operand(sizeof(uint64_t));;) {
    const uint64_t base =
        broker::kHiddenZone.start + random_pages(broker::kHiddenZone.size - broker::kHiddenBytes);
    image::store(operand, 0, base + slot_offset(0) + hidden::kSlotTask);
    if (!image::has_gadget(operand)) return base;
  }
}

}  // namespace

void HiddenRegion::install(const Crew& crew, const broker::ProcessState& state, bool wants_key) {
  for (const Twin* twin : crew) bases_.at(twin->replica.index) = draw_base();
  map_code(crew, wants_key);
  call_in_all(crew, SYS_mmap, "map cells", [](Twin& twin) {
    return Arguments{twin.replica.cells, broker::kMaxTasks * CELL_BYTES, kReadWrite,
                     kUnreservedMemory};
  });
  const uint64_t bytes_per_fd = hidden::kFileMapEntryBytes + hidden::kEpollShadowBytesPerFd;
  map_private(crew, {hidden::kProcess, hidden::kFileMap + state.fd_limit * bytes_per_fd});

  for (Twin* twin : crew) {
    broker::ProcessState own = state;
    own.token = twin->replica.token;
    own.window = twin->replica.window;
    own.replica = twin->replica.index;
    own.leads = twin->replica.leads();
    for (uint64_t* function : {&own.clock_gettime, &own.gettimeofday, &own.time}) {
      if (*function != 0) *function += base(*twin) + hidden::kVdso;
    }
    twin->tracee.memory().store(base(*twin), own);
  }
}

// Until IP-MON is there, calls are injected from an instruction put at the program's entry.
void HiddenRegion::map_code(const Crew& crew, bool wants_key) {
  const IpmonLabels& labels = ipmon_labels();
  std::vector<image::Bytes> displaced;
  for (Twin* twin : crew) {
    const uint64_t entry = twin->tracee.registers().rip;
    image::Bytes& original = displaced.emplace_back(tracee::kSyscallBytes);
    twin->tracee.memory().read(entry, original.data(), original.size());
    CodeMemory(*twin).write(entry, {0x0f, 0x05});
    twin->tracee.inject_at(entry);
  }
  call_in_all(crew, SYS_mmap, "map IP-MON", [&](Twin& twin) {
    return Arguments{twin.replica.ipmon, labels.size, PROT_READ, kUnreservedMemory};
  });
  if (wants_key) key_ = crew.front()->tracee.call(SYS_pkey_alloc, {});
  if (has_key()) {
    call_in_all({crew.begin() + 1, crew.end()}, SYS_pkey_alloc, "get a protection key",
                [](Twin&) { return Arguments{}; });
  }
  if (has_key()) {
    call_in_all(crew, SYS_pkey_mprotect, "hide IP-MON", [&](Twin& twin) {
      return Arguments{twin.replica.ipmon, labels.size, PROT_READ, static_cast<uint64_t>(key_)};
    });
  }
  // The tables are not executable, because the random addresses in them could read as key gadgets.
  // The code is mapped anew, since MemoryDenyWriteExecute lets no mapping become executable. The
  // kernel puts one that is only executable behind a key of its own, which the gate closes too.
  call_in_all(crew, SYS_mmap, "map IP-MON's code", [&](Twin& twin) {
    const uint64_t protection = has_key() ? PROT_EXEC : PROT_READ | PROT_EXEC;
    return Arguments{twin.replica.ipmon + labels.code.start, labels.code.size, protection,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED};
  });
  for (size_t at = 0; at < crew.size(); ++at) {
    Twin& twin = *crew[at];
    CodeMemory memory(twin);
    memory.write(twin.tracee.registers().rip, displaced[at]);
    memory.write(twin.replica.ipmon, ipmon_code(twin.replica.ipmon, base(twin), has_key()));
    twin.tracee.inject_at(twin.replica.ipmon + labels.stop);
  }
}

// Makes a call whose first two arguments are the address and the size of a part of the region.
void HiddenRegion::call_on(const Crew& crew, Span offsets, uint64_t number,
                           std::string_view purpose, uint64_t third, uint64_t fourth) const {
  call_in_all(crew, number, purpose, [&](Twin& twin) {
    return Arguments{base(twin) + offsets.start, offsets.size, third, fourth};
  });
}

void HiddenRegion::map_private(const Crew& crew, Span offsets) {
  call_on(crew, offsets, SYS_mmap, "map IP-MON's memory", PROT_NONE, kUnreservedMemory);
  protect(crew, offsets, kReadWrite, kReadWrite);
}

void HiddenRegion::protect(const Crew& crew, Span offsets, int leader_protection,
                           int follower_protection) {
  call_in_all(
      crew, has_key() ? SYS_pkey_mprotect : SYS_mprotect, "hide IP-MON's memory", [&](Twin& twin) {
        const uint64_t protection = twin.replica.leads() ? leader_protection : follower_protection;
        return Arguments{base(twin) + offsets.start, offsets.size, protection,
                         static_cast<uint64_t>(key_)};
      });
  call_on(crew, offsets, SYS_madvise, "keep IP-MON's memory out of core files", MADV_DONTDUMP);
}

void HiddenRegion::map_file(const Crew& crew, const Loan& file, Span offsets,
                            uint64_t file_offset) {
  call_in_all(crew, SYS_mmap, "map the replicas' shared memory", [&](Twin& twin) {
    return Arguments{base(twin) + offsets.start, offsets.size,     PROT_NONE,
                     MAP_SHARED | MAP_FIXED,     file.fd_in(twin), file_offset};
  });
}

void HiddenRegion::map_shut(const Crew& crew, const SharedFile& file, Span offsets) {
  map_file(crew, file, offsets, 0);
  protect(crew, offsets, PROT_NONE, PROT_NONE);
}

void HiddenRegion::map_domain(const Crew& crew, const Loan& file, uint64_t ring_bytes) {
  const Span whole{hidden::kDomain, broker::kDomainStateBytes + ring_bytes};
  map_file(crew, file, whole, 0);
  // Followers cannot write to the ring, so none can change what another is told.
  protect(crew, whole, kReadWrite, PROT_READ);
  call_on({crew.begin() + 1, crew.end()}, {hidden::kDomain, broker::kDomainStateBytes},
          SYS_mprotect, "map the domain's state", kReadWrite);
}

void HiddenRegion::let_write_ring(Twin& heir, uint64_t ring_bytes) const {
  call_on({&heir}, {hidden::kDomain, broker::kDomainStateBytes + ring_bytes}, SYS_mprotect,
          "make the replication buffer writable", kReadWrite);
}

void HiddenRegion::reserve_lanes(const Crew& crew, const SharedFile& file) {
  const Span lanes{hidden::kLanes, broker::lanes::kBytes};
  map_file(crew, file, lanes, 0);
  call_on(crew, lanes, SYS_madvise, "keep the lanes out of core files", MADV_DONTDUMP);
  lane_count_ = 0;
}

// As with the domain's own stream, followers cannot write to the rings.
void HiddenRegion::open_lanes_up_to(const Crew& crew, uint16_t task) {
  namespace lanes = broker::lanes;
  constexpr uint32_t kAtOnce = 8;
  if (task < lane_count_) return;
  lane_count_ = broker::align_up(task + 1U, kAtOnce);
  protect(crew, {hidden::kLanes, lanes::state(lane_count_)}, kReadWrite, kReadWrite);
  protect(crew, {hidden::kLanes + lanes::ring(0), lane_count_ * lanes::kMaxRingBytes}, kReadWrite,
          PROT_READ);
  for (Twin* twin : crew) {
    twin->tracee.memory().store(base(*twin) + offsetof(broker::ProcessState, lane_count),
                                lane_count_);
  }
}

uint64_t HiddenRegion::mailbox(const Twin& twin) const {
  return base(twin) + offsetof(broker::ProcessState, mailbox);
}

uint64_t HiddenRegion::task_state(const Twin& twin, Slot slot) const {
  return base(twin) + slot_offset(slot) + hidden::kSlotTask;
}

Span HiddenRegion::scratch(const Twin& twin, Slot slot) const {
  const Span spill = slots_.at(slot).spills.at(twin.replica.index);
  if (spill.size != 0) return {base(twin) + spill.start, spill.size};
  return {base(twin) + slot_offset(slot) + hidden::kSlotScratch.start, hidden::kSlotScratch.size};
}

uint64_t HiddenRegion::cell(const Twin& twin, Slot slot) {
  return twin.replica.cells + uint64_t{slot} * CELL_BYTES;
}

bool HiddenRegion::has_free_slot() const {
  return slots_.size() < broker::kMaxTasks || !std::ranges::all_of(slots_, &SlotUse::is_taken);
}

Slot HiddenRegion::take_slot(const Crew& crew) {
  const Slot slot = std::ranges::find(slots_, false, &SlotUse::is_taken) - slots_.begin();
  if (slot == slots_.size()) {
    slots_.emplace_back();
    map_private(crew, {slot_offset(slot) + hidden::kSlotMapping.start, hidden::kSlotMapping.size});
  }
  slots_[slot].is_taken = true;
  return slot;
}

void HiddenRegion::keep_only(Slot slot) {
  for (SlotUse& use : slots_) use.is_taken = false;
  slots_.at(slot).is_taken = true;
}

void HiddenRegion::drop_spills(const Crew& crew) {
  call_on(crew, hidden::kSpills, SYS_munmap, "unmap IP-MON's memory");
  spills_ = {};
  for (SlotUse& use : slots_) use.spills = {};
}

void HiddenRegion::set_ordering(Twin& twin, Slot slot, bool is_on) {
  static_assert(CELL_ORDERS_ATOMICS == CELL_ORDERS_FUNCTIONS + 1);
  twin.tracee.memory().store(cell(twin, slot) + CELL_ORDERS_FUNCTIONS, std::array{is_on, is_on});
}

void HiddenRegion::start_task(Twin& twin, Slot slot, broker::TaskState task) {
  const Span spill = slots_.at(slot).spills.at(twin.replica.index);
  task.busy = 1;
  task.process = reinterpret_cast<broker::ProcessState*>(base(twin));
  task.spill = {base(twin) + spill.start, spill.size};
  tracee::RemoteMemory memory = twin.tracee.memory();
  memory.store(task_state(twin, slot), task);

  static_assert(CELL_GATE == 0 && CELL_SPINS == 8 && CELL_SLOT == 12);
  const std::array<uint64_t, 2> hints{twin.replica.ipmon + ipmon_labels().gate,
                                      uint64_t{slot} << 48U};
  memory.store(cell(twin, slot), hints);
  if (task.has_lane) set_ordering(twin, slot, task.replays_order);

  tracee::Registers& registers = twin.tracee.edit_registers();
  registers.rip = twin.replica.ipmon + ipmon_labels().start;
  registers.rsp = task_state(twin, slot);
  registers.gs_base = cell(twin, slot);
  registers.orig_rax = tracee::kNoCall;
}

void HiddenRegion::replace_spill(Twin& twin, Slot slot, uint64_t bytes) {
  Regions& taken = spills_.at(twin.replica.index);
  Span& spill = slots_.at(slot).spills.at(twin.replica.index);
  // The page after a spill stays unmapped, as scratch memory requires.
  if (spill.size != 0) {
    twin.tracee.call(SYS_munmap, {base(twin) + spill.start, spill.size});
    taken.remove({spill.start, spill.size + kPageBytes});
  }
  spill = {0, broker::align_up(std::min(bytes, hidden::kSpills.size), kPageBytes)};
  if (spill.size != 0) {
    const auto start = taken.find_room(hidden::kSpills, spill.size + kPageBytes, kPageBytes);
    if (!start) throw Error("the calls in progress in one process have over 28 GiB of buffers");
    spill.start = *start;
    taken.add({{spill.start, spill.size + kPageBytes}});
    map_private({&twin}, spill);
  }
  twin.tracee.memory().store(task_state(twin, slot) + offsetof(broker::TaskState, spill),
                             Span{base(twin) + spill.start, spill.size});
}

}  // namespace tandem::space
