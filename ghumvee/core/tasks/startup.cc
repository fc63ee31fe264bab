#include "ghumvee/core/tasks/startup.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "ghumvee/platform/base/read_file.h"
#include "policies/bad_input.h"

namespace tandem::tasks {
namespace {

// Descriptors above this still work, but cost a lookup in each call.
constexpr uint64_t kMostMappedFds = 1U << 20U;

// Where the leader will wait for the followers, they had better keep close behind.
uint32_t nap_ns_for(const policies::Policy& policy) {
  const bool defers = std::ranges::any_of(policy.routes, [](const broker::RowRoutes& routes) {
    return std::ranges::count(routes.by_kind, broker::Route::Deferred) != 0;
  });
  return defers ? 100'000 : 1'000'000;
}

space::LoadSettings settings_of(World& world, bool is_first_program) {
  const config::RunOptions& options = world.options;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  space::LoadSettings settings;
  settings.wants_key = options.protection_keys;
  settings.guards_key = options.has(config::Guard::KeyGadgets);
  settings.shuffles = options.layout == config::Layout::Shuffled;
  settings.has_common_data = options.layout == config::Layout::Code;
  settings.leaves_to_kernel = options.layout == config::Layout::Kernel;
  broker::ProcessState& shared = settings.shared;
  // Root may raise its hard limit.
  shared.fd_limit =
      std::bit_ceil(std::clamp<uint64_t>(files.rlim_max, kMostMappedFds / 16, kMostMappedFds));
  shared.spins = spins_for(world);
  shared.nap_ns = nap_ns_for(options.policy);
  shared.times_calls =
      !options.stats_file.empty() || options.recovery.mode == config::OnDivergence::Audit;
  shared.ticks = world.clock.rate();
  shared.lead = options.policy.lead;
  shared.temporal = options.policy.temporal;
  shared.injection = options.injection;
  shared.routes = options.policy.routes;
  world.tell(&Feature::before_load, settings, is_first_program);
  return settings;
}

void warn_of_weaknesses(World& world, const Twin& twin, const space::LoadedProgram& program) {
  if (!program.space->hidden.has_key()) {
    world.reporter.warning("no-protection-keys",
                           "protection keys are not in use, so IP-MON's memory is only hidden");
  }
  if (program.space->layout.has_common_data) {
    world.reporter.warning("common-data",
                           "under --layout code, the heap, the stack and mapped data lie at the "
                           "same addresses in every replica");
  }
  for (const auto& [file, count] : program.gadgets) warn_of_gadgets(world, file, count);
  for (const std::string& file : program.unshuffled) warn_of_unshuffled(world, file);
  if (program.has_writable_code && program.space->guards_key) warn_of_writable_code(world);
  if (!program.has_fixed_code) return;
  const std::string text = fmt::format(
      "{} is not position-independent, so its code and data lie at the same addresses in every "
      "replica",
      read_link(twin.tracee.proc_path("exe")));
  const bool refuses = world.options.refuses_fixed_code;
  world.reporter.warning(refuses ? "fixed-code" : "fixed-address", text);
  if (refuses) {
    throw Error(policies::printable(text) + "; --fixed-code refuse forbids that", kCannotExecute);
  }
}

}  // namespace

uint32_t spins_for(const World& world) {
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return count >= world.options.replicas ? 5 : 0;
}

std::shared_ptr<Domain> open_domain(World& world, const Crew& crew, space::HiddenRegion& hidden) {
  const uint64_t ring_bytes = world.options.policy.lead.buffer_bytes;
  auto file = space::SharedFile::create(crew, hidden, "tandem-domain",
                                        broker::kDomainStateBytes + ring_bytes);
  if (!file) return nullptr;
  hidden.map_domain(crew, *file, ring_bytes);
  file->close_in(crew);
  return std::make_shared<Domain>(std::move(file->own), ring_bytes, world.followers(), world.stats);
}

void start_task(World& world, Task& task, const std::function<broker::Frame(Twin&)>& frame_for) {
  broker::TaskState state{};
  state.id = task.id;
  state.pid = raw(task.process.pid);
  state.tid = raw(task.tid());
  state.has_own_files = task.process.has_own_files;
  world.tell(&Feature::on_start, task, state);
  for (Twin* twin : task.crew) {
    state.frame = frame_for(*twin);
    task.process.space->hidden.start_task(*twin, task.slot, state);
    twin->tracee.set_signal_mask(task.signal_mask);
    twin->tracee.resume();
  }
}

bool start_program(World& world, Task& task, bool is_first) {
  const space::LoadedProgram program =
      space::load_program(task.leader().tracee.is_gone() ? task.crew : task.survivors(),
                          settings_of(world, is_first), world.code_files);
  if (!program.space) return false;
  for (const Twin* twin : task.survivors()) warn_of_weaknesses(world, *twin, program.of(*twin));

  Process& process = task.process;
  process.space = program.space;
  task.slot = process.space->hidden.take_slot(task.crew);
  process.domain = open_domain(world, task.crew, process.space->hidden);
  if (!process.domain) {
    if (task.leader().tracee.is_gone()) return false;
    throw Error("cannot create the replication buffer: the program has no descriptor to spare");
  }
  task.id = process.domain->add_task();
  process.life.end_exec();
  world.tell(&Feature::on_program, task, program);
  start_task(world, task, [&](Twin& twin) {
    broker::Frame frame{};
    frame.rip = twin.local(program.of(twin).entry);
    frame.rsp = twin.local(program.of(twin).stack_pointer);
    frame.flags = twin.tracee.registers().eflags;
    return frame;
  });
  return true;
}

}  // namespace tandem::tasks
