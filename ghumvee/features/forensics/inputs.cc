#include "ghumvee/features/forensics/inputs.h"

#include <algorithm>
#include <deque>

#include "broker/call_table.h"
#include "broker/codec.h"
#include "broker/questions.h"
#include "broker/results.h"

namespace tandem::forensics {
namespace {

using broker::Class;
using broker::FdKind;
using broker::RecordType;

constexpr uint64_t kReach = 4 * broker::kMiB;
constexpr size_t kMostInputs = 256;

std::optional<IpEndpoint> endpoint_among(std::span<const std::string_view> outputs) {
  for (const std::string_view output : outputs) {
    if (const std::optional<IpEndpoint> endpoint = IpEndpoint::in(output)) return endpoint;
  }
  return std::nullopt;
}

// The outputs of each message of a read, with its bytes first. In a batch those follow their
// length, and come before the message's flags.
std::vector<std::span<const std::string_view>> messages_in(
    std::span<const std::string_view> outputs, const broker::Row& row) {
  constexpr size_t kFlagsBytes = sizeof(size_t) + sizeof(int);
  if (row.args[1].kind != broker::Kind::OutMessage || row.args[1].count_arg == broker::kNoArg)
    return {outputs};
  std::vector<std::span<const std::string_view>> messages;
  for (size_t at = 1; at + 1 < outputs.size(); ++at) {
    if (outputs[at - 1].size() != sizeof(uint32_t) || outputs[at + 1].size() != kFlagsBytes)
      continue;
    if (!messages.empty()) messages.back() = {messages.back().data(), &outputs[at]};
    messages.push_back(outputs.subspan(at));
  }
  return messages;
}

class Reader {
 public:
  Reader(const tasks::Task& task, uint64_t position) : task_(task), position_(position) {
    for (const tasks::Task& each : task.process.tasks) calls_.try_emplace(each.id);
  }

  Inputs read(std::optional<int> target) {
    const std::vector<tasks::RecordView> records = task_.stream()->history(position_, kReach);
    const auto parting =
        std::ranges::lower_bound(records, position_, {}, &tasks::RecordView::position);
    std::for_each(records.begin(), parting, [this](const auto& record) { follow(record); });
    Inputs inputs;
    if (target) inputs.target = source_of(*target);
    std::for_each(parting, records.end(), [this](const auto& record) { follow(record); });

    for (const auto& [fd, source] : sources_) source->open_as = fd;
    inputs.are_all = has_seen_start_ && !has_dropped_any_;
    inputs.latest_first.assign(std::make_move_iterator(inputs_.rbegin()),
                               std::make_move_iterator(inputs_.rend()));
    inputs.round = round_;
    return inputs;
  }

 private:
  struct Call {
    const broker::Row* row = nullptr;
    broker::FdKinds kinds = 0;
    broker::Arguments arguments{};
    std::vector<uint8_t> outputs{};
    bool is_in_fragments = false;
  };

  std::shared_ptr<Source>& source_of(uint64_t fd) {
    std::shared_ptr<Source>& source = sources_[static_cast<int>(fd)];
    if (!source) source = std::make_shared<Source>();
    return source;
  }

  void follow(const tasks::RecordView& record) {
    const broker::RecordHeader& header = record.header;
    const auto found = calls_.find(header.task);
    if (found == calls_.end() || header.row >= broker::rows().size()) return;
    Call& call = found->second;
    const bool continues =
        std::exchange(call.is_in_fragments, (header.flags & broker::kMoreFragments) != 0);
    if (header.type == RecordType::Start && header.task == task_.process.tasks.front().id) {
      has_seen_start_ = true;
    } else if (header.type == RecordType::Enter && !continues) {
      begin(call, record);
    } else if (header.type == RecordType::Result && call.row != nullptr) {
      if (call.row->call_class == Class::Read || call.row->call_class == Class::Accept)
        call.outputs.insert(call.outputs.end(), record.payload.begin(), record.payload.end());
      if (!call.is_in_fragments && header.value >= 0) finish(call, record);
    }
  }

  void begin(Call& call, const tasks::RecordView& record) {
    call.row = &broker::rows()[record.header.row];
    call.kinds = record.header.kinds;
    call.outputs.clear();
    call.arguments = broker::read_as<broker::Arguments>(
        {reinterpret_cast<const char*>(record.payload.data()), record.payload.size()});
    // What the followers have not agreed on has run only if it is relaxed.
    const bool has_run =
        record.position < position_ || record.header.route == broker::Route::Relaxed;
    if (has_run && call.row->effect == broker::Effect::Closes)
      sources_.erase(static_cast<int>(call.arguments[0]));
  }

  void finish(const Call& call, const tasks::RecordView& record) {
    const broker::Row& row = *call.row;
    const auto result = static_cast<uint64_t>(record.header.value);
    if (row.call_class == Class::Accept) {
      source_of(result) = std::make_shared<Source>(
          Source{{}, endpoint_among(broker::parse_result(call.outputs)), true});
    } else if (row.effect == broker::Effect::Replaces || row.is(broker::Trait::CopiesDescriptor)) {
      const std::shared_ptr<Source> original = source_of(call.arguments[0]);
      source_of(result) = original;
    } else if (record.position >= position_) {
      return;
    } else if (row.act == broker::Act::Map && (call.arguments[2] & PROT_EXEC) != 0) {
      // What the loader has read of a library is no input.
      const std::shared_ptr<Source> file =
          source_of(row.word(broker::Role::Source, call.arguments));
      std::erase_if(inputs_, [&file](const Input& input) { return input.source == file; });
    } else if (row.call_class == Class::Poll) {
      round_ += record.header.task == task_.id ? 1 : 0;
    } else if (row.call_class == Class::Write && row.has(broker::Role::Target)) {
      Source& target = *source_of(row.word(broker::Role::Target, call.arguments));
      target.answered_in = target.answered_in.value_or(round_);
    } else if (row.call_class == Class::Read && result != 0) {
      add_inputs(call, record.header);
    }
  }

  // Events and procfs bring nothing from outside, and neither do the program's own addresses.
  void add_inputs(const Call& call, const broker::RecordHeader& result) {
    if ((call.kinds & (bit_of(FdKind::Event) | bit_of(FdKind::Proc))) != 0 ||
        (result.flags & broker::kHasOwnBytes) != 0)
      return;
    const std::shared_ptr<Source> source = source_of(call.arguments[0]);
    source->answered_in.reset();
    const std::vector<std::string_view> outputs = broker::parse_result(call.outputs);
    for (const std::span<const std::string_view> message : messages_in(outputs, *call.row)) {
      if (message.empty() || message.front().empty()) continue;
      inputs_.push_back({source, static_cast<int>(call.arguments[0]),
                         (call.kinds & bit_of(FdKind::Socket)) != 0, result.task == task_.id,
                         std::string(message.front()), endpoint_among(message.subspan(1)), round_});
      if (inputs_.size() <= kMostInputs) continue;
      inputs_.pop_front();
      has_dropped_any_ = true;
    }
  }

  const tasks::Task& task_;
  uint64_t position_;
  std::map<tasks::TaskId, Call> calls_;  // The latest of each task of the process.
  std::map<int, std::shared_ptr<Source>> sources_;
  uint64_t round_ = 0;
  std::deque<Input> inputs_;
  bool has_seen_start_ = false;
  bool has_dropped_any_ = false;
};

}  // namespace

Inputs inputs_before(const tasks::Task& task, uint64_t position, std::optional<int> target) {
  return Reader(task, position).read(target);
}

}  // namespace tandem::forensics
