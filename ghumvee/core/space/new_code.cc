#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <set>

#include "ghumvee/core/space/address_space.h"
#include "ghumvee/core/space/code_memory.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/image/gadgets.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::space {
namespace {

constexpr uint64_t kChunkBytes = 256 * broker::kKiB;
constexpr uint64_t kMargin = image::kGadgetContextBytes;

using Addresses = std::set<uint64_t>;

template <typename Visit>
void for_each_chunk(Span span, Visit visit) {
  for (uint64_t start = span.start; start < span.end(); start += kChunkBytes) {
    visit(Span{start, std::min(kChunkBytes, span.end() - start)});
  }
}

// Each replica is searched, because one that is subverted has other bytes than the rest. A gadget
// may also begin just before the span.
void search(const Crew& crew, std::initializer_list<Span> spans, Addresses& gadgets) {
  for (Twin* twin : crew) {
    const CodeMemory memory(*twin);
    for (const Span span : spans) {
      for_each_chunk({span.start - kMargin, span.size + kMargin}, [&](Span chunk) {
        const uint64_t start = twin->local(span.start) + (chunk.start - span.start);
        for (const size_t offset :
             image::find_gadgets(memory.read({start, chunk.size + kMargin}))) {
          if (offset < chunk.size) gadgets.insert(chunk.start + offset);
        }
      });
    }
  }
}

// Returns whether it has changed anything.
bool disarm_evident_wrpkru(const Crew& crew, Span span, const Addresses& gadgets) {
  constexpr size_t kMaxTries = 16;  // Each decodes up to a chunk.
  bool has_changed = false;
  for (Twin* twin : crew) {
    CodeMemory memory(*twin);
    const uint64_t start = twin->local(span.start);
    const image::Bytes code = memory.read({start, std::min(span.size, kChunkBytes)});
    size_t tries = 0;
    for (const uint64_t gadget : gadgets) {
      const uint64_t offset = gadget - span.start;
      if (offset >= code.size() || ++tries > kMaxTries) continue;
      if (!image::leads_to_wrpkru(code, offset)) continue;
      memory.write(start + offset, image::faulting_instruction());
      has_changed = true;
    }
  }
  return has_changed;
}

bool is_as_in_file(const Crew& crew, const Region& region, int file) {
  bool is_equal = true;
  for_each_chunk(region.span, [&](Span chunk) {
    if (!is_equal) return;
    image::Bytes original(chunk.size);
    const uint64_t offset = region.file_offset + (chunk.start - region.span.start);
    is_equal = pread(file, original.data(), original.size(), static_cast<off_t>(offset)) >= 0 &&
               std::ranges::all_of(crew, [&](Twin* twin) {
                 return CodeMemory(*twin).read({twin->local(chunk.start), chunk.size}) == original;
               });
  });
  return is_equal;
}

// The descriptor that was mapped is long gone, so the file is found by its name in the map.
void find_file_of(const Crew& crew, Region& region, image::CodeFiles& code_files) {
  const uint64_t start = crew.front()->local(region.span.start);
  const std::string maps = read_file(crew.front()->tracee.proc_path("maps"));
  for (const std::string_view text : tracee::lines_of(maps)) {
    const std::optional<tracee::MapsLine> line = tracee::parse_maps_line(text);
    if (!line || !line->span.contains(start) || line->inode == 0) continue;
    // A program could have put a device or a pipe in its place, which must not even be opened.
    const UniqueFd path = try_to_open(line->name, O_PATH);
    struct stat status {};
    if (fstat(path.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    const UniqueFd file = try_to_open(link_to(path.get()), O_RDONLY | O_NONBLOCK);
    region.file_offset = line->file_offset + (start - line->span.start);
    const auto code = code_files.analyse(file.get());
    if (code && is_as_in_file(crew, region, file.get())) region.code = code;
  }
}

// MADV_DONTNEED needs no lockstep, and would bring back the file's bytes. An anonymous page comes
// back as zeros.
void detach_from_file(const Crew& crew, Span mapping, const std::vector<uint64_t>& removed_gadgets,
                      uint64_t protection) {
  Addresses pages;
  for (const uint64_t gadget : removed_gadgets) {
    // A patch is shorter than the margin, but may reach into the next page or the one before.
    for (const uint64_t near : {gadget - kMargin, gadget + kMargin}) {
      if (mapping.contains(near)) pages.insert(broker::align_down(near, broker::kPageBytes));
    }
    pages.insert(broker::align_down(gadget, broker::kPageBytes));
  }
  for (const uint64_t page : pages) {
    // Each replica keeps its own bytes, or a subverted leader could plant code in the others.
    for (Twin* twin : crew) {
      const Span local{twin->local(page), broker::kPageBytes};
      const image::Bytes code = CodeMemory(*twin).read(local);
      const Arguments anew{local.start, local.size, protection,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED};
      require(*twin, twin->tracee.call(SYS_mmap, anew), "detach code from its file");
      CodeMemory(*twin).write(local.start, code);
    }
  }
}

image::Rewrite rewrite_code(const Crew& crew, AddressSpace& space, const Region& region) {
  space.layout.regions.add(region);
  if (!region.code) return {};
  image::Rewrite rewrite = space.patcher.prepare(
      crew, space.layout, region, space.guards_key ? image::Gadgets::Remove : image::Gadgets::Keep);
  if (!rewrite.patches.empty()) space.new_rewrites.push_back(rewrite);
  return rewrite;
}

size_t count_remaining(const Crew& crew, const Region& region, const image::Rewrite& rewrite) {
  // The analysed part of a file needs no search, nor does fresh anonymous memory, which is all
  // zeros. Only the rest and the edges can hold a gadget.
  const Span whole = region.span;
  Span known = region.is_file ? rewrite.analysed : whole;
  if (known.size == 0) known.start = whole.start;
  Addresses gadgets(rewrite.gadgets.begin(), rewrite.gadgets.end());
  search(crew, {{whole.start, known.start - whole.start}, {known.end(), whole.end() - known.end()}},
         gadgets);
  return gadgets.size();
}

}  // namespace

size_t admit_mapped_code(const Crew& crew, AddressSpace& space, const Region& region,
                         uint64_t protection) {
  const image::Rewrite rewrite = rewrite_code(crew, space, region);
  if (!space.guards_key) return 0;
  detach_from_file(crew, region.span, rewrite.removed_gadgets, protection);
  return count_remaining(crew, region, rewrite);
}

size_t admit_code(const Crew& crew, AddressSpace& space, Span span, image::CodeFiles& code_files) {
  size_t remaining = 0;
  for (Region region : space.layout.regions.within(span)) {
    if (region.code) continue;  // It has been admitted, and never writable since.
    if (region.is_file && region.sharing == Sharing::Private)
      find_file_of(crew, region, code_files);
    region.may_execute = true;
    if (region.code) {
      space.forget(region.span);
      const image::Rewrite rewrite = rewrite_code(crew, space, region);
      if (space.guards_key) remaining += count_remaining(crew, region, rewrite);
      continue;
    }
    space.layout.regions.add(region);
    if (!space.guards_key) continue;
    Addresses gadgets;
    search(crew, {region.span}, gadgets);
    if (!gadgets.empty() && region.sharing == Sharing::Private &&
        disarm_evident_wrpkru(crew, region.span, gadgets)) {
      gadgets.clear();
      search(crew, {region.span}, gadgets);
    }
    remaining += gadgets.size();
  }
  return remaining;
}

}  // namespace tandem::space
