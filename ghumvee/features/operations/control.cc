#include "ghumvee/features/operations/control.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "broker/names.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/features/operations/main_process.h"
#include "ghumvee/features/operations/snapshot.h"
#include "ghumvee/formats/report/event_log.h"
#include "ghumvee/formats/report/value_text.h"
#include "policies/reader.h"

namespace tandem::operations {
namespace {

using Json = nlohmann::ordered_json;

// The client's problem. An Error is the monitor's, and ends the run.
struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

std::string reply_with(const Json& fields) {
  Json reply = {{"schema", kControlSchema}};
  reply.update(fields);
  return reply.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

// A request is flat, and copying or printing a deep one would recurse.
Json parse_request(std::string_view line) {
  Json request = Json::parse(line, [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 1) throw Refusal("a request has no nested values");
    return true;
  });
  if (!request.is_object() || request.value("schema", 0) != kControlSchema)
    throw Refusal(fmt::format("this tandem takes requests of schema {}", kControlSchema));
  return request;
}

Json bans_of(const Service& service) {
  Json list = Json::array();
  for (const auto& [address, ban] : service.bans.table()) {
    const auto left = std::chrono::ceil<std::chrono::seconds>(ban.until - Bans::Clock::now());
    if (left.count() <= 0) continue;
    list.push_back(
        {{"address", address.text()}, {"seconds_left", left.count()}, {"refused", ban.refused}});
  }
  return list;
}

Json status_of(const Service& service) {
  const Snapshot now(service);
  const auto uptime = std::chrono::system_clock::now() - service.started;
  Json status = {{"pid", getpid()},
                 {"state", name_of(service.state())},
                 {"uptime_seconds", uptime / std::chrono::seconds(1)},
                 {"program", service.options.command.front()},
                 {"policy", service.options.policy.name},
                 {"tightening", service.is_tightening()},
                 {"on_divergence", service.options.recovery.mode_name()},
                 {"protected", service.is_protected()},
                 {"processes", now.processes},
                 {"tasks", now.tasks},
                 {"replicas", Json::array()}};
  for (const Snapshot::Replica& replica : now.replicas) {
    status["replicas"].push_back({{"replica", replica.index},
                                  {"pid", replica.pid},
                                  {"role", replica.leads ? "leader" : "follower"},
                                  {"lag_bytes", replica.lag_bytes},
                                  {"lag_ms", replica.lag_ms}});
  }
  status["observers"] = Json::array();
  for (const auto& [number, pid, program] : now.observers)
    status["observers"].push_back({{"observer", number}, {"pid", pid}, {"program", program}});
  for (size_t route = now.calls.size(); route-- > 0;)
    status["calls"][std::string(name_of(static_cast<broker::Route>(route)))] = now.calls.at(route);
  report::EventLog& log = service.reporter.events();
  status["signatures"] = Json::array();
  for (const auto& [signature, entry] : log.sightings.entries()) {
    status["signatures"].push_back({{"signature", signature},
                                    {"assessment", name_of(entry.assessment)},
                                    {"count", entry.count}});
  }
  status["bans"] = bans_of(service);
  status["event_counts"] = log.counts();
  status["events_lost"] = log.lost();
  status["last_events"] = Json::array();
  for (const std::string& line : log.latest()) status["last_events"].push_back(Json::parse(line));
  return status;
}

// A program that blocks a signal may be reading it from a signalfd.
bool survives(const tasks::Process& process, int signal) {
  return process.actions->disposition(signal) != tasks::Disposition::Terminate ||
         std::ranges::any_of(process.tasks, [signal](const tasks::Task& task) {
           return (task.signal_mask & tracee::set_of(signal)) != 0;
         });
}

}  // namespace

ControlServer::ControlServer(Service& service, SignalHandler on_signal)
    : service_(service),
      on_signal_(std::move(on_signal)),
      file_(service.options.operation.control_socket),
      server_(service.loop, file_.listen(),
              {.most_bytes = kMostControlBytes,
               .admit = [this](int socket) { return admit(socket); },
               .on_accept_failure =
                   [&service](int error) {
                     service.reporter.alert(
                         "cannot-accept",
                         fmt::format("cannot accept a client for control: {}", strerror(error)));
                   }}) {}

loop::RequestServer::Responder ControlServer::admit(int socket) {
  const std::optional<ucred> peer = operator_at(socket);
  if (!peer) {
    service_.reporter.warning("control-refused",
                              "the control socket has refused a replica, another user, or a "
                              "process that had exited");
    return nullptr;
  }
  return [this, peer = *peer](std::string_view received) -> std::optional<std::string> {
    const size_t end = received.find('\n');
    if (end == std::string_view::npos) return std::nullopt;
    return answer(received.substr(0, end), peer);
  };
}

std::string ControlServer::answer(std::string_view line, const ucred& peer) {
  try {
    const Json request = parse_request(line);
    if (request.at("command") == "status") return reply_with(status_of(service_));
    const std::string done = obey(request, peer);
    service_.reporter.event(
        "control",
        {{"command", request.at("command")}, {"text", done}, {"pid", peer.pid}, {"uid", peer.uid}});
    return reply_with({{"done", done}});
  } catch (const Json::exception& error) {
    return reply_with({{"error", fmt::format("bad request: {}", error.what())}});
  } catch (const policies::BadInput& error) {
    return reply_with({{"error", error.what()}});
  } catch (const Refusal& error) {
    return reply_with({{"error", error.what()}});
  }
}

std::string ControlServer::obey(const Json& request, const ucred& peer) {
  const auto command = request.at("command").get<std::string>();
  if (command == "evict" && request.contains("observer"))
    return evict_observer(request.at("observer").get<uint64_t>());
  if (command == "evict") return evict(request.at("replica").get<uint64_t>());
  if (command == "tighten") return tighten(request);
  if (command == "unban") return unban(request.at("address").get<std::string>());
  if (command == "stop") return signal_program(SIGTERM, peer);
  if (command == "reload") return reload(peer);
  if (command != "reopen") throw Refusal("unknown command " + policies::in_quotes(command));
  if (service_.options.events_file.empty()) return "there is no events file";
  try {
    service_.reporter.events().reopen();
  } catch (const Error& error) {
    throw Refusal(error.what());
  }
  return "the events file is reopened";
}

std::string ControlServer::evict(uint64_t replica) {
  tasks::World* world = service_.world();
  if (world == nullptr) throw Refusal(fmt::format("replica {} is not running", replica));
  try {
    lockstep::evict(*world, std::min<uint64_t>(replica, UINT32_MAX), "evicted by the operator");
  } catch (const Error& error) {
    throw Refusal(error.what());
  }
  return fmt::format("replica {} is evicted", replica);
}

// The recording finds it gone, and reports that.
std::string ControlServer::evict_observer(uint64_t number) {
  const Snapshot now(service_);
  const auto observer = std::ranges::find(now.observers, number, &Snapshot::Observer::number);
  if (observer == now.observers.end())
    throw Refusal(fmt::format("observer {} is not running", number));
  kill(observer->pid, SIGKILL);
  return fmt::format("observer {} is evicted", number);
}

// The client has read the files, so that the monitor never waits for one.
std::string ControlServer::tighten(const Json& request) {
  const auto name = request.at("name").get<std::string>();
  policies::Policy policy =
      compile(policies::read_policy_text(request.at("policy").get<std::string>(), name));
  policy.name = name;
  try {
    service_.tighten(
        tightened(service_.options, std::move(policy), request.value("keep_stricter", false)));
  } catch (const LooserPolicy& error) {
    throw Refusal(error.what());
  }
  return "the policy is now " + service_.options.policy.name;
}

std::string ControlServer::unban(const std::string& address) {
  if (address == "all") {
    service_.bans.lift_all();
    return "all bans are lifted";
  }
  const std::optional<IpAddress> parsed = IpAddress::parse(address);
  if (!parsed) throw Refusal(policies::in_quotes(address) + " is neither an IP address nor 'all'");
  if (!service_.bans.lift(*parsed)) throw Refusal(parsed->text() + " is not banned");
  return fmt::format("the ban of {} is lifted", parsed->text());
}

std::string ControlServer::reload(const ucred& peer) {
  const int signal = service_.options.operation.reload_signal;
  if (signal == 0) throw Refusal("the program cannot reload; restart it");
  if (const tasks::World* world = service_.world()) {
    for (const tasks::VisiblePid pid : signal_targets(*world)) {
      if (survives(world->processes.at(pid), signal)) continue;
      throw Refusal(fmt::format("{} would end the program; set reload_signal, or restart it",
                                report::signal_name(signal)));
    }
  }
  return signal_program(signal, peer);
}

std::string ControlServer::signal_program(int signal, const ucred& peer) {
  signalfd_siginfo info{};
  info.ssi_signo = signal;
  info.ssi_code = SI_USER;
  info.ssi_pid = peer.pid;
  info.ssi_uid = peer.uid;
  on_signal_(info);
  if (service_.world() == nullptr) return "no replicas are running";
  return "the program was sent " + report::signal_name(signal);
}

}  // namespace tandem::operations
