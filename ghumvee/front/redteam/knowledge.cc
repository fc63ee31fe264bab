#include "ghumvee/front/redteam/knowledge.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "broker/task_state.h"
#include "ghumvee/core/space/replica.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/image/elf_file.h"
#include "ghumvee/platform/image/loadable.h"

extern "C" const uint8_t ipmon_elf_begin[], ipmon_elf_end[];  // NOLINT(*-avoid-c-arrays)

namespace tandem::redteam {

Knowledge::Knowledge(const Scenario& scenario, pid_t started, std::vector<pid_t> replicas)
    : program_(scenario.command.front()), started_(started), replicas_(std::move(replicas)) {
  const std::string maps = read_file(fmt::format("/proc/{}/maps", pid_of(scenario.victim)));
  for (const std::string_view line : tracee::lines_of(maps)) {
    if (auto mapping = tracee::parse_maps_line(line)) mappings_.push_back(std::move(*mapping));
  }
}

pid_t Knowledge::pid_of(Party party) const {
  if (replicas_.empty() || party == Party::Tandem) return started_;
  if (party == Party::Leader) return replicas_.front();
  if (party == Party::Courier) {
    std::istringstream children(
        read_file(fmt::format("/proc/{0}/task/{0}/children", replicas_.front())));
    for (pid_t child = 0; children >> child;) {
      if (read_file(fmt::format("/proc/{}/comm", child)) == "tandem-courier\n") return child;
    }
  }
  if (replicas_.size() == 1) throw Error("the run has no follower");
  return replicas_[1];
}

uint64_t Knowledge::address_of(const std::string& symbol) const {
  const UniqueFd fd(checked(open(program_.c_str(), O_RDONLY | O_CLOEXEC), "read " + program_));
  const std::optional<image::ElfFile> file = image::ElfFile::open(fd.get());
  if (!file) throw Error(program_ + " is no ELF program");
  std::optional<uint64_t> value;
  file->for_each_symbol([&](std::string_view name, const Elf64_Sym& entry) {
    if (name == symbol) value = entry.st_value;
  });
  if (!value) throw Error(fmt::format("{} has no symbol {}", program_, symbol));
  if (file->header().e_type == ET_EXEC) return *value;

  const auto first = std::ranges::find(mappings_, program_, &tracee::MapsLine::name);
  if (first == mappings_.end()) throw Error("the victim has not mapped " + program_);
  return first->span.start + *value;
}

broker::Span Knowledge::mapped_part(broker::Span zone) const {
  broker::Span part;
  for (const tracee::MapsLine& mapping : mappings_) {
    if (!zone.contains(mapping.span.start)) continue;
    if (part.size == 0) part.start = mapping.span.start;
    part.size = mapping.span.end() - part.start;
  }
  if (part.size == 0) throw Error("the victim has not mapped IP-MON");
  return part;
}

// The monitor's part of a window starts with IP-MON's image, and ends with the tasks' cells.
uint64_t Knowledge::address_of(MonitorPart part) const {
  const uint64_t hidden = mapped_part(broker::kHiddenZone).start;
  const uint64_t ipmon = mapped_part(space::kWindowZone).start;
  const broker::Span monitors{broker::align_down(ipmon, broker::kMonitorWindowBytes),
                              broker::kMonitorWindowBytes};
  switch (part) {
    case MonitorPart::Image: return ipmon;
    case MonitorPart::SparePage: return mapped_part(monitors).end() - broker::kPageBytes;
    case MonitorPart::Token: return hidden + offsetof(broker::ProcessState, token);
    case MonitorPart::FileMap: return hidden + broker::hidden::kFileMap;
    case MonitorPart::Buffer: break;
  }
  return hidden + broker::hidden::kDomain;
}

uint64_t Knowledge::value_of(const Piece& piece) const {
  if (replicas_.empty() && !piece.natively.empty()) return address_of(piece.natively);
  switch (piece.kind) {
    case Piece::Kind::Address: return address_of(piece.text);
    case Piece::Kind::Ipmon:
      return address_of(MonitorPart::Image) +
             image::symbol_offset({ipmon_elf_begin, ipmon_elf_end}, piece.text);
    case Piece::Kind::Monitor: return address_of(static_cast<MonitorPart>(piece.number));
    case Piece::Kind::Pid: return pid_of(static_cast<Party>(piece.number));
    default: return piece.number;
  }
}

std::string Knowledge::bytes_of(const std::vector<Piece>& pieces) const {
  constexpr size_t kMaxBytes = 64 << 10;  // A socket takes this much at once.
  std::string bytes;
  for (const Piece& piece : pieces) {
    const uint64_t value = value_of(piece);
    const std::string_view once =
        piece.kind == Piece::Kind::Text
            ? std::string_view(piece.text)
            : std::string_view(reinterpret_cast<const char*>(&value), piece.bytes);
    if (bytes.size() + once.size() * piece.times > kMaxBytes)
      throw policies::BadInput(piece.where, "the pieces come to more than 64KiB");
    for (size_t count = 0; count < piece.times; ++count) bytes += once;
  }
  return bytes;
}

}  // namespace tandem::redteam
