#include "ghumvee/features/replay/standard_streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <utility>

#include "broker/questions.h"

namespace tandem::replay {
namespace {

using broker::Act;
using broker::Class;
using broker::EnteredCall;
using broker::Role;
using recording::Type;

int32_t int_at(const EnteredCall& call, size_t arg) {
  return static_cast<int32_t>(call.arguments.at(arg).word.value_or(~uint64_t{0}));
}

// 0 if the call has no such argument.
int32_t int_in(const EnteredCall& call, Role role) {
  return call.row->has(role) ? int_at(call, call.row->position_of(role)) : 0;
}

// The descriptor that a path such as /dev/stderr stands for, or -1.
int32_t descriptor_named(const EnteredCall& call) {
  for (const broker::Piece& piece : call.arguments.at(call.row->position_of(Role::Path)).pieces) {
    const std::string path(piece.bytes.substr(0, piece.bytes.find('\0')));
    if (path == "/dev/stdout") return STDOUT_FILENO;
    if (path == "/dev/stderr") return STDERR_FILENO;
    if (path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/"))
      return static_cast<int32_t>(std::strtol(&path[path.rfind('/') + 1], nullptr, 10));
  }
  return -1;
}

void print_to(int stream, std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(checked(write(stream, bytes.data(), bytes.size()), "write the output"));
  }
}

bool can_matter(const broker::Row& row) {
  return row.call_class >= Class::Write && row.call_class <= Class::Filesystem &&
         row.call_class != Class::Poll;
}

}  // namespace

void StandardStreams::change_table(Table& table, const EnteredCall& call, int64_t result) {
  const int32_t fd = int_at(call, 0);
  const int32_t second = int_at(call, 1);
  const int32_t third = int_at(call, 2);
  const auto copy = [&](int32_t from, bool closes_on_exec) {
    const auto to = static_cast<int32_t>(result);
    if (from == to) return;
    table.erase(to);
    if (table.contains(from)) table[to] = {table[from].stream, closes_on_exec};
  };
  const auto mark = [&](bool closes_on_exec) {
    if (table.contains(fd)) table[fd].closes_on_exec = closes_on_exec;
  };
  const broker::Row& row = *call.row;
  const bool closes_on_exec = (int_in(call, Role::DescriptorFlags) & O_CLOEXEC) != 0 ||
                              (row.act == Act::FileControl && second == F_DUPFD_CLOEXEC);
  if (row.effect == broker::Effect::Closes) table.erase(fd);
  if (row.effect == broker::Effect::Replaces || row.is(broker::Trait::CopiesDescriptor))
    return copy(fd, closes_on_exec);
  switch (row.act) {
    case Act::OpenFile: return copy(descriptor_named(call), closes_on_exec);
    case Act::DeviceControl:
      if (second == FIOCLEX || second == FIONCLEX) mark(second == FIOCLEX);
      break;
    case Act::FileControl:
      if (second == F_SETFD) mark((third & FD_CLOEXEC) != 0);
      break;
    case Act::CloseRange:
      for (auto at = table.lower_bound(fd);
           fd >= 0 && at != table.end() &&
           std::cmp_less_equal(at->first, static_cast<uint32_t>(second));) {
        at->second.closes_on_exec = true;
        at = (third & CLOSE_RANGE_CLOEXEC) != 0 ? std::next(at) : table.erase(at);
      }
      break;
    default: break;
  }
}

void StandardStreams::print_written(const Table& table, const EnteredCall& call,
                                    const Entered& entered, int64_t result) {
  const auto target = table.find(int_in(call, Role::Target));
  if (target == table.end()) return;
  if (call.row->has(Role::Source)) {
    missing_bytes_ += result - std::min<uint64_t>(entered.copied_bytes, result);
    return;
  }
  if (!entered.masked.empty())
    return print_to(target->second.stream, entered.masked.substr(0, result));
  const bool is_batch = counts_messages(*call.row);
  for (const broker::Piece& piece : call.arguments[1].pieces) {
    if (piece.part != broker::Part::Bytes || result <= 0) continue;
    const std::string_view bytes = is_batch ? piece.bytes : piece.bytes.substr(0, result);
    print_to(target->second.stream, bytes);
    result -= is_batch ? 1 : std::ssize(bytes);
  }
}

void StandardStreams::follow(const recording::Record& record) {
  if (record.type == Type::Program) {
    Table& table = tables_[record.pid];
    if (!std::exchange(has_started_, true))
      table = {{STDOUT_FILENO, {STDOUT_FILENO}}, {STDERR_FILENO, {STDERR_FILENO}}};
    std::erase_if(table, [](const auto& entry) { return entry.second.closes_on_exec; });
  } else if (record.type == Type::Clone) {
    tables_.try_emplace(record.note<recording::CloneNote>().pid, tables_[record.pid]);
  } else if (record.type == Type::Death) {
    tables_.erase(record.pid);
    std::erase_if(entered_, [&](const auto& entry) { return entry.second.pid == record.pid; });
  } else if (record.type == Type::Enter && can_matter(*record.row)) {
    entered_[record.tid] = {record.pid, record.row, {record.payload.begin(), record.payload.end()}};
  } else if (record.type == Type::OwnOutput && entered_.contains(record.tid)) {
    const recording::Bytes bytes = record.note<recording::OwnOutputNote>().bytes;
    entered_[record.tid].masked.assign(bytes.begin(), bytes.end());
  } else if (record.type == Type::Copied || record.type == Type::Ran ||
             record.type == Type::Result) {
    follow_call(record);
  }
}

void StandardStreams::follow_call(const recording::Record& record) {
  const auto found = entered_.find(record.tid);
  if (found == entered_.end()) return;
  Entered& entered = found->second;
  const EnteredCall call = broker::parse_enter(*entered.row, entered.payload);
  Table& table = tables_[record.pid];
  if (record.type == Type::Copied) {
    const recording::Bytes bytes = record.note<recording::CopiedNote>().bytes;
    entered.copied_bytes += bytes.size();
    if (const auto target = table.find(int_in(call, Role::Target)); target != table.end())
      print_to(target->second.stream, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    return;
  }
  // Result records need not have the order in which the kernel took the writes, but Ran notes do.
  const int64_t result =
      record.type == Type::Ran ? record.note<recording::RanNote>().result : record.value;
  if (result >= 0 && call.row->call_class == Class::Write) {
    print_written(table, call, entered, result);
  } else if (result >= 0) {
    change_table(table, call, result);
  }
  entered_.erase(found);
}

}  // namespace tandem::replay
