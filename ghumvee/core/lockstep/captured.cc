#include "ghumvee/core/lockstep/captured.h"

#include <algorithm>
#include <cstring>

#include "broker/call_table.h"
#include "broker/hidden_layout.h"

namespace tandem::lockstep {
namespace {

constexpr size_t kUsualScratchBytes = broker::kMiB;
constexpr size_t kMostSpareRooms = 2 * 8;

}  // namespace

std::vector<std::unique_ptr<Captured::Room>>& Captured::spare_rooms() {
  static std::vector<std::unique_ptr<Room>> rooms;
  return rooms;
}

Captured::Captured(const space::Twin& twin, uint64_t number, const broker::Arguments& arguments) {
  tracee::RemoteMemory memory = twin.tracee.memory();
  fill(memory, twin.replica.window, number, arguments);
}

void Captured::fill(broker::ProgramMemory& memory, broker::Window window, uint64_t number,
                    const broker::Arguments& arguments) {
  if (spare_rooms().empty()) {
    room_ = std::make_unique_for_overwrite<Room>();
    room_->scratch = Mapping(kUsualScratchBytes);
  } else {
    room_ = std::move(spare_rooms().back());
    spare_rooms().pop_back();
  }
  const broker::Row& row = broker::find_row(number, arguments);
  while (const size_t needed = broker::capture_call(room_->capture, row, arguments, memory, window,
                                                    room_->scratch.bytes())) {
    room_->scratch = Mapping(needed);
  }
}

Captured::~Captured() {
  if (room_->scratch.bytes().size() == kUsualScratchBytes &&
      spare_rooms().size() < kMostSpareRooms) {
    spare_rooms().push_back(std::move(room_));
  }
}

bool Captured::operator==(const Captured& other) const {
  const auto equal = [](const broker::Input& left, const broker::Input& right) {
    return left.size == right.size && left.arg == right.arg && left.part == right.part &&
           left.faulted == right.faulted && std::memcmp(left.data, right.data, left.size) == 0;
  };
  const broker::Capture& own = room_->capture;
  return own.row == other->row && own.compared == other->compared &&
         own.names_monitor == other->names_monitor &&
         std::ranges::equal(own.inputs, other->inputs, equal) &&
         std::ranges::equal(own.segments, other->segments, {}, &iovec::iov_len, &iovec::iov_len);
}

std::optional<tracee::SignalSet> Captured::wait_mask() const {
  const broker::Capture& call = room_->capture;
  for (size_t arg = 0; arg < broker::kMaxArgs; ++arg) {
    const broker::Kind kind = call.row->args.at(arg).kind;
    if (kind == broker::Kind::WaitMask || kind == broker::Kind::WaitMaskPair)
      return input_of<tracee::SignalSet>(call, arg);
  }
  return std::nullopt;
}

std::vector<uint8_t> payload_of(const broker::Capture& call) {
  std::vector<uint8_t> bytes;
  call.serialise([&bytes](const void* data, size_t size) {
    const auto* first = static_cast<const uint8_t*>(data);
    bytes.insert(bytes.end(), first, first + size);
  });
  return bytes;
}

}  // namespace tandem::lockstep
