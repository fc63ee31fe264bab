#include "ghumvee/core/lockstep/file_parts.h"

#include <unistd.h>

#include <algorithm>

namespace tandem::lockstep {

std::optional<struct stat> target_of(const Task& task, const broker::Capture& call) {
  if (!call.row->has(Role::Target)) return std::nullopt;
  return status_of(task, call.row->word(Role::Target, call.compared));
}

broker::Span moved_span(const broker::Capture& call, int file, Role offset_role, int64_t size) {
  const size_t position = call.row->position_of(offset_role);
  int64_t offset = -1;
  if (position != broker::kNoArg) {
    offset = call.row->args.at(position).kind == broker::Kind::InOut
                 ? input_of<int64_t>(call, position).value_or(-1)
                 : static_cast<int64_t>(call.compared.at(position));
  }
  if (offset < 0) offset = std::max<int64_t>(lseek(file, 0, SEEK_CUR) - size, 0);
  return {static_cast<uint64_t>(offset), static_cast<uint64_t>(size)};
}

broker::Span changed_span(const broker::Capture& call, int file, int64_t result) {
  if (call.row->act != Act::Allocate) return moved_span(call, file, Role::Offset, result);
  // fallocate's arguments are a mode, an offset and a length. Any mode but 0 may change bytes.
  return {call.compared[2], call.compared[1] == 0 ? 0 : call.compared[3]};
}

}  // namespace tandem::lockstep
