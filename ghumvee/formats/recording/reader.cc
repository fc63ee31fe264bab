#include "ghumvee/formats/recording/reader.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "broker/call_table.h"
#include "broker/domain_state.h"
#include "ghumvee/formats/report/text.h"

namespace tandem::recording {
namespace {

// One call moves less than 2 GiB.
constexpr uint64_t kMostUnfinishedBytes = 9ULL << 28U;

UniqueFd open_recording(const std::string& path) {
  return UniqueFd(checked(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                          "read " + report::printable(path)));
}

}  // namespace

Reader::Reader(const std::string& path)
    : Reader(open_recording(path), path == "-" ? "standard input" : report::printable(path)) {}

Reader::Reader(UniqueFd fd, std::string name) : blocks_(std::move(fd), std::move(name)) {
  const std::optional<FragmentHeader> first = assemble();
  if (!first) throw Error(blocks_.name() + " was cut short before its first whole block");
  if (first->type != Type::Run) blocks_.damaged("it does not describe the run");
  run_ = record_.note<RunNote>();
  if (run_.windows.empty() || run_.windows.size() > broker::kMaxReplicas || run_.command.empty()) {
    blocks_.damaged("it describes an impossible run");
  }
  std::map<std::string, const broker::Row*> known;
  for (const broker::Row& row : broker::rows()) known.emplace(name_in_recording(row), &row);
  for (const std::string& call : run_.calls) {
    const auto found = known.find(call);
    rows_.push_back(found == known.end() ? nullptr : found->second);
  }
}

std::optional<FragmentHeader> Reader::assemble() {
  for (;;) {
    while (rest_.empty()) {
      const std::optional<ByteView> block = blocks_.next();
      if (!block) return std::nullopt;
      rest_ = *block;
    }
    FragmentHeader header;
    unpack(rest_, header);
    record_.payload = take(rest_, header.size);
    const bool is_last = (header.flags & broker::kMoreFragments) == 0;
    if (is_last && unfinished_.empty()) return header;

    // Nothing comes between the fragments of a note, and no task has the number 0.
    const TaskKey key = is_note(header.type) ? TaskKey{} : TaskKey{header.domain, header.task};
    unfinished_bytes_ += header.size;
    if (unfinished_bytes_ > kMostUnfinishedBytes || unfinished_.size() > tasks_.size() + 1) {
      blocks_.damaged("its records never end");
    }
    Bytes& bytes = unfinished_[key];
    bytes.insert(bytes.end(), record_.payload.begin(), record_.payload.end());
    if (!is_last) continue;
    record_.payload = assembled_ = std::move(bytes);
    unfinished_.erase(key);
    unfinished_bytes_ -= assembled_.size();
    return header;
  }
}

const broker::Row& Reader::row_at(size_t index) const {
  if (index >= rows_.size()) blocks_.damaged("a record names no call");
  if (rows_[index] == nullptr) {
    throw Error(fmt::format("{} holds the call '{}', which this tandem does not know",
                            blocks_.name(), report::printable(run_.calls[index])));
  }
  return *rows_[index];
}

void Reader::identify(const FragmentHeader& header) {
  const auto found = tasks_.find({header.domain, header.task});
  const auto named = static_cast<int32_t>(header.value);
  if (header.type == Type::Program || header.type == Type::Death) {
    record_.tid = record_.pid = named;
  } else if (found != tasks_.end()) {
    record_.tid = found->second.tid;
    record_.pid = found->second.pid;
  } else if (is_note(header.type)) {
    record_.tid = record_.pid = 0;
  } else {
    blocks_.damaged("a record belongs to no task");
  }
}

void Reader::follow_tasks(const FragmentHeader& header) {
  const TaskKey key{header.domain, header.task};
  if (header.type == Type::Program || header.type == Type::Death) {
    std::erase_if(tasks_, [this](const auto& entry) {
      if (entry.second.pid != record_.pid) return false;
      if (auto cut = unfinished_.extract(entry.first)) unfinished_bytes_ -= cut.mapped().size();
      return true;
    });
  }
  if (header.type == Type::Program) tasks_[key] = {record_.tid, record_.pid};
  if (header.type == Type::Exit) tasks_.erase(key);
  if (header.type == Type::Handover) {
    unfinished_.clear();
    unfinished_bytes_ = 0;
  }
  if (header.type == Type::Clone) {
    const auto child = record_.note<CloneNote>();
    tasks_[{child.domain, child.task}] = {child.tid, child.pid};
  }
}

const Record* Reader::next() {
  const std::optional<FragmentHeader> header = end_ ? std::nullopt : assemble();
  if (!header) return nullptr;
  const Type type = header->type;
  if ((type > Type::Signal && type <= Type::Run) || type > Type::Handover ||
      header->route > broker::Route::Deny) {
    blocks_.damaged("a record is of no known type");
  }
  if (type == Type::End) {
    end_ = record_.note<EndNote>();
    if (!rest_.empty()) blocks_.damaged("it goes on after its last record");
    blocks_.expect_end();
    return nullptr;
  }
  ++record_.number;
  record_.type = type;
  record_.flags = header->flags;
  record_.route = header->route;
  record_.row = type == Type::Enter || type == Type::Result ? &row_at(header->row) : nullptr;
  record_.value = header->value;
  record_.task = header->task;
  // What ghumvee has written has no time of its own.
  if (header->time_ms != 0) {
    record_.time_ms = std::max(static_cast<int32_t>(header->time_ms - run_.first_ms), 0);
  }
  identify(*header);
  if (is_note(type)) follow_tasks(*header);
  return &record_;
}

std::optional<int> Reader::status() const {
  return end_ && end_->reason.empty() ? std::optional(end_->status & 0xff) : std::nullopt;
}

std::string Reader::shortfall() const {
  if (!end_) {
    return fmt::format("{} was cut short; its last whole block ends with record {}", blocks_.name(),
                       record_.number);
  }
  if (end_->reason.empty()) return {};
  return fmt::format("{} ends before the run did, with record {}: {}", blocks_.name(),
                     record_.number, report::printable(end_->reason));
}

report::Divergence Reader::divergence_in(const DivergenceNote& note) const {
  if (note.reason > static_cast<uint8_t>(report::Reason::Heap) || note.accounts.empty() ||
      note.accounts.size() > broker::kMaxReplicas) {
    blocks_.damaged("it describes an impossible divergence");
  }
  report::Divergence divergence{static_cast<report::Reason>(note.reason), {}};
  for (const DivergenceNote::Account& account : note.accounts) {
    report::Account& copy = divergence.accounts.emplace_back();
    copy.replica = account.replica;
    copy.pid = account.pid;
    copy.row = account.row < 0 ? nullptr : &row_at(account.row);
    copy.payload = account.payload;
    copy.happened = account.happened;
    copy.backtrace = account.backtrace;
  }
  return divergence;
}

}  // namespace tandem::recording
