#include "ghumvee/features/replay/own_calls.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>

#include "broker/results.h"
#include "ghumvee/features/replay/restore.h"
#include "ghumvee/formats/recording/call_text.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::replay {
namespace {

using broker::Class;

constexpr uint64_t kPrivateDescriptors = 96;
constexpr size_t kMaxReportBytes = 64 << 10;

// The recorded program's would describe another build at other addresses.
bool is_about_itself(const std::string& path) {
  constexpr std::array kNames{"maps", "smaps", "exe", "cmdline", "environ", "auxv"};
  return std::ranges::any_of(
      kNames, [&](const char* name) { return path == fmt::format("/proc/self/{}", name); });
}

// Opening a pipe or a device can already have an effect. Major 1 is /dev/null and its kin. The
// build runs on hostile input, so it must not look into other processes.
bool is_harmless_to_open(const std::string& path, RealPid own) {
  constexpr std::string_view kProc = "/proc/";
  const std::string target = read_link(path);
  const long pid = target.starts_with(kProc) ? std::strtol(&target[kProc.size()], nullptr, 10) : 0;
  if (pid != 0 && pid != raw(own)) return false;
  struct stat status {};
  return stat(path.c_str(), &status) == 0 &&
         (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
          (S_ISCHR(status.st_mode) && major(status.st_rdev) == 1));
}

void serve_own(Thread& thread, int32_t tid) {
  const broker::Row& row = thread.row();
  if (row.runs == broker::Runs::Never) return thread.answer(-row.error);
  if (maps_segments(row)) return thread.answer(-ENOSYS);
  if (sets_thread_word(row)) {
    thread.note_thread_word();
    return thread.answer(row.act == Act::SetTidAddress ? tid : 0);
  }
  const bool is_hint = row.call_class == Class::Memory || row.call_class == Class::Advice;
  if (is_hint && row.runs != broker::Runs::Handler && row.act != Act::AdviseOnMemory)
    return thread.answer(0);
  thread.let_through();
}

}  // namespace

OwnCalls::OwnCalls(const recording::ProgramNote& program, const Build& build)
    : build_(build), first_private_(descriptor_limit_for(program) - kPrivateDescriptors) {}

OwnCalls::Descriptors OwnCalls::descriptors_of(Thread& thread, const rules::Call& call) const {
  Descriptors found = Descriptors::None;
  for (const size_t position : call.row->positions_of(broker::Kind::Fd)) {
    const auto fd = static_cast<int64_t>(call.arguments.at(position));
    if (fd == AT_FDCWD) continue;
    struct stat status {};
    if (std::cmp_less(fd, first_private_) ||
        lstat(thread.tracee().descriptor_path(fd).c_str(), &status) != 0)
      return Descriptors::Recorded;
    found = Descriptors::Private;
  }
  return found;
}

bool OwnCalls::serve(Thread& thread, const rules::Call& call, int32_t pid, int32_t tid) {
  const Act act = call.row->act;
  const Importance importance = importance_of(*call.row);
  const std::string path = recording::path_in(call);
  if (importance == Importance::Own) {
    serve_own(thread, tid);
  } else if (act == Act::GetPid || act == Act::GetTid) {
    thread.answer(act == Act::GetPid ? pid : tid);
  } else if (descriptors_of(thread, call) == Descriptors::Private) {
    serve_private(thread, call);
  } else if (importance == Importance::Lookup && is_about_itself(path)) {
    run(thread, call);
  } else if (path.starts_with(kReportPath) && act == Act::OpenFile) {
    open_scratch(thread, true);
  } else if (call.row->call_class == Class::Filesystem && !path.empty() &&
             build_.rules.find_private(rules::Side::Follower,
                                       std::filesystem::absolute(path).lexically_normal()) !=
                 nullptr) {
    act == Act::OpenFile ? open_scratch(thread, false) : thread.answer(0);
  } else {
    return false;
  }
  return true;
}

// A private descriptor is a file that is open for reading, or it lies in memory.
void OwnCalls::serve_private(Thread& thread, const rules::Call& call) {
  const Act act = call.row->act;
  switch (call.row->call_class) {
    case Class::Write:
      return report_fds_.contains(call.arguments[0]) ? report(thread, call) : thread.let_through();
    case Class::Close: report_fds_.erase(call.arguments[0]); return thread.let_through();
    case Class::Read:
    case Class::Lookup:
    case Class::Query: return thread.let_through();
    case Class::Memory: return map_privately(thread);
    case Class::Open: return open_privately(thread, call);
    case Class::Descriptor: break;
    case Class::Control:
      if (act == Act::FileControl && call.arguments[1] == F_SETFD) return thread.let_through();
      return thread.answer(0);
    default: return thread.answer(-EPERM);
  }
  const uint64_t least = act == Act::FileControl ? call.arguments[2] : 0;
  const int64_t copy = !call.row->is(Trait::CopiesDescriptor)
                           ? -EPERM
                           : thread.call(SYS_fcntl, {call.arguments[0], F_DUPFD_CLOEXEC,
                                                     std::max(least, first_private_)});
  if (copy >= 0 && report_fds_.contains(call.arguments[0])) report_fds_.insert(copy);
  thread.answer(copy);
}

void OwnCalls::run(Thread& thread, const rules::Call& call) {
  const Act act = call.row->act;
  const Class call_class = call.row->call_class;
  if (descriptors_of(thread, call) == Descriptors::Recorded) {
    return thread.answer(call_class == Class::Close  ? 0
                         : act == Act::DeviceControl ? -ENOTTY
                                                     : -EBADF);
  }
  if (act == Act::ReadTimestamp)
    return thread.answer(static_cast<int64_t>(__builtin_ia32_rdtsc() & INT64_MAX));
  if (call_class == Class::Open) return open_privately(thread, call);
  if (act == Act::MakePipe) return make_pipe(thread);
  if (act == Act::Exec) {
    if (thread.exec() == 0) prepare_program(thread, *build_.code_files);
    return;
  }
  // It knows itself by recorded ids, which mean other processes here.
  if (call_class == Class::Info && call.row->args[0].kind == broker::Kind::Pid) {
    Arguments arguments = thread.arguments();
    arguments[0] = 0;
    return thread.answer(thread.call(call.row->number, arguments));
  }
  const bool sets_own_limit =
      act == Act::SetLimit && (!names_pids(*call.row) || call.arguments[0] == 0);
  const bool polls_for_signal = act == Act::TakeSignal && call.input_of(2) != nullptr &&
                                call.input_of(2)->bytes == std::string(sizeof(timespec), '\0');
  if (only_asks(*call.row) || call_class == Class::Lookup || sets_own_limit || polls_for_signal ||
      act == Act::Personality)
    return thread.let_through();
  const bool is_own_setting = call.row->is(Trait::Setting) && act != Act::SetLimit;
  thread.answer(call_class == Class::Wait || is_own_setting ? 0 : -EPERM);
}

int64_t OwnCalls::out_of_the_way(Thread& thread, int64_t fd) const {
  if (fd < 0) return fd;
  const auto low = static_cast<uint64_t>(fd);
  const int64_t high = thread.call(SYS_fcntl, {low, F_DUPFD_CLOEXEC, first_private_});
  thread.call(SYS_close, {low});
  return high;
}

void OwnCalls::open_privately(Thread& thread, const rules::Call& call) {
  const bool has_folder = call.row->args[0].kind == broker::Kind::Fd;
  const Arguments& arguments = thread.arguments();
  const uint64_t flags = call.row->word(broker::Role::DescriptorFlags, arguments);
  const int64_t path = thread.call(
      SYS_openat, {has_folder ? arguments[0] : static_cast<uint64_t>(AT_FDCWD),
                   arguments[has_folder ? 1 : 0], O_PATH | (flags & (O_DIRECTORY | O_NOFOLLOW))});
  if (path < 0) return thread.answer(path);
  int64_t fd = -EACCES;
  if (is_harmless_to_open(thread.tracee().descriptor_path(path), thread.twin().process)) {
    fd = thread.call(SYS_open,
                     {thread.post(fmt::format("/proc/self/fd/{}", path)), O_RDONLY | O_NONBLOCK});
  }
  thread.call(SYS_close, {static_cast<uint64_t>(path)});
  thread.answer(out_of_the_way(thread, fd));
}

void OwnCalls::open_scratch(Thread& thread, bool is_report) {
  const int64_t fd =
      out_of_the_way(thread, thread.call(SYS_memfd_create, {thread.post("scratch")}));
  if (is_report && fd >= 0) report_fds_.insert(fd);
  thread.answer(fd);
}

void OwnCalls::map_privately(Thread& thread) const {
  const auto [hint, size, protection, flags, fd, offset] = thread.arguments();
  if ((protection & PROT_EXEC) == 0) return thread.let_through();
  const int64_t start = thread.call(SYS_mmap, thread.arguments());
  if (!broker::is_error(start)) {
    rewrite_code(
        thread, *build_.code_files, thread.tracee().descriptor_path(fd),
        {{static_cast<uint64_t>(start), broker::align_up(size, broker::kPageBytes)}, offset});
  }
  thread.answer(start);
}

void OwnCalls::make_pipe(Thread& thread) const {
  const uint64_t address = thread.arguments()[0];
  const int64_t result = thread.call(thread.number(), thread.arguments());
  if (result == 0) {
    auto ends = thread.tracee().memory().load<std::array<int32_t, 2>>(address);
    for (int32_t& end : ends) end = static_cast<int32_t>(out_of_the_way(thread, end));
    thread.tracee().memory().store(address, ends);
  }
  thread.answer(result);
}

void OwnCalls::report(Thread& thread, const rules::Call& call) {
  const std::string* text = rules::written_by(call);
  if (text == nullptr) return thread.answer(-EINVAL);
  if (text->empty()) return thread.answer(0);
  if (!report_) report_.emplace();
  report_->text += text->substr(0, kMaxReportBytes - report_->text.size());
  // A sanitizer that needs a child process to name functions has only offsets here.
  if (report_->backtrace.empty() && text->find("Sanitizer: ") != std::string::npos)
    report_->backtrace = thread.backtrace();
  thread.answer(std::ssize(*text));
}

}  // namespace tandem::replay
