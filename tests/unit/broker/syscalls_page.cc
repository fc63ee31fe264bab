#include "tests/unit/broker/syscalls_page.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <sstream>
#include <string_view>
#include <vector>

#include "broker/call_table.h"
#include "broker/names.h"

namespace tandem::broker {
namespace {

constexpr std::string_view kIntroduction = R"(# System calls

What tandem does with each x86-64 system call. A call that is not listed fails with `ENOSYS` in all
replicas. A refused call never runs under any policy; `--events` records it once as `unsupported`.

This page is generated from the call table in `broker/calls/`, and a test fails if it is out of
date. After changing a row, build the tests and run:

    TANDEM_UPDATE_DOCS=1 build/bin/broker_tests --gtest_filter='SyscallsPage.*'

| column | meaning |
|---|---|
| operation | A command, request or group of flags that has a row of its own. Policies use these names; `other` is all the rest. |
| class | What policies route by. A **bold** class is sensitive: `lockstep` or `deny` under every policy. |
| runs in | `leader`: followers get its results. `all`: every replica executes it. `handler`: ghumvee carries it out. |
| blocks | `always`: the task gives up the turn. `by fd`: it does on a blocking pipe, socket or device. `rarely`: another task takes the turn if the call drags on. `never`: the task keeps it. |
| arguments | How each is compared. `in` is read by the kernel and compared byte for byte; `out` is written by it and copied to the followers. `[16]` is a size in bytes, and `[#3]` a count that the third argument gives. An `address` is compared as an offset into the replica's window. `-` is ignored. |
)";

std::string extent(const Arg& arg) {
  const std::string unit = std::to_string(arg.unit);
  if (arg.count_arg == kNoArg) return "[" + unit + "]";
  return "[#" + std::to_string(arg.count_arg + 1) + (arg.unit > 1 ? "*" + unit : "") +
         (arg.has_type ? "+8]" : "]");
}

std::string text_of(const Arg& arg) {
  const bool is_batch = arg.count_arg != kNoArg;
  switch (arg.kind) {
    case Kind::None: return "-";
    case Kind::Int: return "int";
    case Kind::Value: return "long";
    case Kind::Fd: return "fd";
    case Kind::Pid: return "pid";
    case Kind::Address:
    case Kind::Range: return "address";
    case Kind::Word: return "futex";
    case Kind::String: return "string";
    case Kind::StringList: return "strings";
    case Kind::In: return "in" + extent(arg);
    case Kind::Out: return "out" + extent(arg);
    case Kind::InOut: return "in-out" + extent(arg);
    case Kind::InVector: return "in iovec" + extent(arg);
    case Kind::OutVector: return "out iovec" + extent(arg);
    case Kind::InMessage: return is_batch ? "in mmsghdr" + extent(arg) : "in msghdr";
    case Kind::OutMessage: return is_batch ? "out mmsghdr" + extent(arg) : "out msghdr";
    case Kind::InSockaddr: return "sockaddr" + extent(arg);
    case Kind::OutSized: return "out" + extent(arg);
    case Kind::SizeWord: return "socklen";
    case Kind::PollFds: return "pollfds";
    case Kind::FdSet: return "fd_set";
    case Kind::EpollEvent: return "epoll_event";
    case Kind::EpollEvents: return "out epoll_events";
    case Kind::WaitMask:
    case Kind::WaitMaskPair: return "sigmask";
    case Kind::InList: return "sock_fprog";
    case Kind::OutList: return "out ifconf";
  }
  return "";
}

std::string arguments_of(const Row& row) {
  std::string text;
  for (size_t arg = 0; arg < row.arg_count; ++arg) {
    text += (arg > 0 ? ", " : "") + text_of(row.args[arg]);
  }
  return text.empty() ? text : "`" + text + "`";
}

std::string class_of(const Row& row) {
  const std::string name(name_of(row.call_class));
  return is_sensitive(row.call_class) ? "**" + name + "**" : name;
}

void put_line(std::ostream& page, std::initializer_list<std::string_view> cells) {
  for (const std::string_view cell : cells) page << "| " << cell << (cell.empty() ? "" : " ");
  page << "|\n";
}

void put_row(std::ostream& page, const Row& row, bool has_siblings) {
  constexpr std::array kRuns = {"leader", "all", "handler"};
  constexpr std::array kBlocks = {"never", "rarely", "by fd", "always"};
  const std::string call = std::string("`") + row.name + "`";
  const std::string name = *row.operation == '\0' ? "other" : row.operation;
  const std::string operation = has_siblings ? "`" + name + "`" : "";
  if (row.runs == Runs::Never) {
    put_line(page, {call, operation, strerrorname_np(row.error), row.note});
  } else {
    put_line(page, {call, operation, class_of(row), kRuns.at(static_cast<size_t>(row.runs)),
                    kBlocks.at(static_cast<size_t>(row.blocks)), arguments_of(row), row.note});
  }
}

}  // namespace

std::string syscalls_page() {
  std::map<std::string_view, std::vector<const Row*>> calls;
  for (const Row& row : rows()) {
    if (&row != &unknown_row()) calls[row.name].push_back(&row);
  }

  std::ostringstream supported;
  std::ostringstream refused;
  size_t running = 0;
  for (const auto& [name, own] : calls) {
    for (const Row* row : own)
      put_row(row->runs == Runs::Never ? refused : supported, *row, own.size() > 1);
    if (std::ranges::any_of(own, [](const Row* row) { return row->runs != Runs::Never; }))
      ++running;
  }

  std::ostringstream page;
  page << kIntroduction << "\n## Supported\n\n"
       << running << " calls, two of which stand for instructions.\n\n"
       << "| call | operation | class | runs in | blocks | arguments | note |\n"
       << "|---|---|---|---|---|---|---|\n"
       << supported.str() << "\n## Refused\n\n"
       << calls.size() - running << " whole calls, and some operations of others.\n\n"
       << "| call | operation | errno | reason |\n"
       << "|---|---|---|---|\n"
       << refused.str();
  return page.str();
}

}  // namespace tandem::broker
