#include "ghumvee/features/masking/masking.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "broker/heap_aliases.h"
#include "broker/questions.h"
#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/core/lockstep/file_parts.h"
#include "ghumvee/features/masking/logs.h"
#include "ghumvee/features/masking/own_pipes.h"
#include "ghumvee/features/masking/receiving.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::masking {
namespace {

using broker::Kind;
using tasks::Task;
using tasks::Twin;

// IP-MON stages the bytes of a write in one piece. False if they are not in its scratch memory.
bool replace_staged_bytes(const Task& task, Twin& twin, const broker::Row& row,
                          std::span<const std::byte> bytes) {
  tracee::RemoteMemory memory = twin.tracee.memory();
  uint64_t address = lockstep::own_arguments(twin)[1];
  if (row.args[1].kind == Kind::InMessage)
    address = memory.load<uint64_t>(address + offsetof(msghdr, msg_iov));
  if (row.args[1].kind != Kind::In)
    address = memory.load<uint64_t>(address + offsetof(iovec, iov_base));
  const broker::Span scratch = task.process.space->hidden.scratch(twin, task.slot);
  return scratch.contains(address) && bytes.size() <= scratch.end() - address &&
         memory.write(address, bytes.data(), bytes.size()) == bytes.size();
}

class AddressMasking final : public tasks::Feature {
 public:
  explicit AddressMasking(tasks::World& world) : world_(world) {}

  // Unlike builds have no place in common, and their rules say what may differ.
  void before_load(space::LoadSettings& settings, bool /*is_first_program*/) override {
    if (!settings.shared.unlikeness.consults)
      settings.shared.masking = std::max(mode_, broker::Masking::InLogs);
  }

  void on_start(Task& task, broker::TaskState& /*state*/) override {
    for (const auto& [pipe, count] : stand_ins_.counts())
      task.process.domain->state().stand_in_pipes.add(broker::file_hash(pipe.second));
  }

  loop::Co<lockstep::Outcome> before_call(Task& task, const broker::Capture& call) override {
    own_pipes_.before_call(task, call);
    co_return std::nullopt;
  }

  void after_call(Task& task, const broker::Capture& call, int64_t result) override {
    own_pipes_.after_call(task, call, result);
  }

  bool on_request(Task& task, Twin& twin, broker::Request request) override {
    if (request == broker::Request::OwnBytes) {
      task.answer(twin, give_own_bytes(world_, stand_ins_, task, twin) ? 1 : 0);
    } else if (request == broker::Request::Leeway && twin.replica.leads()) {
      task.answer(twin, static_cast<uint64_t>(leeway_of(task, task.state_in(twin).request_value)));
    } else {
      return false;
    }
    return true;
  }

  // Nothing is let through here: the calls are compared again, whole, with their new bytes.
  bool on_difference(Task& task) override {
    const lockstep::AgreedCall call(world_, task);
    const broker::Row& row = call.row();
    if (task.process.space->consults || !holds_its_bytes(row)) return false;
    std::vector<Text> texts;
    for (const Twin* twin : task.crew) {
      if (call.capture_of(*twin).row != &row) return false;
      const std::span<const std::byte> bytes = call.capture_of(*twin).bytes_of(1);
      const auto stock_address = [twin](uint64_t address) {
        tracee::RemoteMemory memory = twin->tracee.memory();
        return broker::heap::stock_address(twin->replica.window, memory, address);
      };
      texts.push_back({twin->replica.window, {bytes.begin(), bytes.end()}, stock_address});
    }
    const uint64_t fd = call.arg(broker::Role::Target);
    const bool differ =
        std::ranges::any_of(texts, [&](const Text& text) { return text.bytes != texts[0].bytes; });
    const std::optional<Remedy> remedy = differ ? make_equal(task, fd, texts) : std::nullopt;
    if (!remedy) return false;

    const std::vector<std::byte>& equal = texts.front().bytes;
    for (Twin* twin : task.crew) {
      if (!replace_staged_bytes(task, *twin, row, equal)) return false;
    }
    // A replica that undid this could keep ghumvee here for ever.
    const lockstep::AgreedCall again(world_, task);
    const auto is_changed = [&](const Twin* twin) {
      return std::ranges::equal(equal, again.capture_of(*twin).bytes_of(1));
    };
    if (!std::ranges::all_of(task.crew, is_changed)) return false;
    report(task, fd, *remedy, equal);
    return true;
  }

 private:
  enum class Remedy : uint8_t { Masks, StandIns, LeadersBytes };

  bool is_log(Task& task, uint64_t fd) {
    return mode_ != broker::Masking::Off && logs_.include(task, fd);
  }

  [[nodiscard]] bool is_unchecked(const Task& task, uint64_t fd) const {
    const config::PathPatterns& patterns = world_.options.masking.unchecked_files;
    if (patterns.list.empty()) return false;
    const std::optional<struct stat> status = lockstep::status_of(task, fd);
    return status && S_ISREG(status->st_mode) &&
           patterns.match(read_link(task.leader().tracee.descriptor_path(fd)));
  }

  broker::Leeway leeway_of(Task& task, uint64_t fd) {
    if (is_unchecked(task, fd)) return broker::Leeway::AnyBytes;
    if (is_log(task, fd)) return broker::Leeway::Addresses;
    return own_pipes_.far_end_of(task, fd) ? broker::Leeway::OwnPipe : broker::Leeway::None;
  }

  std::optional<Remedy> make_equal(Task& task, uint64_t fd, std::span<Text> texts) {
    if (!have_one_size(texts)) return std::nullopt;
    if (is_unchecked(task, fd)) {
      for (Text& text : texts.subspan(1)) text.bytes = texts[0].bytes;
      return Remedy::LeadersBytes;
    }
    const bool logs = is_log(task, fd);
    if (const auto own_end = logs ? std::nullopt : own_pipes_.far_end_of(task, fd))
      return stand_ins_.hide(texts, *own_end) ? std::optional(Remedy::StandIns) : std::nullopt;
    const bool may_mask = logs || mode_ == broker::Masking::Everywhere;
    return may_mask && mask_addresses(texts) ? std::optional(Remedy::Masks) : std::nullopt;
  }

  void report(Task& task, uint64_t fd, Remedy remedy, std::span<const std::byte> written) {
    if (remedy == Remedy::StandIns) {
      world_.reporter.warning("own-pipe",
                              "the program sends addresses to itself through a pipe or a socket "
                              "pair, so such writes may differ between the replicas");
    } else if (remedy == Remedy::LeadersBytes) {
      world_.reporter.warning("unchecked-file",
                              "under --unchecked-files, the leader's bytes were written to a file "
                              "where other replicas had different ones");
    } else {
      world_.tell(&Feature::on_own_output, task, task.leader(),
                  std::string_view(reinterpret_cast<const char*>(written.data()), written.size()));
      warn_of_masks(task, fd);
    }
  }

  void watch(FileIdentity pipe, bool holds_any) {
    const uint16_t hash = broker::file_hash(pipe.second);
    const bool is_watched =
        holds_any || std::ranges::any_of(stand_ins_.counts(), [hash](const auto& other) {
          return broker::file_hash(other.first.second) == hash;
        });
    for (const auto& [pid, process] : world_.processes) {
      if (!process.domain) continue;
      broker::FileSet& pipes = process.domain->state().stand_in_pipes;
      is_watched ? pipes.add(hash) : pipes.remove(hash);
    }
  }

  void warn_of_masks(Task& task, uint64_t fd) {
    const Twin& leader = task.leader();
    std::string target = read_link(leader.tracee.descriptor_path(fd));
    if (!target.starts_with('/')) target = "a " + target.substr(0, target.find(':'));
    world_.reporter.warning(
        "address-masked",
        fmt::format("the call at {} wrote an address to {}, which was masked",
                    report::address_text(leader.portable(task.state_in(leader).frame.rip)),
                    target));
  }

  tasks::World& world_;
  broker::Masking mode_ = world_.options.masking.mode;
  Logs logs_{world_};
  OwnPipes own_pipes_{world_};
  StandIns stand_ins_{[this](FileIdentity pipe, bool holds_any) { watch(pipe, holds_any); }};
};

}  // namespace

std::unique_ptr<tasks::Feature> address_masking(tasks::World& world) {
  if (world.options.replicas == 1) return nullptr;
  return std::make_unique<AddressMasking>(world);
}

}  // namespace tandem::masking
