// IP-MON compiles this file too: everything here is constant, and needs no library.
#include "broker/call_table.h"

#include "broker/calls/clocks.h"
#include "broker/calls/credentials.h"
#include "broker/calls/descriptors.h"
#include "broker/calls/files.h"
#include "broker/calls/interfaces.h"
#include "broker/calls/invariants.h"
#include "broker/calls/ioctl.h"
#include "broker/calls/ipc.h"
#include "broker/calls/machine.h"
#include "broker/calls/memory.h"
#include "broker/calls/prctl.h"
#include "broker/calls/processes.h"
#include "broker/calls/signals.h"
#include "broker/calls/sockets.h"
#include "broker/calls/transfer.h"
#include "broker/calls/waiting.h"

namespace tandem::broker {
namespace {

using namespace calls;

template <size_t... Sizes>
constexpr auto join(const std::array<Row, Sizes>&... topics) {
  std::array<Row, (Sizes + ...)> table{};
  size_t next = 0;
  for (const auto topic : {std::span<const Row>(topics)...}) {
    for (const Row& row : topic) table[next++] = row;
  }
  return table;
}

constexpr std::array kUnknown = {
    refuse(kNumberLimit, "unknown", System, ENOSYS, "the table does not know this call")};

constexpr auto kTable = join(kTransfer, kSockets, kSocketOptions, kPolls, kWaits, kClocks, kOpens,
                             kLookups, kFileChanges, kDescriptors, kFcntl, kIoctl, kInterfaces,
                             kMemory, kMadvise, kProcesses, kScheduling, kPrctl, kArchPrctl,
                             kSignals, kCredentials, kLimits, kIpc, kMachine, kUnknown);

static_assert(kTable.size() <= kMaxRows);
static_assert(is_grouped_by_call(kTable));
static_assert(holds_for_all(kTable, has_sound_arguments));
static_assert(holds_for_all(kTable, has_sound_selectors));
static_assert(stages_all_selectors(kTable));
static_assert(holds_for_all(kTable, explains_refusal));
static_assert(holds_for_all(kTable, reaches_its_handler));

// For each number, the position of its first row.
constexpr auto kFirstRow = [] {
  std::array<uint16_t, kNumberLimit + 1> first{};
  first.fill(kTable.size() - 1);
  for (size_t index = kTable.size(); index-- > 0;) first[kTable[index].number] = index;
  return first;
}();

}  // namespace

std::span<const Row> rows() { return kTable; }

const Row& find_row(uint64_t number, const Arguments& arguments) {
  if (number >= kNumberLimit) return unknown_row();
  const Row* row = &kTable[kFirstRow[number]];
  while (!row->selectors[0].matches(arguments) || !row->selectors[1].matches(arguments)) ++row;
  return *row;
}

const Row& unknown_row() { return kTable.back(); }

}  // namespace tandem::broker
