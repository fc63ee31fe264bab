#include "ghumvee/lockstep/recorded_effects.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>

namespace tandem::lockstep {
namespace {

constexpr size_t kNoPosition = broker::kMaxArgs;

// Positions of arguments.
struct Transfer {
  uint64_t number;
  size_t target = 0;
  size_t target_offset = kNoPosition;
  size_t source = kNoPosition;
  size_t source_offset = kNoPosition;
};

constexpr std::array kTransfers{
    Transfer{SYS_write},
    Transfer{SYS_writev},
    Transfer{SYS_pwrite64, 0, 3},
    Transfer{SYS_pwritev, 0, 3},
    Transfer{SYS_pwritev2, 0, 3},
    Transfer{SYS_sendfile, 0, kNoPosition, 1, 2},
    Transfer{SYS_splice, 2, 3, 0, 1},
    Transfer{SYS_copy_file_range, 2, 3, 0, 1},
    Transfer{SYS_ftruncate},
    Transfer{SYS_fallocate},
};

// Where the bytes lie that the call has just moved through this file.
broker::Span moved_span(const Call& call, int file, size_t position, int64_t size) {
  int64_t offset = -1;
  if (position != kNoPosition) {
    offset = call.row().args.at(position).kind == broker::Kind::InOut
                 ? call.input<int64_t>(position).value_or(-1)
                 : static_cast<int64_t>(call.arg(position));
  }
  if (offset < 0) offset = std::max<int64_t>(lseek(file, 0, SEEK_CUR) - size, 0);
  return {static_cast<uint64_t>(offset), static_cast<uint64_t>(size)};
}

void record_copied_output(Call& call, const Transfer& transfer, int64_t size) {
  constexpr uint64_t kChunkBytes = 128 << 10;
  const UniqueFd source = copy_leader_fd(call.task, call.arg(transfer.source));
  const broker::Span span = moved_span(call, source.get(), transfer.source_offset, size);
  for (uint64_t at = span.start; at < span.end(); at += kChunkBytes) {
    recording::CopiedNote chunk{recording::Bytes(std::min(kChunkBytes, span.end() - at))};
    if (pread(source.get(), chunk.bytes.data(), chunk.bytes.size(), static_cast<off_t>(at)) !=
        std::ssize(chunk.bytes)) {
      return;  // A pipe or a socket, from which the bytes are gone.
    }
    call.world.journal.note(call.task, chunk);
  }
}

void record_transfer(Call& call, const Transfer& transfer, int64_t size) {
  tasks::Journal& journal = call.world.journal;
  const uint64_t fd = call.arg(transfer.target);
  struct stat target {};
  if (stat(call.task.leader().tracee.proc_path(fmt::format("fd/{}", fd)).c_str(), &target) != 0)
    return;
  if (transfer.source != kNoPosition && journal.is_standard_stream(target))
    record_copied_output(call, transfer, size);
  if (!journal.holds(target)) return;
  if (const UniqueFd file = copy_leader_fd(call.task, fd)) {
    // fallocate can punch a hole.
    journal.note_file_change(call.task, file.get(),
                             call.number == SYS_fallocate
                                 ? broker::Span{call.arg(2), call.arg(1) == 0 ? 0 : call.arg(3)}
                                 : moved_span(call, file.get(), transfer.target_offset, size));
  }
}

}  // namespace

void record_before(Call& call) {
  call.world.journal.keep_order(call.task);
  if (call.number == SYS_exit || call.number == SYS_exit_group) {
    call.world.journal.note(call.task,
                            recording::ExitNote{static_cast<uint8_t>(call.number != SYS_exit)});
  }
}

void record_after(Call& call, int64_t result) {
  if (call.row().runs != broker::Runs::Leader)
    call.world.journal.note(call.task, recording::RanNote{result});
  if (call.row().call_class == broker::Class::Memory) call.world.journal.note_rewrites(call.task);
  if (!call.world.journal.is_open() || result < 0) return;
  const auto* transfer = std::ranges::find(kTransfers, call.number, &Transfer::number);
  if (transfer != kTransfers.end()) record_transfer(call, *transfer, result);
}

}  // namespace tandem::lockstep
