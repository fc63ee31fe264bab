// procfs can show a replica another's layout, IP-MON's secrets or ghumvee's memory. What counts is
// the opened object, never the path that led to it.
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>
#include <sstream>

#include "broker/results.h"
#include "ghumvee/core/lockstep/guards.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::lockstep {
namespace {

using namespace std::string_view_literals;

struct Access {
  bool is_refused = false;
  Renderer render = nullptr;
  bool lists_children = false;
};

pid_t pid_named(const std::string& name) {
  pid_t pid = 0;
  std::from_chars(name.data(), name.data() + name.size(), pid);
  return pid;
}

std::string as_it_is(std::string_view text, broker::Window /*leader*/, broker::Window /*reader*/) {
  return std::string(text);
}

std::string without_hidden_pids(const World& world, const std::string& list) {
  std::istringstream pids(list);
  std::string shown;
  for (pid_t pid = 0; pids >> pid;) {
    if (!world.is_hidden(pid)) shown += fmt::format("{} ", pid);
  }
  return shown;
}

Access judge(const World& world, const Twin& leader, uint64_t fd) {
  if (!world.options.has(config::Guard::Procfs)) return {};
  const std::string link = leader.tracee.descriptor_path(fd);
  struct statfs filesystem {};
  if (statfs(link.c_str(), &filesystem) != 0) return {};
  if (filesystem.f_type == TMPFS_MAGIC) return {read_link(link).starts_with("/memfd:tandem-")};
  if (filesystem.f_type != PROC_SUPER_MAGIC) return {};

  const std::filesystem::path path = read_link(link);
  const std::string name = path.filename();
  const pid_t pid = pid_named(path.parent_path().filename());
  const bool is_hidden = world.is_hidden(pid);
  if (name == "kcore") return {true};
  if (!is_hidden && !world.find(tasks::RealPid{pid})) return {};

  constexpr std::array kRevealing{"mem"sv,     "syscall"sv,   "stack"sv,
                                  "pagemap"sv, "numa_maps"sv, "map_files"sv};
  constexpr std::array kForListings{"stat"sv,    "statm"sv, "status"sv,
                                    "cmdline"sv, "comm"sv,  "task"sv};
  const bool is_refused = is_hidden ? std::ranges::count(kForListings, name) == 0
                                    : std::ranges::count(kRevealing, name) != 0;
  if (name == "children") return {is_refused, as_it_is, true};
  return {is_refused, renderer_for(name)};
}

// Asking the kernel costs a tenth of a lockstep call. So a "no" is kept until some call may have
// changed what a number means, provided that the policy lets ghumvee see all those calls.
bool transfers_with_procfs(AgreedCall& call) {
  struct PlainFiles : std::set<std::pair<tasks::VisiblePid, uint64_t>> {};
  auto& known = call.process.domain->attached.of<PlainFiles>();
  const broker::Row& row = call.row();
  if (!row.is(Trait::WithinFile) || row.effect != broker::Effect::None) known.clear();
  if (row.call_class != broker::Class::Read && row.call_class != broker::Class::Write) return false;
  if (known.contains({call.process.pid, call.arg(0)})) return false;
  const broker::FdKinds kinds = kinds_of(call.task, call.agreed());
  if ((kinds & bit_of(broker::FdKind::Proc)) != 0) return true;
  if (kinds != 0 && row.is(Trait::WithinFile) && call.world.options.shows_every_close)
    known.emplace(call.process.pid, call.arg(0));
  return false;
}

int64_t refuse(World& world) {
  world.reporter.refusal("procfs-refused",
                         "the program was refused a file that shows or changes the "
                         "memory of a replica or of the monitor");
  return -EACCES;
}

// The text is taken anew at offset 0, so that it does not change between the reads of one pass.
int64_t read_rendered(AgreedCall& call, const Access& access) {
  const UniqueFd file = copy_leader_fd(call.world, call.task, call.arg(0));
  const bool has_offset =
      call.row().has(Role::Offset) && static_cast<int64_t>(call.arg(Role::Offset)) != -1;
  const auto offset =
      has_offset ? static_cast<off_t>(call.arg(Role::Offset)) : lseek(file.get(), 0, SEEK_CUR);
  if (offset < 0) return -EINVAL;
  if (call.agreed().outputs.size() != 1) return -EFAULT;
  auto& texts = call.process.proc_snapshots[static_cast<int>(call.arg(0))];
  const space::Replica& leader = call.task.leader().replica;
  if (offset == 0 || texts.at(leader.index).empty()) {
    std::string original = read_all(file.get());
    if (access.lists_children) original = without_hidden_pids(call.world, original);
    for (const Twin* twin : call.task.crew)
      texts.at(twin->replica.index) = access.render(original, leader.window, twin->replica.window);
  }

  size_t size = 0;
  for (Twin* twin : call.task.crew) {
    const std::string& text = texts.at(twin->replica.index);
    broker::Capture& capture = call.capture_of(*twin);
    if (capture.outputs.size() == 0) continue;  // A rule lets it skip this call.
    broker::Output& output = capture.outputs[0];
    size = output.filled =
        std::min<size_t>(output.capacity, text.size() - std::min<size_t>(offset, text.size()));
    if (size != 0) std::memcpy(output.data, text.data() + offset, size);
    if (!twin->replica.leads()) {
      call.world.tell(&tasks::Feature::on_own_output, call.task, *twin,
                      std::string_view(reinterpret_cast<const char*>(output.data), size));
    }
    tracee::RemoteMemory memory = twin->tracee.memory();
    if (broker::deliver_outputs(capture, memory) != 0) return -EFAULT;
  }
  if (!has_offset) lseek(file.get(), offset + static_cast<off_t>(size), SEEK_SET);
  return static_cast<int64_t>(size);
}

}  // namespace

int64_t judge_opened_file(World& world, Twin& leader, uint64_t fd) {
  if (!judge(world, leader, fd).is_refused) return static_cast<int64_t>(fd);
  leader.tracee.call(SYS_close, {fd});
  return refuse(world);
}

// Judged again here, because a descriptor may also be inherited or received.
Outcome serve_procfs(AgreedCall& call) {
  const broker::Row& row = call.row();
  if (!transfers_with_procfs(call)) return std::nullopt;
  const bool is_plain_read = row.call_class == broker::Class::Read && row.is(Trait::WithinFile);
  for (const size_t position : row.positions_of(broker::Kind::Fd)) {
    const Access access = judge(call.world, call.task.leader(), call.arg(position));
    if (access.is_refused) return refuse(call.world);
    if (access.render == nullptr) continue;
    // EINVAL makes programs fall back from sendfile and splice.
    return is_plain_read ? read_rendered(call, access) : -EINVAL;
  }
  return std::nullopt;
}

}  // namespace tandem::lockstep
