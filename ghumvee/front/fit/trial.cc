#include "ghumvee/front/fit/trial.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <fstream>
#include <thread>

#include "ghumvee/front/trials/child.h"
#include "ghumvee/front/trials/descendants.h"
#include "ghumvee/front/trials/events.h"
#include "ghumvee/front/trials/socket_tables.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::fit {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using std::chrono::steady_clock;
using trials::Child;
using Words = std::vector<std::string>;

// Over all interfaces, so other programs count too.
uint64_t received_bytes() {
  const std::string table = read_file("/proc/net/dev");
  uint64_t total = 0;
  for (const std::string_view line : tracee::lines_of(table)) {
    if (const size_t colon = line.rfind(':'); colon != std::string_view::npos)
      total += std::stoull(std::string(line.substr(colon + 1)));
  }
  return total;
}

std::string executable_of(pid_t process) { return read_link(fmt::format("/proc/{}/exe", process)); }

Divergence divergence_from(const json& event) {
  const json call = event.value("call", json());
  Divergence divergence{
      .summary = fmt::format("the replicas parted{} (reason: {})",
                             call.is_string() ? " at " + call.get<std::string>() : "",
                             event.value("reason", "")),
      .program = event.value("program", ""),
      .heap_error = event.value("/heap_error/kind"_json_pointer, ""),
      .is_in_bytes = event.contains("/difference/offset"_json_pointer)};
  if (!divergence.program.empty()) divergence.summary += " in " + divergence.program;
  return divergence;
}

class Run {
 public:
  // Without `native`, this is the native run.
  Run(const Request& request, const Words& command, const Trial* native)
      : request_(request),
        native_(native),
        program_(command, Child::Kind::Server, ".", request.time_limit) {}

  Trial take() {
    try {
      await_start();
      put_under_load();
    } catch (const Error& error) {
      trial_.failure = error.what();
    }
    stop();
    trial_.errors = trials::Transcript::last_lines(program_.errors());
    trial_.error_lines =
        std::ranges::count_if(tracee::lines_of(program_.errors()),
                              [](std::string_view line) { return !line.starts_with("tandem:"); });
    if (load_) {
      trial_.load_output =
          trials::Transcript::last_lines(load_->output().received() + load_->errors());
    }
    return trial_;
  }

 private:
  [[nodiscard]] bool is_batch() const { return native_ != nullptr && native_->own_status; }

  size_t count_listeners() {
    std::vector<uint64_t> inodes;
    for (const int type : {SOCK_STREAM, SOCK_DGRAM}) {
      for (const auto& listener : trials::ip_listeners(type)) inodes.push_back(listener.inode);
    }
    for (const auto& listener : trials::unix_listeners()) inodes.push_back(listener.inode);
    size_t count = 0;
    for (const auto& [inode, process] : trials::sockets_of_descendants()) {
      const bool is_tandems = native_ != nullptr && process == program_.pid();
      if (is_tandems || std::ranges::count(inodes, inode) == 0) continue;
      trial_.servers.insert(executable_of(process));
      ++count;
    }
    return count;
  }

  // A server opens its sockets one by one, and then starts its workers.
  void await_start() {
    constexpr auto kSettling = 500ms;
    constexpr auto kWithoutListener = 1s;
    const bool must_listen = native_ != nullptr && !native_->servers.empty();
    auto due = steady_clock::now() + (native_ != nullptr ? kWithoutListener : request_.start_time);
    size_t listeners = 0;
    program_.await([&] {
      std::this_thread::sleep_for(20ms);
      if (const size_t now = count_listeners(); now > listeners) {
        listeners = now;
        due = steady_clock::now() + kSettling;
      }
      if (std::string own = executable_of(program_.pid()); !own.empty())
        trial_.first_program = std::move(own);
      return steady_clock::now() > due && (listeners != 0 || !must_listen);
    });
    if (native_ == nullptr && program_.status() && count_listeners() != 0)
      throw Error("the program has gone to the background; give it its option for the foreground");
    program_seconds_ = seconds_since(start_);
  }

  static double seconds_since(steady_clock::time_point start) {
    return std::chrono::duration<double>(steady_clock::now() - start).count();
  }

  // Throws Error if the program has ended in a way that it does not natively.
  void check_end() {
    const std::optional<int> status = program_.status();
    if (!status) return;
    trial_.own_status = exit_status_for(*status);
    const std::optional<int> expected = native_ != nullptr ? native_->own_status : 0;
    if (trial_.own_status != expected)
      throw Error(fmt::format("the program ended with status {}", *trial_.own_status));
  }

  void await_end() try { program_.finish(); } catch (const Error&) {
    throw Error("the program has not ended within the time limit, and neither does it listen");
  }

  void put_under_load() {
    check_end();
    const auto load_start = steady_clock::now();
    const uint64_t earlier_bytes = received_bytes();
    Child& load = load_.emplace(Words{"/bin/sh", "-c", request_.load}, Child::Kind::Server, ".",
                                request_.time_limit);
    load.await([&] {
      if (!program_.status()) program_seconds_ = seconds_since(start_);
      program_.collect();
      check_end();
      return false;
    });
    trial_.seconds = seconds_since(load_start);
    trial_.traffic_bytes = received_bytes() - earlier_bytes;
    if (const int status = exit_status_for(load.finish()); status != 0)
      throw Error(fmt::format("the load ended with status {}", status));

    // With no clients and no load to speak of, the program's own work is all there is to try.
    const bool works_alone = native_ == nullptr && trial_.servers.empty() && trial_.seconds < 1;
    if ((is_batch() || works_alone) && !program_.status()) {
      await_end();
      program_seconds_ = seconds_since(start_);
      check_end();
    }
    if (trial_.own_status && trial_.servers.empty()) trial_.seconds = program_seconds_;
  }

  // Followers get a signal where the leader did, so they first check all that came before.
  void stop() {
    constexpr auto kPatience = 10s;
    program_.send_signal(SIGTERM);
    program_.allow(kPatience);
    try {
      const int status = exit_status_for(program_.finish());
      if (native_ != nullptr && trial_.has_passed() && !is_batch() && status == kOwnError)
        trial_.failure = "tandem failed as the program was stopped";
    } catch (const Error&) {
      program_.send_signal(SIGKILL);
    }
  }

  const Request& request_;
  const Trial* native_;
  steady_clock::time_point start_ = steady_clock::now();
  double program_seconds_ = 0;
  Trial trial_;
  trials::Descendants descendants_;
  Child program_;
  std::optional<Child> load_;
};

}  // namespace

bool Trial::has_traffic() const {
  constexpr uint64_t kLeastBytes = 64 << 10;
  return traffic_bytes >= kLeastBytes && !servers.empty();
}

double Trial::throughput(const Trial& native) const {
  const double work = native.has_traffic() ? static_cast<double>(traffic_bytes) /
                                                 static_cast<double>(native.traffic_bytes)
                                           : 1;
  return work * native.seconds / seconds;
}

Trial run_natively(const Request& request) {
  return Run(request, request.run.command, nullptr).take();
}

Trial run_with_config(const Request& request, const std::string& config, const Trial& native) {
  const trials::ScratchFolder folder;
  const std::string file = folder.path() / "config.yaml";
  const std::string events = folder.path() / "events";
  if (!(std::ofstream(file) << config << std::flush)) throw_errno("write " + file);
  const Words command{read_link("/proc/self/exe"), "run", "--config", file, "--events", events};
  Trial trial = Run(request, command, &native).take();

  for (const json& event : trials::events_in(events, "warning"))
    trial.warnings.push_back({event.value("code", ""), event.value("text", "")});
  if (const auto divergences = trials::events_in(events, "divergence"); !divergences.empty()) {
    trial.divergence = divergence_from(divergences.front());
    trial.failure = trial.divergence->summary;
  }
  return trial;
}

}  // namespace tandem::fit
