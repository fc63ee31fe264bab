// A helper inherits the leader's seccomp filter, under which no call runs without a tracer. So it
// stays traced, with all that it starts, and ghumvee lets each of their stops pass.
#include "ghumvee/features/helpers/helpers.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "ghumvee/platform/base/read_file.h"

namespace tandem::helpers {
namespace {

using tasks::RealPid;
using tasks::Task;

struct Executed {
  std::string path;
};

bool makes_task(int event) {
  return event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE;
}

class Helpers final : public tasks::Feature {
 public:
  explicit Helpers(tasks::World& world) : world_(world) {}

  loop::Co<std::optional<int64_t>> before_call(Task& task, const broker::Capture& call) override {
    if (call.row->act != broker::Act::Exec) co_return std::nullopt;
    const std::span<const std::byte> bytes =
        call.bytes_of(call.row->position_of(broker::Role::Path));
    const std::string_view name(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const std::filesystem::path path = name.substr(0, name.find('\0'));
    const bool starts_at_folder = call.row->args[0].kind != broker::Kind::Fd;
    const std::filesystem::path whole =
        starts_at_folder ? read_link(task.leader().tracee.proc_path("cwd")) / path : path;
    // After a link, `..` leads elsewhere than it reads.
    const bool is_plain = std::ranges::count(whole, "..") == 0;
    task.attached.of<Executed>().path = is_plain ? whole.lexically_normal() : "";
    co_return std::nullopt;
  }

  // A script goes by the path that was executed, and the target of a link by its own too.
  bool takes_program(Task& task) override {
    tracee::Tracee& leader = task.leader().tracee;
    for (const std::string& path :
         {task.attached.of<Executed>().path, read_link(leader.proc_path("exe"))}) {
      if (path.empty() || !world_.options.unreplicated.match(path)) continue;
      world_.reporter.warning("unreplicated",
                              fmt::format("{} runs once, and none of its calls is checked", path));
      tracees_.insert(leader.tid());
      leader.set_signal_mask(task.signal_mask);
      if (const auto held = std::exchange(task.held_signal, std::nullopt))
        kill(raw(leader.tid()), held->si_signo);
      leader.resume();
      return true;
    }
    return false;
  }

  bool lets_pass(tracee::Stop stop) override {
    if (!tracees_.contains(stop.tid) && !is_newborn(stop)) return false;
    if (stop.is_death()) tracees_.erase(stop.tid);
    // The end of the process that the program knows is for the core to tell.
    if (stop.is_death() || stop.is_exit()) return false;

    tracee::Tracee tracee(world_.reaper, stop.tid);
    if (makes_task(stop.event())) adopt(static_cast<RealPid>(tracee.event_message()));
    if (stop.event() == PTRACE_EVENT_EXEC) {
      tracees_.erase(static_cast<RealPid>(tracee.event_message()));  // A second thread's tid.
      tracees_.insert(stop.tid);
    }
    if (stop.is_group_stop()) {
      tracee.stay_stopped();
    } else {
      tracee.resume(stop.is_signal() ? stop.signal() : 0);
    }
    return true;
  }

  // What a session has left running must outlive a restart of its server, as it does natively.
  [[nodiscard]] bool prolongs_run() const override {
    return world_.options.operation.ends_with != config::EndsWith::All && !tracees_.empty();
  }

  void on_end() override {
    for (const RealPid tid : tracees_) kill(raw(tid), SIGKILL);
  }

 private:
  // Its first stop may come before its parent's event, and so may its death.
  void adopt(RealPid child) {
    if (raw(child) != 0 && early_.erase(child) == 0) tracees_.insert(child);
  }

  bool is_newborn(tracee::Stop stop) {
    if (tracees_.empty() || !stop.is_pause() || world_.find(stop.tid)) return false;
    const std::string status = fmt::format("/proc/{}/status", raw(stop.tid));
    const auto is_helper = [&](const char* field) {
      return tracees_.contains(static_cast<RealPid>(read_field(status, field).value_or(0)));
    };
    if (!is_helper("Tgid") && !is_helper("PPid")) return false;
    tracees_.insert(stop.tid);
    early_.insert(stop.tid);
    return true;
  }

  tasks::World& world_;
  std::set<RealPid> tracees_;
  std::set<RealPid> early_;
};

}  // namespace

std::unique_ptr<tasks::Feature> unreplicated_helpers(tasks::World& world) {
  if (world.options.unreplicated.list.empty()) return nullptr;
  return std::make_unique<Helpers>(world);
}

}  // namespace tandem::helpers
