#include "ghumvee/features/operations/held_listeners.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "broker/questions.h"
#include "ghumvee/core/tasks/sockets.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/base/sockets.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::operations {
namespace {

using tasks::Task;

// A program may load its data before it binds. But clients must not wait for ever at an address
// that it no longer serves.
constexpr std::chrono::minutes kPatience{1};

std::optional<FileIdentity> socket_file_at(const Task& task, std::string_view bytes) {
  const std::string path(bytes.substr(0, bytes.find('\0')));
  const std::optional<struct stat> status =
      status_at(task.leader().tracee.proc_path(path.starts_with('/') ? "root/" : "cwd/") + path);
  return status && S_ISSOCK(status->st_mode) ? std::optional(identity_of(*status)) : std::nullopt;
}

bool has_path(std::string_view name) {
  constexpr size_t kPath = offsetof(sockaddr_un, sun_path);
  return name.size() > kPath && name.front() == AF_UNIX && name[kPath] != '\0';
}

std::optional<FileIdentity> file_named_by(const Task& task, std::string_view name) {
  if (!has_path(name)) return std::nullopt;
  return socket_file_at(task, name.substr(offsetof(sockaddr_un, sun_path)));
}

bool agree_in(int first, int second, int option) {
  return socket_option(first, option) == socket_option(second, option);
}

std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool put_in_place(Task& task, uint64_t fd, int socket) {
  tasks::Twin& leader = task.leader();
  const int64_t lent = tracee::lend_without_socket(leader.process, socket, leader.tracee,
                                                   task.process.space->hidden.mailbox(leader));
  if (lent < 0) return false;
  const uint64_t flags = leader.tracee.call(SYS_fcntl, {fd, F_GETFD}) == FD_CLOEXEC ? O_CLOEXEC : 0;
  const int64_t result = leader.tracee.call(SYS_dup3, {static_cast<uint64_t>(lent), fd, flags});
  leader.tracee.call(SYS_close, {static_cast<uint64_t>(lent)});
  return result >= 0;
}

}  // namespace

void HeldListeners::take_from(tasks::World& world) try {
  given_up_at_.reset();
  std::set<FileIdentity> seen;
  const auto is_new = [&seen](const UniqueFd& socket) {
    const std::optional<struct stat> status = status_at(link_to(socket.get()));
    return status && seen.insert(identity_of(*status)).second;
  };
  for (const Listener& listener : held_) is_new(listener.socket);
  for (auto& [pid, process] : world.processes) {
    const Task* task = process.living_task();
    if (task == nullptr || task->crew.empty()) continue;
    tasks::has_socket(*task, [&](UniqueFd socket) {
      if (serves_clients(socket.get()) && is_new(socket)) hold(*task, std::move(socket));
      return false;
    });
  }
} catch (const Error&) {
  // tandem is short of descriptors, and the next set needs them more.
  held_.clear();
}

void HeldListeners::hold(const Task& task, UniqueFd socket) {
  std::string name = local_name_of(socket.get());
  const std::optional<FileIdentity> file = file_named_by(task, name);
  // Such a socket was bound under one name and renamed, so no bind will ask for it.
  if (has_path(name) && !file) return;
  held_.push_back({std::move(socket), std::move(name), file});
}

void HeldListeners::on_program(Task& /*task*/, const space::LoadedProgram& /*program*/) {
  if (!given_up_at_) given_up_at_ = std::chrono::steady_clock::now() + kPatience;
}

void HeldListeners::look() {
  if (given_up_at_ && std::chrono::steady_clock::now() > *given_up_at_) held_.clear();
}

bool HeldListeners::has_file(const std::optional<FileIdentity>& file) const {
  return file && std::ranges::count(held_, file, &Listener::file) != 0;
}

// Before it binds a Unix socket, a server tries whether another still answers there, and removes
// the file. The first must fail, and the second must not cut the clients off.
loop::Co<std::optional<int64_t>> HeldListeners::before_call(Task& task,
                                                            const broker::Capture& call) {
  const broker::Row& row = *call.row;
  if (held_.empty()) co_return std::nullopt;
  if (row.act == broker::Act::Unlink) {
    const std::string_view path = text_of(call.bytes_of(row.position_of(broker::Role::Path)));
    if (has_file(socket_file_at(task, path))) co_return 0;
  }
  const std::string_view name = text_of(call.bytes_of(1));
  if (binds_socket(row)) co_return bind(task, static_cast<int>(call.compared[0]), name);
  if (row.carried == broker::Carried::Connect && has_file(file_named_by(task, name)))
    co_return -ECONNREFUSED;
  co_return std::nullopt;
}

std::optional<int64_t> HeldListeners::bind(Task& task, int fd, std::string_view name) {
  const UniqueFd fresh = tasks::copy_socket(task, fd);
  const std::optional<IpEndpoint> endpoint = IpEndpoint::in(name);
  const std::optional<FileIdentity> file = file_named_by(task, name);
  const auto is_there = [&](const Listener& listener) {
    const bool has_name = endpoint        ? IpEndpoint::in(listener.name) == endpoint
                          : listener.file ? listener.file == file
                                          : listener.name == name;
    return has_name && agree_in(listener.socket.get(), fresh.get(), SO_DOMAIN) &&
           agree_in(listener.socket.get(), fresh.get(), SO_TYPE) &&
           agree_in(listener.socket.get(), fresh.get(), SO_PROTOCOL);
  };
  if (const auto found = std::ranges::find_if(held_, is_there); found != held_.end()) {
    const UniqueFd socket = std::move(found->socket);
    held_.erase(found);
    fcntl(socket.get(), F_SETFL, fcntl(fresh.get(), F_GETFL));
    if (put_in_place(task, fd, socket.get())) return 0;
  }
  // The program's config has changed, and what is held must not be in its way.
  std::erase_if(held_, [&](const Listener& listener) {
    const std::optional<IpEndpoint> held = IpEndpoint::in(listener.name);
    return endpoint && held && held->port == endpoint->port &&
           agree_in(listener.socket.get(), fresh.get(), SO_TYPE);
  });
  return std::nullopt;
}

}  // namespace tandem::operations
