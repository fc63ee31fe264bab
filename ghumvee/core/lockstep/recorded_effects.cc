#include "ghumvee/core/lockstep/recorded_effects.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

namespace tandem::lockstep {
namespace {

// Where the bytes lie that the call has just moved through this file.
broker::Span moved_span(const AgreedCall& call, int file, Role offset_role, int64_t size) {
  const size_t position = call.row().position_of(offset_role);
  int64_t offset = -1;
  if (position != broker::kNoArg) {
    offset = call.row().args.at(position).kind == broker::Kind::InOut
                 ? call.input<int64_t>(position).value_or(-1)
                 : static_cast<int64_t>(call.arg(position));
  }
  if (offset < 0) offset = std::max<int64_t>(lseek(file, 0, SEEK_CUR) - size, 0);
  return {static_cast<uint64_t>(offset), static_cast<uint64_t>(size)};
}

void record_copied_output(AgreedCall& call, int64_t size) {
  constexpr uint64_t kChunkBytes = 128 << 10;
  const UniqueFd source = copy_leader_fd(call.task, call.arg(Role::Source));
  const broker::Span span = moved_span(call, source.get(), Role::SourceOffset, size);
  for (uint64_t at = span.start; at < span.end(); at += kChunkBytes) {
    recording::CopiedNote chunk{recording::Bytes(std::min(kChunkBytes, span.end() - at))};
    if (pread(source.get(), chunk.bytes.data(), chunk.bytes.size(), static_cast<off_t>(at)) !=
        std::ssize(chunk.bytes)) {
      return;  // A pipe or a socket, from which the bytes are gone.
    }
    call.world.journal.note(call.task, chunk);
  }
}

void record_transfer(AgreedCall& call, int64_t size) {
  tasks::Journal& journal = call.world.journal;
  const uint64_t fd = call.arg(Role::Target);
  struct stat target {};
  if (stat(call.task.leader().tracee.proc_path(fmt::format("fd/{}", fd)).c_str(), &target) != 0)
    return;
  if (call.row().has(Role::Source) && journal.is_standard_stream(target))
    record_copied_output(call, size);
  if (!journal.holds(target)) return;
  if (const UniqueFd file = copy_leader_fd(call.task, fd)) {
    // fallocate can punch a hole.
    journal.note_file_change(call.task, file.get(),
                             call.does(Act::Allocate)
                                 ? broker::Span{call.arg(2), call.arg(1) == 0 ? 0 : call.arg(3)}
                                 : moved_span(call, file.get(), Role::Offset, size));
  }
}

}  // namespace

void record_before(AgreedCall& call) {
  call.world.journal.keep_order(call.task);
  if (ends_task(call.row())) {
    call.world.journal.note(call.task,
                            recording::ExitNote{static_cast<uint8_t>(call.does(Act::ExitProcess))});
  }
}

void record_after(AgreedCall& call, int64_t result) {
  if (call.row().runs != broker::Runs::Leader)
    call.world.journal.note(call.task, recording::RanNote{result});
  if (call.row().call_class == broker::Class::Memory) call.world.journal.note_rewrites(call.task);
  if (call.world.journal.is_open() && result >= 0 && call.row().has(Role::Target))
    record_transfer(call, result);
}

}  // namespace tandem::lockstep
