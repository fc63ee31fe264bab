#include "ghumvee/front/redteam/knowledge.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "broker/task_state.h"
#include "ghumvee/core/space/replica.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/image/elf_file.h"
#include "ghumvee/platform/image/loadable.h"

extern "C" const uint8_t ipmon_elf_begin[], ipmon_elf_end[];  // NOLINT(*-avoid-c-arrays)

namespace tandem::redteam {
namespace {

std::string raw_bytes(uint64_t value, size_t size = sizeof(uint64_t)) {
  return {reinterpret_cast<const char*>(&value), size};
}

}  // namespace

Knowledge::Knowledge(Party victim, pid_t started, std::vector<pid_t> replicas)
    : victim_(victim), started_(started), replicas_(std::move(replicas)) {}

void Knowledge::look_at_victim() {
  const std::string folder = fmt::format("/proc/{}/", pid_of(victim_));
  const std::string maps = read_file(folder + "maps");
  // This is read last, so it shows that the victim has outlived the reading of its maps.
  const std::string program = read_link(folder + "exe");
  if (program.empty()) return;
  program_ = program;
  mappings_.clear();
  for (const std::string_view line : tracee::lines_of(maps)) {
    if (auto mapping = tracee::parse_maps_line(line)) mappings_.push_back(std::move(*mapping));
  }
}

void Knowledge::capture(const std::string& name, const std::string& bytes, Notation notation) {
  constexpr report::Focus kStart{.width = 60};
  const std::optional<uint64_t> number = parse_number(bytes, notation);
  if (notation != Notation::Raw && !number)
    throw Error(report::quoted(bytes, kStart) + " is no number");
  captured_[name] = notation == Notation::Raw ? bytes : raw_bytes(number.value_or(0));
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

uint64_t Knowledge::address_of(const std::string& symbol, const std::string& library) const {
  const auto first = std::ranges::find_if(mappings_, [&](const tracee::MapsLine& mapping) {
    if (library.empty()) return mapping.name == program_;
    const std::string name = std::filesystem::path(mapping.name).filename();
    return mapping.name.starts_with('/') && mapping.file_offset == 0 &&
           (name == library || fnmatch(library.c_str(), name.c_str(), 0) == 0 ||
            name.starts_with(library + '.'));
  });
  if (first == mappings_.end())
    throw Error("the victim has not mapped " + (library.empty() ? "its program" : library));

  const std::string& path = first->name;
  const UniqueFd fd(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), "read " + path));
  const std::optional<image::ElfFile> file = image::ElfFile::open(fd.get());
  if (!file) throw Error(path + " is no ELF file");
  std::optional<uint64_t> value;
  file->for_each_symbol([&](std::string_view name, const Elf64_Sym& entry) {
    if (name == symbol) value = entry.st_value;
  });
  if (!value) throw Error(fmt::format("{} has no symbol {}", path, symbol));
  return file->header().e_type == ET_EXEC ? *value : first->span.start + *value;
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

uint64_t Knowledge::source_of(const Piece& piece) const {
  if (replicas_.empty() && !piece.natively.empty()) return address_of(piece.natively);
  switch (piece.kind) {
    case Piece::Kind::Address: return address_of(piece.text, piece.library);
    case Piece::Kind::Ipmon:
      return address_of(MonitorPart::Image) +
             image::symbol_offset({ipmon_elf_begin, ipmon_elf_end}, piece.text);
    case Piece::Kind::Monitor: return address_of(static_cast<MonitorPart>(piece.number));
    case Piece::Kind::Pid: return pid_of(static_cast<Party>(piece.number));
    case Piece::Kind::Captured: break;
    default: return piece.number;
  }
  const std::string& bytes = captured_.at(piece.text);
  uint64_t value = 0;
  if (bytes.size() > sizeof value)
    throw Error(fmt::format("{} has {} bytes, too many for a number", piece.text, bytes.size()));
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

// NOLINTBEGIN(misc-no-recursion): the YAML reader limits the depth.
uint64_t Knowledge::value_of(const Piece& piece) const {
  uint64_t value = source_of(piece);
  for (const Piece& term : piece.plus) value += value_of(term);
  for (const Piece& term : piece.minus) value -= value_of(term);
  return value;
}

bool Knowledge::knows(const std::vector<Piece>& pieces) const {
  return std::ranges::all_of(pieces, [this](const Piece& piece) {
    return (piece.kind != Piece::Kind::Captured || captured_.contains(piece.text)) &&
           knows(piece.plus) && knows(piece.minus);
  });
}
// NOLINTEND(misc-no-recursion)

std::string Knowledge::bytes_of(const Piece& piece) const {
  if (piece.kind == Piece::Kind::Text) return piece.text;
  const bool is_verbatim =
      piece.plus.empty() && piece.minus.empty() && piece.notation == Notation::Raw && !piece.bytes;
  if (piece.kind == Piece::Kind::Captured && is_verbatim) return captured_.at(piece.text);
  const size_t size = piece.bytes.value_or(sizeof(uint64_t));
  const uint64_t value = value_of(piece) & (UINT64_MAX >> (CHAR_BIT * (sizeof(uint64_t) - size)));
  if (piece.notation == Notation::Raw) return raw_bytes(value, size);
  return piece.notation == Notation::Hex ? fmt::format("{:x}", value) : std::to_string(value);
}

std::string Knowledge::bytes_of(const std::vector<Piece>& pieces) const {
  std::string bytes;
  for (const Piece& piece : pieces) {
    const std::string once = bytes_of(piece);
    if (bytes.size() + once.size() * piece.times > kMaxMessageBytes)
      throw policies::BadInput(piece.where, "the pieces come to more than 64KiB");
    for (size_t count = 0; count < piece.times; ++count) bytes += once;
  }
  return bytes;
}

}  // namespace tandem::redteam
