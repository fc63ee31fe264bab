#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <sstream>

#include "broker/call_table.h"
#include "ghumvee/front/doctor/finding.h"
#include "ghumvee/platform/base/capabilities.h"
#include "ghumvee/platform/base/programs.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/image/elf_file.h"

namespace tandem::doctor {
namespace {

using enum Finding::Level;
using image::ElfFile;

constexpr int kDeepestScript = 4;  // The kernel follows no more interpreters.

// The program on the first line of a script. If that is `env`, it is the one that `env` will run.
std::optional<std::string> interpreter_of(int fd) {
  std::string start(256, '\0');
  start.resize(std::max<ssize_t>(pread(fd, start.data(), start.size(), 0), 0));
  if (!start.starts_with("#!")) return std::nullopt;
  std::istringstream words(start.substr(2, start.find('\n') - 2));
  std::string interpreter;
  words >> interpreter;
  for (std::string word; interpreter.ends_with("/env") && words >> word;) {
    if (!word.starts_with('-') && word.find('=') == std::string::npos) return word;
  }
  return interpreter;
}

bool has_segment(const ElfFile& file, uint32_t type, uint32_t flags = 0) {
  return std::ranges::any_of(file.segments(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == type && (segment.p_flags & flags) == flags;
  });
}

Finding examine_position(const ElfFile& file, const config::RunOptions& options) {
  if (file.header().e_type == ET_DYN) return {"pie", Ok, "it is position-independent"};
  return {"pie", options.refuses_fixed_code ? Failure : Warning,
          "it is not position-independent, so its code and data lie at the same addresses in "
          "every replica",
          "Build it with -fPIE -pie, or with -static-pie. `--fixed-code refuse` rejects it."};
}

Finding examine_linking(const ElfFile& file) {
  if (has_segment(file, PT_INTERP)) return {"static", Ok, "it is linked dynamically"};
  if (file.section(".symtab") != nullptr)
    return {"static", Ok, "it is static, and has its symbols"};
  return {"static", Warning,
          "it is static and stripped, so library functions that seed from an address cannot be "
          "found and may raise false alarms",
          "Keep its symbols or link it dynamically, and try it with `--on-divergence audit`."};
}

Finding examine_rights(int fd, const config::RunOptions& options) {
  struct stat status {};
  fstat(fd, &status);
  const char* grant = (status.st_mode & S_ISUID) != 0                        ? "the setuid bit"
                      : (status.st_mode & S_ISGID) != 0                      ? "the setgid bit"
                      : fgetxattr(fd, "security.capability", nullptr, 0) > 0 ? "file capabilities"
                                                                             : nullptr;
  if (grant == nullptr) return {"setuid", Ok, "it asks for no further rights"};
  if (options.rights.honours_setuid && can_honour_setuid())
    return {"setuid", Ok, fmt::format("it has {}, and gains what it would natively", grant)};
  return {"setuid", Warning, fmt::format("it has {}, and under tandem gains nothing by it", grant),
          "Start tandem with the rights that the program needs, or as root with `--setuid on`."};
}

Finding examine_stack(const ElfFile& file) {
  if (!has_segment(file, PT_GNU_STACK, PF_X) && !has_segment(file, PT_LOAD, PF_X | PF_W))
    return {"writable-code", Ok, "it has none"};
  return {"writable-code", Warning,
          "its stack or a segment is writable and executable, so injected code could open "
          "IP-MON's protection key",
          "Link it with -z noexecstack, or relax no write."};
}

// A function of libc has its call's name, and those of liburing start like theirs.
Finding examine_calls(const ElfFile& file, const config::RunOptions& options) {
  std::map<std::string_view, bool> may_run;
  for (const broker::Row& row : broker::rows()) {
    const broker::RowRoutes& routes = options.policy.routes.at(index_of(row));
    may_run[row.name] |= std::ranges::min(routes.by_kind) != broker::Route::Deny;
  }
  std::set<std::string_view> refused;
  for (const std::string_view name : file.imports()) {
    const std::string_view call = name.starts_with("io_uring_") ? "io_uring_setup" : name;
    if (may_run.contains(call) && !may_run.at(call)) refused.insert(call);
  }
  if (refused.empty()) return {"calls", Ok, "it imports none that is always refused"};
  return {"calls", Warning,
          fmt::format("it imports calls that will be refused: {}", fmt::join(refused, ", ")),
          "Switch off what needs them. `tandem policy explain POLICY CALL` says why, and the "
          "events of a run say whether it makes them."};
}

std::vector<Finding> examine_file(const std::string& name, const config::RunOptions& options,
                                  int depth) {
  const auto failure = [](std::string text, std::string advice) {
    return std::vector<Finding>{{"program", Failure, std::move(text), std::move(advice)}};
  };
  const std::optional<std::string> path = find_program(name);
  if (!path) return failure(name + " is not found", "Give its full path, or install it.");
  if (!is_executable_file(*path))
    return failure(*path + " cannot be executed", "Name a file that this user may execute.");
  const UniqueFd fd(open(path->c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) {
    return failure(fmt::format("{} cannot be read: {}", *path, strerror(errno)),
                   "Let this user read it: tandem analyses its code.");
  }
  if (const auto interpreter = interpreter_of(fd.get()); interpreter && depth < kDeepestScript) {
    std::vector<Finding> findings = examine_file(*interpreter, options, depth + 1);
    findings.insert(findings.begin(),
                    {"script", Ok, fmt::format("{} is run by {}", *path, *interpreter)});
    return findings;
  }
  const std::optional<ElfFile> file = ElfFile::open(fd.get());
  if (!file) {
    return failure(*path + " is no x86-64 program",
                   "Use a 64-bit build. A script needs a first line such as #!/bin/sh.");
  }
  return {{"program", Ok, *path + " is an x86-64 program"},
          examine_position(*file, options),
          examine_linking(*file),
          examine_rights(fd.get(), options),
          examine_stack(*file),
          examine_calls(*file, options)};
}

}  // namespace

std::vector<Finding> examine_program(const std::string& name, const config::RunOptions& options) {
  return examine_file(name, options, 0);
}

}  // namespace tandem::doctor
