#include "ghumvee/features/masking/masking.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "broker/questions.h"
#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/features/masking/logs.h"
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
    if (!settings.shared.unlikeness.consults) settings.shared.masking = mode_;
  }

  bool on_request(Task& task, Twin& twin, broker::Request request) override {
    if (request != broker::Request::IsLog || !twin.replica.leads()) return false;
    const uint64_t answer = logs_.include(task, task.state_in(twin).request_value) ? 1 : 0;
    twin.tracee.memory().store(
        task.state_address(twin) + offsetof(broker::TaskState, request_value), answer);
    twin.tracee.return_from_call(0);
    return true;
  }

  // Nothing is let through here: the calls are compared again, whole, with the masks in them.
  bool on_difference(Task& task) override {
    const lockstep::AgreedCall call(world_, task);
    const broker::Row& row = call.row();
    if (task.process.space->consults || !holds_its_bytes(row)) return false;
    std::vector<Text> texts;
    for (const Twin* twin : task.crew) {
      if (call.capture_of(*twin).row != &row) return false;
      const std::span<const std::byte> bytes = call.capture_of(*twin).bytes_of(1);
      texts.push_back({twin->replica.window, {bytes.begin(), bytes.end()}});
    }
    const uint64_t fd = call.arg(broker::Role::Target);
    const std::vector<std::byte>& masked = texts.front().bytes;
    if ((mode_ == broker::Masking::InLogs && !logs_.include(task, fd)) || !mask_addresses(texts) ||
        std::ranges::equal(masked, call.agreed().bytes_of(1)))
      return false;

    for (Twin* twin : task.crew) {
      if (!replace_staged_bytes(task, *twin, row, masked)) return false;
    }
    // A replica that undid the masks could keep ghumvee here for ever.
    if (!std::ranges::equal(masked, lockstep::AgreedCall(world_, task).agreed().bytes_of(1)))
      return false;
    world_.tell(&Feature::on_own_output, task, task.leader(),
                std::string_view(reinterpret_cast<const char*>(masked.data()), masked.size()));
    warn(task, fd);
    return true;
  }

 private:
  void warn(Task& task, uint64_t fd) {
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
};

}  // namespace

std::unique_ptr<tasks::Feature> address_masking(tasks::World& world) {
  if (world.options.masking.mode == broker::Masking::Off || world.options.replicas == 1)
    return nullptr;
  return std::make_unique<AddressMasking>(world);
}

}  // namespace tandem::masking
