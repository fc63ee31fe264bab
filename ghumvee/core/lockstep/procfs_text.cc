#include <fmt/core.h>

#include <cstring>

#include "broker/hidden_layout.h"
#include "ghumvee/core/lockstep/guards.h"
#include "ghumvee/core/space/initial_stack.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::lockstep {
namespace {

using broker::Window;

std::string render_maps(std::string_view text, Window leader, Window reader) {
  std::string rendered;
  bool is_shown = true;
  for (std::string_view line : tracee::lines_of(text)) {
    if (const std::optional<tracee::MapsLine> mapping = tracee::parse_maps_line(line)) {
      // The one line of smaps_rollup spans everything, the monitor included.
      const bool is_rollup = mapping->name == "[rollup]";
      const broker::Span span = is_rollup ? leader.span() : mapping->span;
      is_shown = is_rollup || !broker::belongs_to_monitor(leader, span);
      const uint64_t start = reader.to_local(leader.to_portable(span.start));
      if (is_shown) rendered += fmt::format("{:08x}-{:08x}", start, start + span.size);
      line.remove_prefix(line.find(' '));
    }
    if (is_shown) rendered.append(line).push_back('\n');
  }
  return rendered;
}

// Decimal addresses differ in length, so they read 0, as they do for another user's process.
std::string render_stat(std::string_view text, Window /*leader*/, Window /*reader*/) {
  size_t at = text.rfind(')');
  if (at == std::string_view::npos) return std::string(text);
  std::string rendered(text.substr(0, ++at));
  for (int field = 3; at < text.size(); ++field) {
    const size_t end = std::min(text.find(' ', at + 1), text.size());
    const bool is_address = (field >= 26 && field <= 30) || (field >= 45 && field <= 51);
    rendered += is_address ? " 0" : text.substr(at, end - at);
    at = end;
  }
  return rendered;
}

std::string render_auxv(std::string_view text, Window leader, Window reader) {
  std::string rendered(text);
  std::array<uint64_t, 2> entry{};
  for (size_t at = 0; at + sizeof entry <= rendered.size(); at += sizeof entry) {
    std::memcpy(entry.data(), &rendered[at], sizeof entry);
    if (space::is_auxiliary_address(entry[0]))
      entry[1] = reader.to_local(leader.to_portable(entry[1]));
    std::memcpy(&rendered[at], entry.data(), sizeof entry);
  }
  return rendered;
}

}  // namespace

Renderer renderer_for(std::string_view name) {
  if (name == "maps" || name == "smaps" || name == "smaps_rollup") return render_maps;
  if (name == "stat") return render_stat;
  return name == "auxv" ? render_auxv : nullptr;
}

}  // namespace tandem::lockstep
