#include "ghumvee/features/operations/metrics.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netdb.h>
#include <sys/resource.h>

#include <cstring>

#include "broker/names.h"
#include "ghumvee/features/operations/snapshot.h"
#include "ghumvee/formats/report/event_log.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/base/version.h"

namespace tandem::operations {
namespace {

class Exposition {
 public:
  // By convention, only the name of a counter ends in _total.
  void begin(std::string_view name, std::string_view help) {
    name_ = fmt::format("tandem_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }

  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;
  void sample(Labels labels, auto value) {
    std::string list;
    for (const auto& [label, text] : labels)
      list += fmt::format("{}{}=\"{}\"", list.empty() ? "{" : ",", label, escaped(text));
    text_ += fmt::format("{}{}{} {}\n", name_, list, list.empty() ? "" : "}", value);
  }

  void single(std::string_view name, std::string_view help, auto value) {
    begin(name, help);
    sample({}, value);
  }

  std::string take() { return std::move(text_); }

 private:
  static std::string escaped(std::string_view text) {
    std::string result;
    for (const char byte : report::printable(text)) {
      if (byte == '\\' || byte == '"') result += '\\';
      result += byte;
    }
    return result;
  }

  std::string name_;
  std::string text_;
};

void add_replicas(Exposition& out, const Service& service) {
  const Snapshot now(service);
  out.single("replicas", "Replicas that are running.", now.replicas.size());
  out.single("replicas_configured", "Replicas that a set starts with.", service.options.replicas);
  out.single("observers", "Observers that are running.", now.observers.size());
  out.single("processes", "The program's processes.", now.processes);
  out.single("tasks", "The program's threads, in all of its processes.", now.tasks);
  const auto for_followers = [&](auto value_of) {
    for (const Snapshot::Replica& replica : now.replicas) {
      if (!replica.leads)
        out.sample({{"replica", std::to_string(replica.index)}}, value_of(replica));
    }
  };
  out.begin("follower_lag_bytes", "Records that a follower has yet to check.");
  for_followers([](const Snapshot::Replica& replica) { return replica.lag_bytes; });
  out.begin("follower_lag_seconds", "The age of the oldest of those records.");
  for_followers([](const Snapshot::Replica& replica) { return replica.lag_ms / 1e3; });
  out.begin("calls_total", "The leader's system calls.");
  for (size_t route = 0; route < now.calls.size(); ++route)
    out.sample({{"route", name_of(static_cast<broker::Route>(route))}}, now.calls.at(route));
}

// A series must be there at 0, or Prometheus does not see its first step.
void add_events(Exposition& out, report::EventLog& log) {
  std::map<std::string, uint64_t> counts = log.counts();
  out.single("divergences_total", "Divergences.", log.sightings.total());
  out.begin("divergences_by_signature_total", "Divergences of each signature.");
  for (const auto& [signature, entry] : log.sightings.entries())
    out.sample({{"signature", signature}, {"assessment", name_of(entry.assessment)}}, entry.count);
  out.begin("divergences_by_assessment_total", "Divergences of each assessment.");
  for (size_t index = 0; index < report::kAssessmentCount; ++index) {
    const auto assessment = static_cast<report::Assessment>(index);
    out.sample({{"assessment", name_of(assessment)}}, log.sightings.count_of(assessment));
  }
  out.single("containments_total", "Domains that were ended by themselves.", counts["containment"]);
  out.single("bans_total", "Bans that were made or renewed.", counts["ban"]);
  out.single("evictions_total", "Replicas that were dropped.", counts["eviction"]);
  out.single("failovers_total", "Changes of the leader.", counts["failover"]);
  out.single("restarts_total", "Restarts after a stop.", counts["restart"]);
  for (const char* name : {"divergence", "denied", "logged", "unsupported", "warning", "observer"})
    counts.try_emplace(name);
  out.begin("events_total", "Events of every kind.");
  for (const auto& [name, count] : counts) out.sample({{"event", name}}, count);
  out.single("events_lost_total", "Events that could not be written.", log.lost());
}

void add_monitor(Exposition& out) {
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  out.single("monitor_cpu_seconds_total", "CPU time of the tandem process itself.",
             static_cast<double>(cpu.tv_sec) + static_cast<double>(cpu.tv_nsec) / 1e9);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  out.single("monitor_max_fds", "Its limit on descriptors.", limit.rlim_cur);
  const long resident_kib = read_field("/proc/self/status", "VmRSS").value_or(0);
  out.single("monitor_resident_memory_bytes", "Its resident memory, the streams included.",
             resident_kib * 1024);
  out.single("monitor_open_fds", "Its open descriptors.",
             descriptors_in("/proc/self/fd").size() - 1);
}

std::string metrics_of(const Service& service) {
  Exposition out;
  out.begin("info", "Always 1.");
  out.sample({{"version", kVersion},
              {"policy", service.options.policy.name},
              {"on_divergence", service.options.recovery.mode_name()}},
             1);
  out.single("healthy", "1 if /healthz answers 200.",
             static_cast<int>(service.state() == Service::State::Running));
  out.single("protected", "1 while replicas are being compared.",
             static_cast<int>(service.is_protected()));
  out.single("banned_addresses", "Addresses that are banned now.", service.bans.table().size());
  out.single("banned_connections_total", "Connections that were closed for a ban.",
             service.bans.refused());
  out.single("start_time_seconds", "When tandem started, since the epoch.",
             std::chrono::system_clock::to_time_t(service.started));
  add_replicas(out, service);
  add_events(out, service.reporter.events());
  add_monitor(out);
  return out.take();
}

// A scrape that takes the last descriptor must not end the run.
Page metrics_page(const Service& service) {
  try {
    return {200, metrics_of(service), "text/plain; version=0.0.4; charset=utf-8"};
  } catch (const std::runtime_error& error) {
    return {500, fmt::format("{}\n", error.what())};
  }
}

Page page_of(const Service& service, std::string_view path) {
  if (path == "/metrics") return metrics_page(service);
  if (path != "/healthz") return {404, "there are /metrics and /healthz\n"};
  const Service::State state = service.state();
  return {state == Service::State::Running ? 200U : 503U, fmt::format("{}\n", name_of(state))};
}

UniqueFd listen_at(const config::Endpoint& endpoint) {
  const std::string action =
      fmt::format("serve metrics on {} port {}", report::printable(endpoint.host), endpoint.port);
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(),
                                    &wanted, &found))
    throw Error(fmt::format("cannot {}: {}", action, gai_strerror(error)));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  // Of a name such as localhost, clients are surest to try the IPv4 address.
  while (found->ai_family != AF_INET && found->ai_next != nullptr) found = found->ai_next;

  UniqueFd listener(
      checked(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), action));
  const int on = 1;
  checked(setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), action);
  checked(bind(listener.get(), found->ai_addr, found->ai_addrlen), action);
  checked(listen(listener.get(), SOMAXCONN), action);
  return listener;
}

}  // namespace

MetricsServer::MetricsServer(Service& service, const config::Endpoint& endpoint)
    : server_(service.loop, listen_at(endpoint),
              {.most_bytes = kMostHeaderBytes,
               .admit =
                   [&service](int /*socket*/) {
                     return [&service](std::string_view received) {
                       return answer_http(
                           received, [&](std::string_view path) { return page_of(service, path); });
                     };
                   },
               .on_accept_failure =
                   [&service](int error) {
                     service.reporter.alert(
                         "cannot-accept",
                         fmt::format("cannot accept a client for metrics: {}", strerror(error)));
                   }}) {}

}  // namespace tandem::operations
